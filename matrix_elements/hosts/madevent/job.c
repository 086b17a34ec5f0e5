#include "matrix_elements/hosts/madevent/job.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matrix_elements/hosts/option_words.h"

enum { FLAGGED_SHOWN = 5 };

bool variable_is(const char *name, const char *value) {
  const char *text = getenv(name);
  return text && strcmp(text, value) == 0;
}

fpe_me_code job_options_read(fpe_me_options *options, fpe_me_error *error) {
  static const char *const variables[][2] = {{"FPE_ME_PRECISION", "precision"},
                                             {"FPE_ME_ISA", "isa"},
                                             {"FPE_ME_DEVICE", "device"},
                                             {"FPE_ME_THREADS", "threads"}};
  fpe_me_code code = FPE_ME_OK;
  for (size_t i = 0; i < sizeof variables / sizeof *variables && !code; i++) {
    const char *text = getenv(variables[i][0]);
    if (text && *text)
      code = option_set(options, variables[i][1], text, variables[i][0], error);
  }
  return code;
}

/* madevent gives weight zero to a matrix element that it cannot use. But its test for one traps on
 * a NaN, or under -ffast-math may let it into the cross section. So it gets the zero from here. */
void flagged_drop(const fpe_me_batch *batch, int legs, size_t *count) {
  const size_t size = 4 * (size_t)legs;
  if (!memchr(batch->statuses, FPE_ME_EVENT_SINGULAR, batch->count) &&
      !memchr(batch->statuses, FPE_ME_EVENT_BAD_INPUT, batch->count))
    return;
  for (size_t i = 0; i < batch->count; i++) {
    if (batch->statuses[i] < FPE_ME_EVENT_SINGULAR)
      continue;
    batch->values[i] = 0;
    if (++*count > FLAGGED_SHOWN)
      continue;
    fprintf(stderr, "libfpeme: warning: weight 0 for an event %s, with g_s %.17g and momenta",
            batch->statuses[i] == FPE_ME_EVENT_SINGULAR ? "that is singular" : "with bad input",
            batch->gs[i]);
    for (size_t j = 0; j < size; j++)
      fprintf(stderr, " %.17g", batch->momenta[i * size + j]);
    fputc('\n', stderr);
  }
}

void flagged_sum_up(size_t count) {
  if (count)
    fprintf(stderr, "libfpeme: warning: %zu flagged events got weight 0\n", count);
}

void use_announce(void) {
  static bool is_announced;
  void (*listener)(void) =
      is_announced ? NULL : (void (*)(void))dlsym(RTLD_DEFAULT, "fpe_me_bridge_is_used");
  if (listener)
    listener();
  is_announced = true;
}
