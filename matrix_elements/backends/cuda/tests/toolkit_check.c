/* Our declarations of the driver and of NVRTC, against the toolkit's own. */
#include <stdio.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)

#include "matrix_elements/backends/cuda/driver.h"
#include "matrix_elements/backends/cuda/nvrtc.h"

#include <cuda.h>
#include <nvrtc.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are parts of types. */
#define SAME_TYPE(name, result, parameters)                                                        \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
/* NOLINTEND(bugprone-macro-parentheses) */
#define SAME_DRIVER_TYPE(name, suffix, parameters) SAME_TYPE(name, cuda_result, parameters)
#define SAME_VALUE(ours, theirs, value) _Static_assert((int)(ours) == (int)(theirs), #theirs);
NVRTC_FUNCTIONS(SAME_TYPE)
DRIVER_FUNCTIONS(SAME_DRIVER_TYPE)
DRIVER_CONSTANTS(SAME_VALUE)

/* cuda.h renames a function to the symbol of its current version. We keep to the first version of
 * one, which every driver has: its second came with CUDA 12.8. */
#undef cuEventElapsedTime
#define TEXT(symbol) #symbol
#define SAME_SYMBOL(name, suffix, parameters)                                                      \
  if (strcmp(TEXT(name), #name #suffix) != 0)                                                      \
    wrong += printf("cuda.h has %s, not %s\n", TEXT(name), #name #suffix);

int main(void) {
  int wrong = 0;
  DRIVER_FUNCTIONS(SAME_SYMBOL)
  return wrong != 0;
}

#else

int main(void) {
  puts("skipped: there is no CUDA toolkit");
  return 77;
}

#endif
