// Giving a tag (common/origin.h) to the NaNs that an instruction makes. A lane has made one if its
// result is a NaN with no payload, and none of its operands was. Async-signal-safe.
#ifndef LIBFPE_X86_64_ORIGINS_TAGGING_H
#define LIBFPE_X86_64_ORIGINS_TAGGING_H

#include "common/x86_64/maker.h"

#include <ucontext.h>

// These two use only general registers.

// What an SSE or AVX instruction read.
struct maker_operands {
  const uint8_t (*vectors)[FPE_VECTOR_SIZE]; // those of the maker's `sources`
  const uint64_t *general;
  unsigned mask;
};

// A bit for each lane in which a NaN with no payload would be a new one.
unsigned tagging_find_lanes(const struct fpe_maker *maker, const struct maker_operands *operands);

// Tags a lane of the result, which is aligned, if it is such a NaN.
void tagging_apply(void *lane, size_t lane_size, uint64_t tag);

// For an instruction that a signal has stopped.

struct tagging {
  uint64_t tag;
  unsigned lanes; // 0 if there is nothing to do
  uint8_t lane_size, result;
};

// Before it runs, and after.
struct tagging tagging_prepare(const ucontext_t *context, const struct fpe_maker *maker,
                               struct fpe_register_name result, uint64_t tag);
void tagging_finish(ucontext_t *context, const struct tagging *tagging);

// After an x87 instruction that raised invalid: tags each register that has come to hold a NaN.
// Of `before`, only the x87's part is read.
void tagging_finish_x87(const struct _libc_fpstate *before, struct _libc_fpstate *after,
                        uint64_t tag);

#endif
