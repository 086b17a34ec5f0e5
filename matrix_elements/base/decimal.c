#include "matrix_elements/base/decimal.h"

#include <fenv.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#include "fpe/robust.h"
#include "matrix_elements/base/lines.h"

typedef unsigned __int128 uint128;

enum {
  FIVE_POWER_MAX = 27,  /* the last power of five that fits 63 bits */
  EXACT_DIGIT_MAX = 19, /* digits that always fit 64 bits */
  DIGIT_MAX = 800       /* more than can decide the rounding of a double */
};

#define FOUR_POWERS(first) (first), (first)*5, (first)*25, (first)*125
static const uint64_t five_to_the[FIVE_POWER_MAX + 1] = {
    FOUR_POWERS(1ULL),
    FOUR_POWERS(625ULL),
    FOUR_POWERS(390625ULL),
    FOUR_POWERS(244140625ULL),
    FOUR_POWERS(152587890625ULL),
    FOUR_POWERS(95367431640625ULL),
    FOUR_POWERS(59604644775390625ULL),
};

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/* Appends a run of digits to `digits`, modulo 2^64. Eight at a time while it can: three
 * multiplications join neighbouring bytes into pairs, fours and eights. */
static inline const char *digits_parse(const char *text, const char *end, uint64_t *digits) {
  uint64_t sum = *digits;
  for (int count = 8; __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && count == 8 && end - text >= 8;
       text += count) {
    uint64_t bytes;
    memcpy(&bytes, text, 8);
    bytes ^= 0x3030303030303030;
    uint64_t others = (bytes | (bytes + 0x7676767676767676)) & 0x8080808080808080;
    count = others ? __builtin_ctzll(others) / 8 : 8;
    if (count == 0)
      break;
    bytes <<= 64 - 8 * count;
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    sum = sum * (five_to_the[count] << count) + (uint32_t)(bytes * 10000 + (bytes >> 32));
  }
  for (; is_digit(*text); text++)
    sum = sum * 10 + (uint64_t)(*text - '0');
  *digits = sum;
  return text;
}

/* Reads a signed integer, stopping its growth past INT_MAX. */
static inline const char *saturated_parse(const char *text, int64_t *value) {
  bool negative = *text == '-';
  text += negative || *text == '+';
  if (!is_digit(*text))
    return NULL;
  int64_t sum = 0;
  for (; is_digit(*text); text++)
    if (sum <= INT_MAX)
      sum = sum * 10 + (*text - '0');
  *value = negative ? -sum : sum;
  return text;
}

const char *integer_parse(const char *text, int *value) {
  int64_t wide;
  text = saturated_parse(text, &wide);
  if (!text || llabs(wide) > INT_MAX)
    return NULL;
  *value = (int)wide;
  return text;
}

static inline const char *exponent_parse(const char *text, int64_t *exponent) {
  *exponent = 0;
  if ((*text | 0x20) == 'e' || (*text | 0x20) == 'd')
    return saturated_parse(text + 1, exponent);
  if ((*text == '+' || *text == '-') && strspn(text + 1, "0123456789") == 3 && text[4] != '.')
    return saturated_parse(text, exponent);
  return text;
}

/* The encoding of digits * 10^exponent. The product or quotient is exact but for a last bit that
 * marks any remainder, so the one conversion to double rounds as the true value would. */
static inline uint64_t exact_bits(uint64_t digits, int exponent) {
  uint64_t top;
  int twos;
  if (exponent >= 0) {
    uint128 product = (uint128)digits * five_to_the[exponent];
    uint64_t excess = (uint64_t)(product >> 63);
    twos = excess ? 64 - __builtin_clzll(excess) : 0;
    top = (uint64_t)(product >> twos) | (((uint64_t)product & ((1ULL << twos) - 1)) != 0);
  } else {
    uint64_t divisor = five_to_the[-exponent];
    twos = __builtin_clzll(divisor) - __builtin_clzll(digits) - 62;
    uint128 dividend = (uint128)digits << -twos;
    top = (uint64_t)(dividend / divisor);
    top |= top * divisor != (uint64_t)dividend;
  }
  return fpe_to_bits((double)(int64_t)top) + ((uint64_t)(twos + exponent) << 52);
}

