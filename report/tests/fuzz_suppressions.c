/* Suppression files: each fault is named, and each sound rule can be matched. */
#include "report/store/suppression.h"
#include "scripts/lib/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  arena *memory = arena_create();
  char *messages = NULL;
  size_t length = 0;
  FILE *in = fuzz_open(data, size), *errors = open_memstream(&messages, &length);
  FUZZ_CHECK(errors);
  suppression_list rules = {0};
  bool is_sound = suppressions_parse(in, "rules", memory, &rules, errors);
  fclose(in);
  fclose(errors);
  FUZZ_CHECK(is_sound == (length == 0));
  FUZZ_CHECK(is_sound || strncmp(messages, "fpe: rules:", 11) == 0);

  finding found = {.kind = KIND_INVALID, .count = 2};
  *LIST_ADD(memory, found.frames) =
      (frame){.function = "solve", .file = "/src/solver.c", .line = 12, .module = "/lib/a.so"};
  finding_complete(&found, memory);
  LIST_EACH(rule, rules) {
    FUZZ_CHECK(rule->pattern && rule->first_line <= rule->last_line && rule->largest_count >= 0);
    FUZZ_CHECK(!suppression_matches(rule, &found) || !rule->kind || rule->kind == KIND_INVALID);
  }
  free(messages);
  arena_destroy(memory);
  return 0;
}
