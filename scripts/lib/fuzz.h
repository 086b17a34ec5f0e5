/* What a fuzz target defines and uses. libFuzzer or mutate.c calls it. */
#ifndef FPE_SCRIPTS_LIB_FUZZ_H
#define FPE_SCRIPTS_LIB_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(property)                                                                       \
  ((property) ? (void)0                                                                            \
              : (fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #property), abort()))

static inline FILE *fuzz_open(const void *data, size_t size) {
  FILE *file = fmemopen((void *)data, size, "r");
  FUZZ_CHECK(file);
  return file;
}

/* The input up to its first NUL. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  FUZZ_CHECK(text);
  return text;
}

#endif
