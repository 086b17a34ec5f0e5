/* Event files: reading ends, an event sets every component, and a fault names its file. */
#include "fpe/robust.h"
#include "matrix_elements/fpe-me/event_reader.h"
#include "scripts/lib/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const fpe_me_info process = {.legs = 4, .incoming = 2, .pdg = {21, 21, 6, -6}};
  static event_reader reader;
  const double unset = fpe_from_bits(0x7ff8123456789abcU);
  FILE *in = fuzz_open(data, size);
  event_reader_start(&reader, in, "events", &process);
  event_result result = EVENT_READ;
  for (size_t count = 0; result == EVENT_READ || result == EVENT_OF_OTHER_PROCESS; count++) {
    FUZZ_CHECK(count <= size);
    double momenta[16];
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
