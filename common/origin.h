// Where a NaN came from, and how its payload says so. Async-signal-safe; only general registers.
//
// An origin has an ID (common/ledger.h). The 51 bits of a double's payload, from the top, are:
//
//    4  zeroes, since interpreters that keep pointers in NaNs mark those here
//   18  of the ID, which are all that a float has room for
//    8  more of the ID
//    9  that all IDs of one job share
//   12  a signature
//
// Conversions keep the top of a payload. Poison has a pattern of its own: see common/poison.h.
#ifndef COMMON_ORIGIN_H
#define COMMON_ORIGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum fpe_origin_source {
  FPE_ORIGIN_UNKNOWN,
  FPE_ORIGIN_STACK, // poison, like the next
  FPE_ORIGIN_HEAP,
  FPE_ORIGIN_MADE, // by an instruction
  FPE_ORIGIN_PARSED,
  FPE_ORIGIN_RECEIVED,
  FPE_ORIGIN_READ,
  FPE_ORIGIN_SOURCES
};

enum fpe_float_type {
  FPE_TYPE_FLOAT,
  FPE_TYPE_DOUBLE,
  FPE_TYPE_EXTENDED, // long double
  FPE_TYPE_QUAD,     // __float128
};

// What a number holds besides its sign.
struct fpe_special {
  enum { FPE_FINITE, FPE_INFINITE, FPE_QUIET_NAN, FPE_SIGNALLING_NAN } class;
  bool has_more;    // the payload goes on below these bits
  uint64_t payload; // of a NaN, as it would be in a double
};

// In memory, with any padding.
size_t fpe_float_size(enum fpe_float_type type);

struct fpe_special fpe_special_read(enum fpe_float_type type, const void *number);

static inline bool fpe_special_is_nan(struct fpe_special special) {
  return special.class >= FPE_QUIET_NAN;
}

// A quiet NaN with no payload, as instructions and strtod() make it.
static inline bool fpe_special_is_blank(struct fpe_special special) {
  return special.class == FPE_QUIET_NAN && !special.payload && !special.has_more;
}

// Replaces the payload of a quiet NaN by a tag, or by as much of it as fits.
void fpe_tag_write(enum fpe_float_type type, void *number, uint64_t tag);

// Makes an ID of a hash. A hash of the job gives it the bits that the job's IDs share.
uint64_t fpe_origin_id(uint64_t hash, uint64_t job);

// The payload that names an origin. It is never 0.
uint64_t fpe_tag_of(uint64_t id);

// Whether a NaN's payload is all of a tag, or what a float keeps of one; and whether of that ID's.
bool fpe_tag_is_in(struct fpe_special special);
bool fpe_tag_fits(struct fpe_special special, uint64_t id);

// Whether it is certainly a tag, and another job's.
bool fpe_tag_is_foreign(struct fpe_special special, uint64_t job);

#endif
