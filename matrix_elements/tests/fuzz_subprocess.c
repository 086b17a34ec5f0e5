/* madevent's files: with the input in place of each in turn, the directory is refused with a
 * reason, or gives tables that the planner can check. */
#include "matrix_elements/hosts/madevent/subprocess.h"
#include "scripts/lib/fuzz.h"

typedef struct replacement {
  const uint8_t *data;
  size_t size;
  int files_before;
} replacement;

static replacement next;

static FILE *open_or_replace(const void *directory, const char *name) {
  return next.files_before-- == 0 ? fuzz_open(next.data, next.size)
                                  : subprocess_file_open(directory, name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static fpe_me_model *model;
  FUZZ_CHECK(model || fpe_me_model_create(&model, NULL) == FPE_ME_OK);
  for (int replaced = 0;; replaced++) {
    next = (replacement){data, size, replaced};
    subprocess sub = {0};
    fpe_me_error error = {""};
    fpe_me_process *process = NULL;
    fpe_me_code code = subprocess_read(&sub, open_or_replace, SAMPLE_DIRECTORY, &error);
    if (code == FPE_ME_OK)
      code = subprocess_create_process(&sub, model, (fpe_me_options){0}, &process, &error);
    FUZZ_CHECK(code == FPE_ME_OK || *error.message);
    fpe_me_process_destroy(process);
    subprocess_free(&sub);
    if (next.files_before >= 0) { /* nothing was replaced */
      FUZZ_CHECK(code == FPE_ME_OK);
      return 0;
    }
  }
}
