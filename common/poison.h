// The values that poisoned memory holds, and where each one came from.
//
// Poison is the 64-bit word 0x7ff5HHHH7fb5LLLL, where HHHHLLLL ends its origin's ID. It is a
// signalling NaN as a double, and so is its low half as a float. Its high half is a quiet NaN as a
// float, like that of every double NaN, so memory that is known to hold floats gets the low half
// twice.
#ifndef COMMON_POISON_H
#define COMMON_POISON_H

#include "common/origin.h"

// The file in memory that is mapped over large blocks.
#define FPE_POISON_FILE "fpe-poison"

enum {
  FPE_POISON_ORIGINS = 1 << 16, // origin 0 stands for all that did not fit
  FPE_POISON_DEPTH = 6,
  FPE_POISON_SIGNALLING = 0x7fb50000,
  FPE_POISON_QUIET = 0x7ff50000,
};

struct fpe_poison_origin {
  uint32_t source; // enum fpe_origin_source
  uint32_t depth;
  // The entry of the function for which the stack was filled, or the return addresses of an
  // allocation, innermost first.
  uint64_t addresses[FPE_POISON_DEPTH];
};

static inline uint64_t fpe_poison_word(uint64_t id, bool floats) {
  const uint64_t low = FPE_POISON_SIGNALLING | (uint16_t)id;
  return (floats ? low : FPE_POISON_QUIET | (uint16_t)(id >> 16)) << 32 | low;
}

// What a value shows of its origin's ID.
struct fpe_poison_clue {
  enum { FPE_CLUE_NONE, FPE_CLUE_BOTH_HALVES, FPE_CLUE_LOW_HALF, FPE_CLUE_EITHER_HALF } part;
  uint32_t bits;
};

// For a value of 4 or 8 bytes; FPE_CLUE_NONE if it is not poison. Poison is still known after
// arithmetic has quieted it, and after a conversion between float, double and int.
struct fpe_poison_clue fpe_poison_identify(uint64_t bits, size_t size);

// The same for a NaN of any type.
struct fpe_poison_clue fpe_poison_of(struct fpe_special special);

bool fpe_poison_fits(struct fpe_poison_clue clue, uint64_t id);

#endif
