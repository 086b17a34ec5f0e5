/* FPE_OPTIONS: what is refused has a reason, and what is accepted survives being written again. */
#include "common/options.h"
#include "scripts/lib/fuzz.h"

static void write_options(const struct options *options, char written[OPTIONS_MAX_TEXT]) {
  struct text text = text_on(written, OPTIONS_MAX_TEXT);
  options_format(options, &text);
  FUZZ_CHECK(!text.overflowed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static struct options first, second;
  static char once[OPTIONS_MAX_TEXT], twice[OPTIONS_MAX_TEXT], message[OPTIONS_MAX_MESSAGE];
  struct text error = text_on(message, sizeof message);
  char *text = fuzz_string(data, size);
  options_reset(&first);
  options_reset(&second);
  if (options_parse(&first, text, &error)) {
    write_options(&first, once);
    FUZZ_CHECK(options_parse(&second, once, &error));
    write_options(&second, twice);
    FUZZ_CHECK(strcmp(once, twice) == 0 && first.traps == second.traps);
    FUZZ_CHECK(strcmp(first.out, second.out) == 0 && strcmp(first.only, second.only) == 0);
    options_select(&first, "/usr/bin/madevent");
  } else {
    FUZZ_CHECK(error.length > 0);
  }
  free(text);
  return 0;
}
