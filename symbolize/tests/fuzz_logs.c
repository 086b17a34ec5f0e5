/* Logs: symbolizing only adds, and leaves a log without addresses as it is. */
#include "scripts/lib/fuzz.h"
#include "symbolize/log.h"

#include <errno.h>

static size_t count_lines(const void *text, size_t size) {
  size_t lines = 0;
  for (size_t i = 0; i < size; i++)
    lines += ((const char *)text)[i] == '\n';
  return lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static module *self;
  const char *why_not;
  self = self ? self : module_open(program_invocation_name, &why_not);
  char *text = NULL;
  size_t length = 0;
  FILE *in = fuzz_open(data, size), *out = open_memstream(&text, &length);
  FILE *messages = fopen("/dev/null", "w");
  FUZZ_CHECK(self && out && messages);
  log_symbolize(in, out, messages, &self, 1);
  fclose(in);
  fclose(out);
  fclose(messages);
  FUZZ_CHECK(count_lines(text, length) >= count_lines(data, size));
  FUZZ_CHECK(memmem(data, size, "0x", 2) || (length == size && memcmp(text, data, size) == 0));
  free(text);
  return 0;
}
