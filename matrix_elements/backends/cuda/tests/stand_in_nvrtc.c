/* Its "machine code" and its "PTX" are both images for the emulated device. */
#include "matrix_elements/backends/cuda/nvrtc.h"
#include "matrix_elements/backends/cuda/tests/stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name, result, parameters) FPE_ME_API result name parameters;
NVRTC_FUNCTIONS(DECLARE)

enum { FAILURE = 11, MOST_KEPT = 8 };

#define FAIL_IF_TOLD()                                                                             \
  if (stand_in_fails(__func__))                                                                    \
  return FAILURE

struct _nvrtcProgram {
  char *source;
  const image *compiled;
  bool is_native;
  fpe_me_error log;
};

static const int architectures[] = {75, 80, 86, 90};

const char *nvrtcGetErrorString(unsigned result) {
  return result ? "NVRTC_ERROR_INTERNAL_ERROR" : "NVRTC_SUCCESS";
}

unsigned nvrtcVersion(int *major, int *minor) {
  FAIL_IF_TOLD();
  *major = 13;
  *minor = 0;
  return 0;
}

unsigned nvrtcGetNumSupportedArchs(int *count) {
  FAIL_IF_TOLD();
  *count = sizeof architectures / sizeof *architectures;
  return 0;
}

unsigned nvrtcGetSupportedArchs(int *known) {
  FAIL_IF_TOLD();
  memcpy(known, architectures, sizeof architectures);
  return 0;
}

unsigned nvrtcCreateProgram(nvrtc_program *program, const char *source, const char *name,
                            int header_count, const char *const *headers,
                            const char *const *header_names) {
  FAIL_IF_TOLD();
  if (!name || header_count || headers || header_names)
    return FAILURE;
  *program = calloc(1, sizeof **program);
  (*program)->source = strdup(source);
  stand_in.programs++;
  return 0;
}

unsigned nvrtcDestroyProgram(nvrtc_program *program) {
  free((*program)->source);
  free(*program);
  *program = NULL;
  stand_in.programs--;
  FAIL_IF_TOLD();
  return 0;
}

/* Tests compile one source many times. */
unsigned nvrtcCompileProgram(nvrtc_program program, int count, const char *const *options) {
  static struct {
    char *source;
    image compiled;
  } kept[MOST_KEPT];
  FAIL_IF_TOLD();
  snprintf(stand_in.option, sizeof stand_in.option, "%s", count ? *options : "");
  program->is_native = strstr(stand_in.option, "=sm_");
  if (stand_in.before_compile)
    stand_in.before_compile(program->source);
  size_t i = 0;
  while (i < MOST_KEPT && kept[i].source && strcmp(kept[i].source, program->source) != 0)
    i++;
  if (i == MOST_KEPT)
    return FAILURE;
  if (!kept[i].source) {
    if (emulated_compiler.compile(program->source, (compile_target){0}, &kept[i].compiled,
                                  &program->log))
      return FAILURE;
    kept[i].source = strdup(program->source);
  }
  program->compiled = &kept[i].compiled;
  return 0;
}

unsigned nvrtcGetProgramLogSize(nvrtc_program program, size_t *size) {
  FAIL_IF_TOLD();
  *size = strlen(program->log.message) + 1;
  return 0;
}

unsigned nvrtcGetProgramLog(nvrtc_program program, char *log) {
  FAIL_IF_TOLD();
  memcpy(log, program->log.message, strlen(program->log.message) + 1);
  return 0;
}

/* As in NVRTC, a virtual architecture has no machine code. */
#define DEFINE_OUTPUT(what, exists)                                                                \
  unsigned nvrtcGet##what##Size(nvrtc_program program, size_t *size) {                             \
    FAIL_IF_TOLD();                                                                                \
    *size = (exists) ? program->compiled->size : 0;                                                \
    return 0;                                                                                      \
  }                                                                                                \
  unsigned nvrtcGet##what(nvrtc_program program, char *bytes) {                                    \
    FAIL_IF_TOLD();                                                                                \
    if (!(exists))                                                                                 \
      return FAILURE;                                                                              \
    memcpy(bytes, program->compiled->bytes, program->compiled->size);                              \
    return 0;                                                                                      \
  }
DEFINE_OUTPUT(CUBIN, program->is_native)
DEFINE_OUTPUT(PTX, true)
