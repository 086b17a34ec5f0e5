/* GitHub Actions: annotations as workflow commands, and a job summary in Markdown. */
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/formats/story.h"
#include "report/formats/wording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* GitHub drops a summary of more than 1 MiB. */
enum { MAX_SUMMARY_ROWS = 200, MAX_CELL_BYTES = 200 };

#define PROPERTY(text) escape_text(memory, ESCAPE_GITHUB_PROPERTY, text)
#define MESSAGE(text) escape_text(memory, ESCAPE_GITHUB_MESSAGE, text)
#define CELL(text) escape_text(memory, ESCAPE_MARKDOWN, arena_strndup(memory, text, MAX_CELL_BYTES))

static void write_annotation(const report *all, const finding *found, FILE *out, arena *memory) {
  const frame *blamed = finding_blame(found);
  fputs("::error ", out);
  if (blamed->file)
    fprintf(out, "file=%s,", PROPERTY(path_in_repository(all, blamed->file)));
  if (blamed->file && blamed->line)
    fprintf(out, "line=%" PRId64 ",", blamed->line);
  fprintf(out, "title=%s::%s\n", PROPERTY(word_title(memory, found)),
          MESSAGE(text_of_finding(all, found, memory)));
}

static void write_row(const report *all, const finding *found, FILE *out, arena *memory) {
  const frame *blamed = finding_blame(found);
  const char *place =
      blamed->file
          ? arena_printf(memory, "%s:%" PRId64, path_in_repository(all, blamed->file), blamed->line)
          : word_place(memory, blamed);
  string_list causes = word_causes(memory, found);
  const char *cause = causes.count ? *causes.items : "";
  if (found->origin.id)
    cause = arena_printf(memory, "%s%sNaN %s", cause, *cause ? "; " : "",
                         word_origin(memory, &found->origin));
  fprintf(out, "| %s | %s | %s | %s | %s | %" PRId64 " | %s |\n", CELL(finding_kind_name(found)),
          CELL(blamed->function), CELL(place), CELL(cause), CELL(verdict_name(found->verdict)),
          found->count, word_status(found));
}

static void write_summary(const report *all, FILE *out, arena *memory) {
  fprintf(out, "### fpe: %s\n\n", word_summary(memory, all));
  if (all->findings.count)
    fputs("| Kind | Function | Place | Cause | Result | Hits | Status "
          "|\n|---|---|---|---|---|--:|---|\n",
          out);
  for (size_t i = 0; i < all->findings.count && i < MAX_SUMMARY_ROWS; i++)
    write_row(all, &all->findings.items[i], out, memory);
  if (all->findings.count > MAX_SUMMARY_ROWS)
    fprintf(out, "\nand %zu more.\n", all->findings.count - MAX_SUMMARY_ROWS);
  string_list remarks = word_remarks(memory, all);
  for (size_t i = 0; i < remarks.count && i < MAX_SUMMARY_ROWS; i++)
    fprintf(out, "\n- %s", CELL(remarks.items[i]));
  fputs("\n", out);
}

void github_write(const report *all, FILE *out) {
  arena *memory = all->scratch;
  LIST_EACH(found, all->findings) {
    arena_clear(memory);
    if (finding_fails(found))
      write_annotation(all, found, out, memory);
  }
  string_list remarks = word_remarks(memory, all);
  for (size_t i = 0; i < remarks.count; i++)
    fprintf(out, "::%s title=fpe::%s\n", i < all->gone.count ? "notice" : "warning",
            MESSAGE(remarks.items[i]));
  fprintf(out, "fpe: %s\n", word_summary(memory, all));
}

bool github_write_summary(const report *all) {
  const char *path = getenv("GITHUB_STEP_SUMMARY");
  if (!path || !*path)
    return true;
  FILE *summary = fopen(path, "ae");
  if (summary) {
    write_summary(all, summary, all->scratch);
    bool is_written = !ferror(summary);
    if (fclose(summary) == 0 && is_written)
      return true;
  }
  fprintf(stderr, "fpe: cannot write the job summary to %s: %s\n", path, strerror(errno));
  return false;
}
