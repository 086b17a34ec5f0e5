// An operand's value, as bits and in words.
#ifndef COMMON_NUMBER_H
#define COMMON_NUMBER_H

#include "common/origin.h"

enum { FPE_NUMBER_TEXT_SIZE = 48 };

enum fpe_format { FPE_HALF, FPE_FLOAT, FPE_DOUBLE, FPE_EXTENDED, FPE_INTEGER };

struct fpe_number {
  enum fpe_format format;
  uint64_t bits; // of an extended number, the significand
  long double value;
  bool is_subnormal;
  bool is_signalling; // also an extended number that the x87 rejects as malformed
};

// In bytes; an integer has no fixed size.
size_t fpe_format_size(enum fpe_format format);

// With its article: "a float".
const char *fpe_format_name(enum fpe_format format);

// The floating-point format of this many bytes.
enum fpe_format fpe_format_of_size(size_t size);

struct fpe_number fpe_number_load(enum fpe_format format, const void *bytes);
struct fpe_number fpe_number_of_integer(long double value);

// Half precision has no room for an origin, and counts as finite, like an integer.
struct fpe_special fpe_number_special(const struct fpe_number *number);

// Stores `value` in a floating-point format. In half precision only 0, 1 and "large" are kept.
void fpe_number_store(enum fpe_format format, long double value, void *bytes);

// To six digits, or if `exact` with as few as read back the same: "-4", "inf", "signalling NaN".
void fpe_number_print(const struct fpe_number *number, bool exact,
                      char text[static FPE_NUMBER_TEXT_SIZE]);

#endif
