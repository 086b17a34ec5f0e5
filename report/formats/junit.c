/* JUnit XML: a test case for each finding, which fails unless it is suppressed or known. */
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/formats/wording.h"

#include <inttypes.h>

#define XML(text) escape_text(memory, ESCAPE_XML, text)

static void write_case(const report *all, const finding *found, FILE *out, arena *memory) {
  const frame *blamed = finding_blame(found);
  /* CI systems follow a test from run to run by its name, so the name holds no line number. */
  fprintf(out, "<testcase classname=\"fpe.%s\" name=\"%s in %s [%s]\"",
          XML(finding_kind_name(found)), XML(finding_kind_name(found)),
          XML(blamed->function ? blamed->function : "??"), XML(found->fingerprint));
  if (blamed->file)
    fprintf(out, " file=\"%s\" line=\"%" PRId64 "\"", XML(path_in_repository(all, blamed->file)),
            blamed->line);
  if (finding_fails(found))
    fprintf(out, "><failure type=\"%s\" message=\"%s\">%s</failure>", XML(finding_kind_name(found)),
            XML(word_title(memory, found)), XML(text_of_finding(all, found, memory)));
  else
    fprintf(out, "><skipped message=\"%s: %s\"/>", word_status(found),
            XML(word_title(memory, found)));
  fputs("</testcase>\n", out);
}

void junit_write(const report *all, FILE *out) {
  arena *memory = all->scratch;
  size_t failures = report_count_failures(all) - all->lost_count,
         errors = all->lost_count || all->gap_count;
  /* One case stands for the run itself, so that a clean run is not an empty suite. */
  const char *counts =
      arena_printf(memory, "name=\"fpe\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"",
                   all->findings.count + 1, failures, errors);
  fprintf(out,
          "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n<testsuite %s "
          "skipped=\"%zu\">\n",
          counts, counts, all->findings.count - failures);
  LIST_EACH(found, all->findings) {
    arena_clear(memory);
    write_case(all, found, out, memory);
  }
  fprintf(out, "<testcase classname=\"fpe\" name=\"all records were read\">%s<system-out>",
          all->lost_count  ? "<error message=\"some records are lost or damaged\"/>"
          : all->gap_count ? "<error message=\"part of the job was not watched\"/>"
                           : "");
  string_list remarks = word_remarks(memory, all);
  LIST_EACH(remark, remarks)
    fprintf(out, "%s\n", XML(*remark));
  fprintf(out, "%s</system-out></testcase>\n</testsuite>\n</testsuites>\n",
          XML(word_summary(memory, all)));
}
