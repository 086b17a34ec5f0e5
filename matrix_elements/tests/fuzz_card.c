/* Parameter cards: one that is refused changes nothing, and any other gives a usable model. */
#include "matrix_elements/model/card.h"
#include "matrix_elements/model/model.h"
#include "scripts/lib/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fpe_me_model *model;
  FUZZ_CHECK(fpe_me_model_create(&model, NULL) == FPE_ME_OK);
  const fpe_me_model before = *model;
  fpe_me_error error = {""};
  FILE *in = fuzz_open(data, size);
  if (fpe_me_model_read_card_stream(model, in, "card", &error) == FPE_ME_OK) {
    fpe_me_process *process;
    FUZZ_CHECK(fpe_me_process_create(model, "b t~ > w- z", NULL, &process, &error) == FPE_ME_OK);
    fpe_me_process_destroy(process);
  } else {
    FUZZ_CHECK(strstr(error.message, "card"));
    for (int i = 0; i < before.parameter_count; i++)
      FUZZ_CHECK(model->parameters[i].value == before.parameters[i].value);
  }
  fclose(in);
  fpe_me_model_destroy(model);
  return 0;
}
