#include "matrix_elements/backends/cuda/tests/stand_in.h"

#include <string.h>

stand_in_state stand_in;

emulated_card *stand_in_card(void) {
  return &emulated_limits;
}

size_t stand_in_objects(void) {
  return emulated_objects();
}

const cuda_driver *stand_in_driver(void) {
  return &emulated_driver;
}

bool stand_in_fails(const char *name) {
  static const char *const letters[] = {"HcuMemcpyHtoDAsync", "DcuMemcpyDtoHAsync",
                                        "LcuLaunchKernel", "ScuStreamSynchronize",
                                        "CnvrtcCompileProgram"};
  if (strncmp(name, "cuGetError", strlen("cuGetError")) == 0)
    return false;
  const size_t length = strlen(stand_in.trace);
  for (size_t i = 0; i < sizeof letters / sizeof *letters; i++)
    if (strcmp(name, letters[i] + 1) == 0 && length + 1 < sizeof stand_in.trace)
      memcpy(stand_in.trace + length, (char[]){*letters[i], 0}, 2);
  if (++stand_in.calls != stand_in.failing_call)
    return false;
  stand_in.failed = name;
  return true;
}

/* A real driver's waits and releases can report a failure, but are over when they do. */
static bool takes_effect_anyway(const char *name) {
  return strstr(name, "Synchronize") || strstr(name, "Pop") || strstr(name, "Destroy") ||
         strstr(name, "Free") || strstr(name, "Unload") || strstr(name, "Release");
}

static void launch_note(void **parameters) {
  if (stand_in.before_launch)
    stand_in.before_launch(*parameters);
}

/* From a list of types, parameters with names and a call that passes them on. */
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, l, ...) l
#define FOR_COUNT(what, ...)                                                                       \
  TWELFTH(__VA_ARGS__, what##11, , , , , , , what##4, what##3, what##2, what##1, )(__VA_ARGS__)
#define NAMED(...) (FOR_COUNT(NAMED, __VA_ARGS__))
#define NAMED1(A) A a
#define NAMED2(A, B) A a, B b
#define NAMED3(A, B, C) A a, B b, C c
#define NAMED4(A, B, C, D) A a, B b, C c, D d
#define NAMED11(A, B, C, D, E, F, G, H, I, J, K)                                                   \
  A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k
#define PASSED(...) (FOR_COUNT(PASSED, __VA_ARGS__))
#define PASSED1(...) a
#define PASSED2(...) a, b
#define PASSED3(...) a, b, c
#define PASSED4(...) a, b, c, d
#define PASSED11(...) (launch_note(j), a), b, c, d, e, f, g, h, i, j, k

#define EXPORT(name, suffix, types)                                                                \
  FPE_ME_API cuda_result name##suffix types;                                                       \
  cuda_result name##suffix NAMED types {                                                           \
    const bool fails = stand_in_fails(#name);                                                      \
    if (fails && !takes_effect_anyway(#name))                                                      \
      return stand_in.failure;                                                                     \
    const cuda_result result = emulated_driver.name PASSED types;                                  \
    return fails ? stand_in.failure : result;                                                      \
  }
DRIVER_FUNCTIONS(EXPORT)
