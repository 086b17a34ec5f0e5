// Finds the NaNs and infinities among numbers in memory, with no floating-point instruction.
#ifndef LIBFPE_ORIGINS_WAYS_NUMBERS_H
#define LIBFPE_ORIGINS_WAYS_NUMBERS_H

#include "libfpe/origins/origin.h"

// Of data that is not floating-point, or not known to be.
#define NO_FLOAT_TYPE ((enum fpe_float_type)(FPE_TYPE_QUAD + 1))

static inline struct numbers numbers_at(const void *first, enum fpe_float_type type, size_t count) {
  return (struct numbers){.type = type, .first = (void *)first, .count = count};
}

// By the letter in a way's form.
static inline enum fpe_float_type float_type_of(char letter) {
  return letter == 'f'   ? FPE_TYPE_FLOAT
         : letter == 'd' ? FPE_TYPE_DOUBLE
         : letter == 'e' ? FPE_TYPE_EXTENDED
         : letter == 'q' ? FPE_TYPE_QUAD
                         : NO_FLOAT_TYPE;
}

// Nearly all numbers are finite, which the word with the exponent shows.
static inline bool number_is_finite(enum fpe_float_type type, const void *number) {
  static const struct {
    uint8_t offset;
    uint16_t exponent;
  } tops[] = {[FPE_TYPE_FLOAT] = {2, 0x7f80},
              [FPE_TYPE_DOUBLE] = {6, 0x7ff0},
              [FPE_TYPE_EXTENDED] = {8, 0x7fff},
              [FPE_TYPE_QUAD] = {14, 0x7fff}};
  uint16_t top;
  __builtin_memcpy(&top, (const char *)number + tops[type].offset, sizeof top);
  return ~top & tops[type].exponent;
}

// Bit for bit, less any padding.
static inline bool number_equals(enum fpe_float_type type, const void *one, const void *other) {
  return __builtin_memcmp(one, other, type == FPE_TYPE_EXTENDED ? 10 : fpe_float_size(type)) == 0;
}

// Gives the first NaN or infinity from number `*next` on, and moves past it. NULL at the end.
char *special_find(const struct numbers *numbers, size_t *next);

static inline bool numbers_are_finite(const struct numbers *numbers) {
  return numbers->type == NO_FLOAT_TYPE || !special_find(numbers, &(size_t){0});
}

// An array of any shape.
enum { MOST_AXES = 64 };
struct grid {
  struct numbers element; // its count and stride are not used
  size_t rank;
  struct axis {
    size_t count;
    ptrdiff_t stride; // in bytes
  } axes[MOST_AXES];  // the one that varies fastest comes first
};

typedef void numbers_visitor(const struct numbers *numbers, void *data);

// Sets a bool if any is not finite.
numbers_visitor specials_notice;

// Visits every element in order, in as few runs as it can.
void grid_each(const struct grid *grid, numbers_visitor *visit, void *data);

#endif
