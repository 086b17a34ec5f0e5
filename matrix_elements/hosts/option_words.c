#include "matrix_elements/hosts/option_words.h"

#include <string.h>

#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/base/lines.h"

const char *const precision_names[] = {"double", "mixed", "float", "extended", NULL};
const char *const isa_names[] = {"best", "scalar", "sse4", "avx2", "avx512", "neon", NULL};
const char *const device_names[] = {"cpu", "cuda", "cuda-emulated", NULL};

static fpe_me_code word_find(const char *const *words, const char *text, const char *label,
                             int *index, fpe_me_error *error) {
  char list[128] = "";
  for (int i = 0; words[i]; i++) {
    const char *rest = text_after(text, words[i]);
    if (rest && !*rest) {
      *index = i;
      return FPE_ME_OK;
    }
    size_t used = strlen(list);
    snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", words[i]);
  }
  return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s: '%s' is not one of %s", label, text, list);
}

fpe_me_code option_set(fpe_me_options *options, const char *name, const char *text,
                       const char *label, fpe_me_error *error) {
  int value = 0;
  fpe_me_code code = FPE_ME_OK;
  if (strcmp(name, "precision") == 0) {
    code = word_find(precision_names, text, label, &value, error);
    options->precision = (fpe_me_precision)value;
  } else if (strcmp(name, "isa") == 0) {
    code = word_find(isa_names, text, label, &value, error);
    options->isa = (fpe_me_isa)value;
  } else if (strcmp(name, "device") == 0) {
    code = word_find(device_names, text, label, &value, error);
    options->device = (fpe_me_device)value;
  } else {
    const char *rest = integer_parse(text, &value);
    if (!rest || *rest || value < 1)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s: '%s' is not a positive whole number",
                         label, text);
    *(strcmp(name, "nc") == 0 ? &options->colours : &options->threads) = value;
  }
  return code;
}
