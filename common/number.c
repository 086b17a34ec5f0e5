#include "common/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  size_t size;
  int fraction_bits, exponent_bits;
} formats[] = {
    [FPE_HALF] = {"a half-precision float", 2, 10, 5},
    [FPE_FLOAT] = {"a float", 4, 23, 8},
    [FPE_DOUBLE] = {"a double", 8, 52, 11},
    [FPE_EXTENDED] = {"a long double", 10, 63, 15},
    [FPE_INTEGER] = {"an integer", 0, 0, 0},
};

size_t fpe_format_size(enum fpe_format format) {
  return formats[format].size;
}

const char *fpe_format_name(enum fpe_format format) {
  return formats[format].name;
}

enum fpe_format fpe_format_of_size(size_t size) {
  return size <= 2 ? FPE_HALF : size <= 4 ? FPE_FLOAT : size <= 8 ? FPE_DOUBLE : FPE_EXTENDED;
}

struct fpe_number fpe_number_load(enum fpe_format format, const void *bytes) {
  struct fpe_number number = {.format = format};
  const int fraction_bits = formats[format].fraction_bits;
  const int top_exponent = (1 << formats[format].exponent_bits) - 1;
  uint16_t head = 0; // the sign and the exponent
  if (format == FPE_EXTENDED) {
    memcpy(&number.bits, bytes, 8);
    memcpy(&head, (const uint8_t *)bytes + 8, 2);
  } else {
    memcpy(&number.bits, bytes, formats[format].size);
    head = (uint16_t)(number.bits >> fraction_bits);
  }
  const uint64_t one = UINT64_C(1) << fraction_bits, fraction = number.bits & (one - 1);
  const int exponent = head & top_exponent;
  const bool is_malformed = format == FPE_EXTENDED && exponent && !(number.bits & one);
  if (exponent == top_exponent || is_malformed) {
    number.value = fraction || is_malformed ? NAN : INFINITY;
    number.is_signalling = is_malformed || (fraction && !(fraction & one >> 1));
  } else {
    number.value = ldexpl((long double)(exponent ? one | fraction : fraction),
                          (exponent ? exponent : 1) - top_exponent / 2 - fraction_bits);
    number.is_subnormal = !exponent && fraction;
  }
  if (head > top_exponent)
    number.value = -number.value;
  return number;
}

struct fpe_number fpe_number_of_integer(long double value) {
  return (struct fpe_number){.format = FPE_INTEGER, .value = value};
}

void fpe_number_store(enum fpe_format format, long double value, void *bytes) {
  const uint16_t magnitude = value == 0 ? 0 : fabsl(value) == 1 ? 0x3c00 : 0x7bff;
  const uint16_t half = value < 0 ? magnitude | 0x8000 : magnitude;
  const float single = (float)value;
  const double twice = (double)value;
  const void *const stored[] = {&half, &single, &twice, &value};
  memcpy(bytes, stored[format], formats[format].size);
}

static bool reads_back(const struct fpe_number *number, const char *text) {
  switch (number->format) {
  case FPE_EXTENDED:
    return strtold(text, NULL) == number->value;
  case FPE_DOUBLE:
    return strtod(text, NULL) == number->value;
  default:
    return strtof(text, NULL) == number->value;
  }
}

void fpe_number_print(const struct fpe_number *number, bool exact,
                      char text[static FPE_NUMBER_TEXT_SIZE]) {
  const long double value = number->value;
  if (isnan(value)) {
    snprintf(text, FPE_NUMBER_TEXT_SIZE, "%sNaN", number->is_signalling ? "signalling " : "");
  } else if (number->format == FPE_INTEGER || (fabsl(value) < 1e10L && value == truncl(value))) {
    snprintf(text, FPE_NUMBER_TEXT_SIZE, "%.0Lf", value);
  } else {
    int digits = exact ? 1 : 6;
    do
      snprintf(text, FPE_NUMBER_TEXT_SIZE, "%.*Lg", digits, value);
    while (exact && !reads_back(number, text) && ++digits <= 21);
  }
}

struct fpe_special fpe_number_special(const struct fpe_number *number) {
  if (number->format == FPE_FLOAT || number->format == FPE_DOUBLE)
    return fpe_special_read(number->format == FPE_FLOAT ? FPE_TYPE_FLOAT : FPE_TYPE_DOUBLE,
                            &number->bits);
  const uint64_t extended[] = {number->bits, INT16_MAX};
  return number->format == FPE_EXTENDED && !isfinite(number->value)
             ? fpe_special_read(FPE_TYPE_EXTENDED, extended)
             : (struct fpe_special){0};
}
