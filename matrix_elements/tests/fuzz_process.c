/* Process strings: each is planned, without an exception, or refused with a reason. */
#include <fenv.h>

#include "matrix_elements/plan/plan.h"
#include "matrix_elements/process/chain.h"
#include "scripts/lib/fuzz.h"

enum { MOST_LEGS_TO_PLAN = 6 }; /* more would only slow the search */

typedef struct reading {
  const fpe_me_model *model;
  const char *text;
  reaction parsed;
} reading;

static void read_text(pool *p, void *argument) {
  reading *r = argument;
  r->parsed = chain_read(p, r->model, r->text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static fpe_me_model *model;
  FUZZ_CHECK(model || fpe_me_model_create(&model, NULL) == FPE_ME_OK);
  char *text = fuzz_string(data, size);
  fpe_me_error error = {""};
  reading r = {.model = model, .text = text};
  plan *planned = NULL;
  feclearexcept(FE_ALL_EXCEPT);
  fpe_me_code code = pool_run(read_text, &r, &error);
  if (code == FPE_ME_OK && r.parsed.legs <= MOST_LEGS_TO_PLAN)
    code = plan_create(model, text, &(fpe_me_options){.channels = size % 2}, &planned, &error);
  FUZZ_CHECK(!fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
  FUZZ_CHECK((code != FPE_ME_OK) == (*error.message != '\0'));
  FUZZ_CHECK(!planned || (planned->info.legs == r.parsed.legs && planned->info.nonzero_helicities));
  plan_destroy(planned);
  free(text);
  return 0;
}