/* strtod gets digits and an exponent only, since the locale decides what its decimal point is. */
static uint64_t library_bits(const char *digit, const char *end, int64_t exponent) {
  char text[DIGIT_MAX + NUMBER_TEXT_SIZE] = "0";
  size_t length = 1;
  for (; digit < end; digit++) {
    if (*digit == '.' || (*digit == '0' && length == 1))
      continue;
    if (length < DIGIT_MAX) {
      text[length++] = *digit;
      continue;
    }
    exponent++;
    if (*digit != '0')
      text[length - 1] = '1';
  }
  snprintf(text + length, NUMBER_TEXT_SIZE, "e%lld", (long long)exponent);
  fenv_t environment;
  feholdexcept(&environment); /* 1e999 raises overflow */
  uint64_t bits = fpe_to_bits(strtod(text, NULL));
  fesetenv(&environment);
  return bits;
}

static const char *word_parse(const char *text, uint64_t sign, double *value) {
  static const struct {
    const char *word;
    uint64_t bits;
  } words[] = {{"nan", 0x7ff8ULL << 48}, {"infinity", 0x7ffULL << 52}, {"inf", 0x7ffULL << 52}};
  for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
    const char *rest = text_after(text, words[i].word);
    if (rest) {
      *value = fpe_from_bits(sign | words[i].bits);
      return rest;
    }
  }
  return NULL;
}

const char *number_parse(const char *text, const char *end, double *value) {
  uint64_t sign = (uint64_t)(*text == '-') << 63, digits = 0;
  text += (*text == '-') | (*text == '+');
  const char *point = text;
  for (; is_digit(*point); point++)
    digits = digits * 10 + (uint64_t)(*point - '0');
  const char *last = *point == '.' ? digits_parse(point + 1, end, &digits) : point;
  int64_t decimals = last - point - (*point == '.'), count = point - text + decimals, exponent;
  if (count == 0)
    return word_parse(text, sign, value);
  const char *rest = exponent_parse(last, &exponent);
  if (!rest)
    return NULL;
  exponent -= decimals;

  uint64_t bits = 0;
  if (count > EXACT_DIGIT_MAX || llabs(exponent) > FIVE_POWER_MAX)
    bits = library_bits(text, last, exponent);
  else if (digits)
    bits = exact_bits(digits, (int)exponent);
  *value = fpe_from_bits(sign | bits);
  return rest;
}

/* mantissa * 2^twos * 10^tens, rounded half to even; 0 if that needs more than 192 bits. */
static uint64_t scaled(uint64_t mantissa, int twos, int tens) {
  int shift = -twos - tens;
  if (tens < 0 || tens > 2 * FIVE_POWER_MAX || shift < 1)
    return 0;
  uint128 five = (uint128)five_to_the[tens / 2] * five_to_the[tens - tens / 2];
  uint128 low = (uint128)(uint64_t)five * mantissa, high = (five >> 64) * mantissa + (low >> 64);
  uint64_t halves = (uint64_t)(shift > 64 ? high >> (shift - 65)
                                          : high << (65 - shift) | (uint64_t)low >> (shift - 1));
  /* A power of five is odd, so the product has the mantissa's trailing zeros. */
  bool above_half = __builtin_ctzll(mantissa) < shift - 1;
  return (halves >> 1) + (halves & (above_half | halves >> 1) & 1);
}

char *number_format(char text[NUMBER_TEXT_SIZE], double value) {
  const uint64_t bits = fpe_to_bits(value), eighteen_digits = 100000000000000000;
  uint64_t mantissa = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
  int twos = (int)(bits >> 52 & 0x7ff) - 1023;
  int exponent = (twos * 78913) >> 18; /* floor(twos log10 2): right, or one too small */
  uint64_t digits = scaled(mantissa, twos - 52, 16 - exponent);
  if (digits >= eighteen_digits)
    digits = scaled(mantissa, twos - 52, 16 - ++exponent);
  if (!digits) /* No program that calls this sets a locale. */
    return text + snprintf(text, NUMBER_TEXT_SIZE, "%.16e", value);

  if (bits >> 63)
    *text++ = '-';
  for (int i = 17; i > 1; i--, digits /= 10)
    text[i] = (char)('0' + digits % 10);
  text[0] = (char)('0' + digits);
  text[1] = '.';
  text[18] = 'e';
  text[19] = exponent < 0 ? '-' : '+';
  text[20] = (char)('0' + abs(exponent) / 10);
  text[21] = (char)('0' + abs(exponent) % 10);
  return text + 22;
}
