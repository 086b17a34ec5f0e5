/* Decimal text to doubles and back: correctly rounded, the same in every locale, free of
 * floating-point exceptions, and several times as fast as strtod and printf on the values that
 * event files hold. Both fall back to the C library for the others. */
#ifndef FPE_ME_BASE_DECIMAL_H
#define FPE_ME_BASE_DECIMAL_H

/* Reads a number from the start of terminated text that ends at `end`, and returns what follows it,
 * or NULL if there is none. It may be "nan" or "inf", or have Fortran's exponents: 1.5D+2, and
 * 1.5+102 where a signed exponent has three digits. One that is too large becomes an infinity. */
const char *number_parse(const char *text, const char *end, double *value);

/* Likewise for an int. */
const char *integer_parse(const char *text, int *value);

enum { NUMBER_TEXT_SIZE = 32 };

/* Writes what "%.16e" would, and returns the end of it. It adds no terminator. */
char *number_format(char text[NUMBER_TEXT_SIZE], double value);

#endif
