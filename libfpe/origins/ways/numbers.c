#include "libfpe/origins/ways/numbers.h"

#include <string.h>

enum { BLOCK_SIZE = 256 };
typedef uint32_t words __attribute__((vector_size(16)));

// Adding one to an exponent that is all ones carries into the sign's place.
static bool block_is_finite(const char *block, bool has_floats) {
  const uint32_t mask = has_floats ? 0x7f800000 : 0x7ff00000, low_mask = has_floats ? mask : 0;
  const words masks = {low_mask, mask, low_mask, mask};
  words carries = {0};
#pragma GCC unroll 16
  for (size_t i = 0; i < BLOCK_SIZE; i += sizeof(words)) {
    words some;
    memcpy(&some, block + i, sizeof some);
    carries |= (some & masks) + (mask & -mask);
  }
  return !((carries[0] | carries[1] | carries[2] | carries[3]) >> 31);
}

char *special_find(const struct numbers *numbers, size_t *next) {
  const enum fpe_float_type type = numbers->type;
  const size_t size = fpe_float_size(type), pairs = numbers->is_complex;
  const size_t count = numbers->count << pairs;
  const ptrdiff_t dense = (ptrdiff_t)(size << pairs), stride = numbers->stride ?: dense;
  size_t i = *next;
  if (stride == dense && size <= sizeof(double))
    while ((count - i) * size >= BLOCK_SIZE &&
           block_is_finite((char *)numbers->first + i * size, type == FPE_TYPE_FLOAT))
      i += type == FPE_TYPE_FLOAT ? BLOCK_SIZE / sizeof(float) : BLOCK_SIZE / sizeof(double);
  for (; i < count; i++) {
    char *number = (char *)numbers->first + (ptrdiff_t)(i >> pairs) * stride + (i & pairs) * size;
    if (!number_is_finite(type, number)) {
      *next = i + 1;
      return number;
    }
  }
  return NULL;
}

void specials_notice(const struct numbers *numbers, void *has_any) {
  *(bool *)has_any |= !numbers_are_finite(numbers);
}

void grid_each(const struct grid *grid, numbers_visitor *visit, void *data) {
  struct numbers run = grid->element;
  size_t merged = 0, indices[MOST_AXES];
  for (size_t i = 0; i < grid->rank; i++) {
    indices[i] = 0;
    if (!grid->axes[i].count)
      return;
  }
  for (run.count = 1; merged < grid->rank && grid->axes[merged].stride; merged++) {
    if (run.count == 1)
      run.stride = grid->axes[merged].stride;
    else if (grid->axes[merged].stride != run.stride * (ptrdiff_t)run.count)
      break;
    run.count *= grid->axes[merged].count;
  }
  for (;;) {
    visit(&run, data);
    size_t i = merged;
    for (; i < grid->rank && ++indices[i] == grid->axes[i].count; i++) {
      run.first = (char *)run.first - grid->axes[i].stride * (ptrdiff_t)(indices[i] - 1);
      indices[i] = 0;
    }
    if (i == grid->rank)
      return;
    run.first = (char *)run.first + grid->axes[i].stride;
  }
}
