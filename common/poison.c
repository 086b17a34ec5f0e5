#include "common/poison.h"

#include <string.h>

enum { FLOAT_QUIET_BIT = FPE_POISON_QUIET ^ FPE_POISON_SIGNALLING, EXTRA_MANTISSA_BITS = 29 };

static int half_identify(uint32_t bits) {
  return ((bits | FLOAT_QUIET_BIT) & 0x7fff0000) == FPE_POISON_QUIET ? (uint16_t)bits : -1;
}

int fpe_poison_identify(uint64_t bits, size_t size) {
  if (size == sizeof(uint32_t) || bits >> 32 == 0)
    return half_identify((uint32_t)bits);

  const uint64_t magnitude = bits & INT64_MAX, quiet_bit = UINT64_C(1) << 51;
  const uint16_t origin = (uint16_t)bits;
  if ((magnitude & ~quiet_bit) == fpe_poison_word(origin, false) ||
      magnitude == fpe_poison_word(origin, true))
    return origin;

  const bool was_float = magnitude >> 52 == 0x7ff && bits << (64 - EXTRA_MANTISSA_BITS) == 0;
  if (was_float)
    return half_identify((uint32_t)(bits >> EXTRA_MANTISSA_BITS));

  double number;
  memcpy(&number, &bits, sizeof number);
  const bool was_int = bits >> 52 == 1023 + 30 && number == (double)(int32_t)number;
  return was_int ? half_identify((uint32_t)number) : -1;
}
