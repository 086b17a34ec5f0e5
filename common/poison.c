#include "common/poison.h"

#include <string.h>

enum { EXTRA_MANTISSA_BITS = 29, SIGNATURE = 0x7fff0000 };

static const struct fpe_poison_clue no_clue = {FPE_CLUE_NONE, 0};

// Arithmetic makes a low half look like a high one.
static struct fpe_poison_clue half_identify(uint32_t bits) {
  if ((bits & SIGNATURE) == FPE_POISON_SIGNALLING)
    return (struct fpe_poison_clue){FPE_CLUE_LOW_HALF, (uint16_t)bits};
  if ((bits & SIGNATURE) == FPE_POISON_QUIET)
    return (struct fpe_poison_clue){FPE_CLUE_EITHER_HALF, (uint16_t)bits};
  return no_clue;
}

// With no floating-point operation, since the preload calls it with traps on.
static struct fpe_poison_clue word_identify(uint64_t bits) {
  const uint64_t magnitude = bits & INT64_MAX, quiet_bit = UINT64_C(1) << 51;
  const uint32_t halves = (uint32_t)(bits >> 32) << 16 | (uint16_t)bits;
  if ((magnitude & ~quiet_bit) == fpe_poison_word(halves, false))
    return (struct fpe_poison_clue){FPE_CLUE_BOTH_HALVES, halves};
  if (magnitude == fpe_poison_word(halves, true))
    return half_identify((uint32_t)bits);

  const bool was_float = magnitude >> 52 == 0x7ff && bits << (64 - EXTRA_MANTISSA_BITS) == 0;
  return was_float ? half_identify((uint32_t)(bits >> EXTRA_MANTISSA_BITS)) : no_clue;
}

struct fpe_poison_clue fpe_poison_identify(uint64_t bits, size_t size) {
  if (size == sizeof(uint32_t) || bits >> 32 == 0)
    return half_identify((uint32_t)bits);
  double number;
  memcpy(&number, &bits, sizeof number);
  const bool was_int = bits >> 52 == 1023 + 30 && number == (double)(int32_t)number;
  return was_int ? half_identify((uint32_t)number) : word_identify(bits);
}

struct fpe_poison_clue fpe_poison_of(struct fpe_special special) {
  const uint64_t quiet = special.class == FPE_QUIET_NAN, exponent = UINT64_C(0x7ff) << 52;
  return fpe_special_is_nan(special) ? word_identify(exponent | quiet << 51 | special.payload)
                                     : no_clue;
}

bool fpe_poison_fits(struct fpe_poison_clue clue, uint64_t id) {
  if (clue.part == FPE_CLUE_BOTH_HALVES)
    return clue.bits == (uint32_t)id;
  return clue.bits == (uint16_t)id ||
         (clue.part == FPE_CLUE_EITHER_HALF && clue.bits == (uint16_t)(id >> 16));
}
