/* Event files: reading ends, an event sets every component, and a fault names its file. */
#include "fpe/robust.h"
#include "matrix_elements/fpe-me/event_reader.h"
#include "scripts/lib/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static fpe_me_subprocesses *lists[2];
  for (fpe_me_model *model; !lists[1]; fpe_me_model_destroy(model))
    FUZZ_CHECK(!fpe_me_model_create(&model, NULL) &&
               !fpe_me_subprocesses_create(model, "g g > t t~", &lists[0], NULL) &&
               !fpe_me_subprocesses_create(
                   model, "p p > t t~; p p > z, z > j j; p p > t t~, t > w+ b", &lists[1], NULL));
  static event_reader reader;
  const double unset = fpe_from_bits(0x7ff8123456789abcU);
  FILE *in = fuzz_open(data, size);
  event_reader_start(&reader, in, "events", lists[size % 2]);
  event_result result = EVENT_READ;
  for (size_t count = 0; result == EVENT_READ || result == EVENT_OF_OTHER_PROCESS; count++) {
    FUZZ_CHECK(count <= size);
    double momenta[4 * FPE_ME_MAX_LEGS];
    for (int i = 0; i < 16; i++)
      momenta[i] = unset;
    fpe_me_error error = {""};
    result = event_reader_next(&reader, momenta, &error);
    for (int i = 0; result == EVENT_READ && i < 16; i++)
      FUZZ_CHECK(!fpe_same_bits(momenta[i], unset));
    FUZZ_CHECK(result != EVENT_MALFORMED || strstr(error.message, "events"));
  }
  fclose(in);
  return 0;
}
