// What the formats of printf() and scanf() say of the arguments.
#ifndef LIBFPE_ORIGINS_WAYS_FORMATS_H
#define LIBFPE_ORIGINS_WAYS_FORMATS_H

#include "libfpe/origins/ways/numbers.h"

enum { MOST_FORMAT_ARGUMENTS = 512, PRECISION_NONE = UINT16_MAX };

struct format_argument {
  uint8_t type; // enum fpe_float_type, of a number
  enum __attribute__((packed)) {
    ROLE_OTHER,
    ROLE_NUMBER,
    ROLE_STRING,
    ROLE_STRING_AFTER_PRECISION // which is the argument before it
  } role;
  union {
    uint16_t precision;  // of a string that is printed
    uint16_t assignment; // how many scanf() has made before this one
  };
};

struct format {
  size_t count;
  bool has_numbers;
  struct format_argument arguments[MOST_FORMAT_ARGUMENTS];
};

// These are false if there are too many arguments, or a conversion that the program has defined.
bool print_format_read(const void *text, bool is_wide, struct format *format);

// Before C99, %as asked for a string to be allocated.
bool scan_format_read(const void *text, bool is_wide, bool is_c89, struct format *format);

#endif
