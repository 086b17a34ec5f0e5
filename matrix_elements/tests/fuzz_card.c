/* Parameter cards: one that is refused changes nothing, and any other gives a usable model. */
#include "matrix_elements/model/card.h"
#include "scripts/lib/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fpe_me_model *model, *before;
  FUZZ_CHECK(fpe_me_model_create(&model, NULL) == FPE_ME_OK);
  FUZZ_CHECK(fpe_me_model_create(&before, NULL) == FPE_ME_OK);
  fpe_me_error error = {""};
  FILE *in = fuzz_open(data, size);
  if (fpe_me_model_read_card_stream(model, in, "card", &error) == FPE_ME_OK) {
    fpe_me_process *process;
    FUZZ_CHECK(fpe_me_process_create(model, "b t~ > w- z", NULL, &process, &error) == FPE_ME_OK);
    fpe_me_process_destroy(process);
  } else {
    FUZZ_CHECK(strstr(error.message, "card"));
    fpe_me_parameter is, was;
    for (size_t i = 0; fpe_me_model_parameter(before, i, &was); i++)
      FUZZ_CHECK(fpe_me_model_parameter(model, i, &is) && is.value == was.value);
  }
  fclose(in);
  fpe_me_model_destroy(model);
  fpe_me_model_destroy(before);
  return 0;
}
