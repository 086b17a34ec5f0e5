/* Raw records and JSON reports: whatever is accepted can be written in every format, and its JSON
 * reads back whole. */
#include "report/explain/explain.h"
#include "report/formats/formats.h"
#include "report/formats/json.h"
#include "scripts/lib/fuzz.h"

static void add_record(report *all, const uint8_t *data, size_t size) {
  static symbolizer *modules;
  modules = modules ? modules : symbolizer_create();
  void *aligned = memcpy(arena_alloc(all->memory, 1, size + 1), data, size);
  struct fpe_record record;
  if (fpe_record_parse(aligned, size, &record))
    return;
  finding found = explain_site(&record, -1, modules, all->memory);
  explain_cause(&record, NULL, &found, all->memory);
  report_add(all, &found);
}

static const char *read_json(const void *data, size_t size, arena *memory, stored_report *stored) {
  FILE *in = fuzz_open(data, size);
  const char *problem = json_read(in, memory, stored);
  fclose(in);
  return problem;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const formats[] = {"json", "text", "sarif", "junit", "github", "html"};
  unsetenv("GITHUB_STEP_SUMMARY");
  report *all = report_create();
  stored_report stored;
  add_record(all, data, size);
  if (!read_json(data, size, all->memory, &stored))
    LIST_EACH(found, stored.findings) {
      report_add(all, found);
    }
  report_sort(all);
  for (size_t i = 0; all->findings.count && i < sizeof formats / sizeof *formats; i++) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    FUZZ_CHECK(out);
    report_format_find(formats[i])->write(all, out);
    fclose(out);
    FUZZ_CHECK(length > 0 && !memchr(text, '\033', length));
    if (i == 0) {
      FUZZ_CHECK(!read_json(text, length, all->memory, &stored));
      FUZZ_CHECK(stored.findings.count == all->findings.count);
    }
    free(text);
  }
  report_destroy(all);
  return 0;
}
