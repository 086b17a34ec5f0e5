/* One page that needs no other file and runs no script. */
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/formats/story.h"
#include "report/formats/wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A browser lays out only what is open, and is slow with thousands. */
enum { MAX_OPEN_FINDINGS = 50 };

#define HTML(text) escape_text(memory, ESCAPE_XML, text)

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1f2328;--faint:#59636e;--paper:#fff;--panel:#f6f8fa;\n"
    "--rule:#d1d9e0;--bad:#b3202c;--mark:#fff1c2;--link:#0860ca}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--faint:#9aa4af;--paper:#0d1117;\n"
    "--panel:#161b22;--rule:#3d444d;--bad:#ff8079;--mark:#4a3a0a;--link:#6cb0ff}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);\n"
    "max-width:72rem;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\n"
    "h1{font-size:1.5rem}h2{font-size:1.1rem;margin:2rem 0 .5rem}a{color:var(--link)}\n"
    "pre,code,.code{font:13px/1.5 ui-monospace,monospace}p{margin:.4rem 0}\n"
    "details{border:1px solid var(--rule);border-radius:6px;margin:.6rem 0;padding:.5rem .8rem}\n"
    "summary{cursor:pointer}summary b{color:var(--bad)}.passes summary b{color:var(--faint)}\n"
    "pre{background:var(--panel);padding:.5rem;overflow-x:auto;tab-size:4}\n"
    "mark{background:var(--mark);color:inherit}\n"
    "table{border-collapse:collapse;margin:.6rem 0}th{color:var(--faint);font-weight:500}\n"
    "th,td{text-align:left;vertical-align:top;padding:.15rem 1.2rem .15rem 0;\n"
    "border-bottom:1px solid var(--rule)}.code td:first-child,.place{white-space:nowrap}\n"
    ".values{max-height:6em;overflow-y:auto}\n"
    ".faint{color:var(--faint)}.blamed td:nth-child(-n+3){font-weight:700}\n"
    ".tag{border:1px solid var(--rule);border-radius:1em;padding:0 "
    ".6em;font-size:13px;white-space:nowrap}\n"
    "</style>\n";

typedef struct entry {
  const finding *found;
  const char *file;
} entry;

static int compare_entries(const void *left, const void *right) {
  const entry *a = left, *b = right;
  int order = strcmp(a->file, b->file);
  return order ? order : (a->found > b->found) - (a->found < b->found);
}

static void write_paragraphs(string_list lines, const char *style, FILE *out, arena *memory) {
  LIST_EACH(line, lines)
    fprintf(out, "<p%s>%s</p>\n", style, HTML(*line));
}

static void write_source(const finding *found, FILE *out, arena *memory) {
  if (!found->excerpt.count)
    return;
  fputs("<pre>", out);
  uint64_t number = (uint64_t)found->excerpt_line;
  LIST_EACH(line, found->excerpt) {
    bool is_blamed = number == (uint64_t)finding_blame(found)->line;
    fprintf(out, "<span class=\"faint\">%6" PRIu64 "</span>  %s%s%s\n", number++,
            is_blamed ? "<mark>" : "", HTML(*line), is_blamed ? "</mark>" : "");
  }
  fputs("</pre>\n", out);
}

static void write_lanes(const finding *found, FILE *out, arena *memory) {
  if (found->instruction || found->cause)
    fprintf(out, "<p><code>%s</code> %s</p>\n", HTML(found->instruction), HTML(found->cause));
  if (!found->lanes.count)
    return;
  fputs("<table class=\"code\"><tr><th>Lane<th>Operands<th>Cause\n", out);
  LIST_EACH(lane, found->lanes) {
    fprintf(out, "<tr><td>%" PRId64 " of %" PRId64 "<td>", lane->index, found->lane_count);
    LIST_EACH(operand, lane->operands)
      fprintf(out, "%s%s", operand == lane->operands.items ? "" : ", ", HTML(*operand));
    fprintf(out, "<td>%s%s\n", HTML(lane->cause), HTML(word_elements(memory, lane)));
  }
  fputs("</table>\n", out);
}

static void write_variable(const variable *each, FILE *out, arena *memory) {
  if (each->warning)
    fprintf(out, "<mark title=\"%s\">", HTML(each->warning));
  fprintf(out, "%s=%s%s ", HTML(each->name), HTML(each->value), each->warning ? "</mark>" : "");
}

static void write_stack(const finding *found, FILE *out, arena *memory) {
  fputs("<table class=\"code\"><tr><th>#<th>Function<th>Place<th>Variables\n", out);
  for (size_t i = 0, count = frames_of_interest(found); i < count; i++) {
    const frame *place = &found->frames.items[i];
    fprintf(out,
            "<tr class=\"%s\"><td>%zu<td class=\"place\">%s<td class=\"place\">%s<td><div "
            "class=\"values\">",
            place == finding_blame(found) ? "blamed"
            : place->runtime              ? "faint"
                                          : "",
            i, HTML(word_function(memory, place)), HTML(word_call(memory, place)));
    LIST_EACH(each, place->variables)
      if (variable_has_value(each))
        write_variable(each, out, memory);
    fputs("</div>\n", out);
  }
  fputs("</table>\n", out);
}

static void write_finding(const report *all, const finding *found, FILE *out, arena *memory) {
  bool fails = finding_fails(found);
  fprintf(out, "<details%s%s><summary id=\"finding%td\"><b>%s</b>",
          fails ? "" : " class=\"passes\"",
          fails && found < all->findings.items + MAX_OPEN_FINDINGS ? " open" : "",
          found - all->findings.items, HTML(word_title(memory, found)));
  if (found->verdict)
    fprintf(out, " <span class=\"tag\">result %s</span>", verdict_name(found->verdict));
  if (found->story.has_reached_output)
    fputs(" <span class=\"tag\">reached the output</span>", out);
  if (!fails || all->has_baseline)
    fprintf(out, " <span class=\"tag\">%s</span>", word_status(found));
  fprintf(out, " <span class=\"faint\">%s</span></summary>\n", HTML(word_process(memory, found)));
  write_source(found, out, memory);
  write_lanes(found, out, memory);
  write_paragraphs(word_explanation(memory, all, found), "", out, memory);
  write_stack(found, out, memory);
  if (found->origin.id) {
    fputs("<p>The stack of the NaN's origin:</p>\n", out);
    write_stack(&(finding){.frames = found->origin.frames}, out, memory);
  }
  write_paragraphs(word_circumstances(memory, all, found), " class=\"faint\"", out, memory);
  fputs("</details>\n", out);
}

static void write_index(const entry *entries, size_t count, FILE *out, arena *memory) {
  fputs("<table><tr><th>File<th>Findings<th>Failing\n", out);
  for (size_t first = 0, next = 0; first < count; first = next) {
    size_t failing = 0;
    for (; next < count && !strcmp(entries[next].file, entries[first].file); next++)
      failing += finding_fails(entries[next].found);
    fprintf(out, "<tr><td><a href=\"#file%zu\">%s</a><td>%zu<td>%zu\n", first,
            HTML(entries[first].file), next - first, failing);
  }
  fputs("</table>\n", out);
}

/* The findings are set out by file, so their order in the report is given here. */
static void write_stories(const report *all, FILE *out, arena *memory) {
  bool has_any = false;
  LIST_EACH(found, all->findings) {
    if (!found->follows_origins || !finding_fails(found))
      continue;
    arena_clear(memory);
    if (!has_any)
      fputs("<h2>By cause, with those that reached the output first</h2>\n<ol>\n", out);
    const bool starts =
        !has_any || !found->story.depth ||
        strcmp(found->story.rank.fingerprint, found[-1].story.rank.fingerprint) != 0;
    fputs(starts ? "<li>" : "<br>then ", out);
    if (starts && found->origin.id)
      fprintf(out, "a NaN is %s<br>then ", HTML(word_origin(memory, &found->origin)));
    fprintf(out, "<a href=\"#finding%td\">%s</a>\n", found - all->findings.items,
            HTML(word_title(memory, found)));
    has_any = true;
  }
  if (has_any)
    fputs("</ol>\n", out);
}

void html_write(const report *all, FILE *out) {
  arena *memory = all->scratch;
  size_t count = all->findings.count;
  entry *entries = ARENA_NEW(all->memory, entry, count);
  for (size_t i = 0; i < count; i++) {
    const frame *blamed = finding_blame(&all->findings.items[i]);
    const char *file = path_in_repository(all, blamed->file ? blamed->file : blamed->module);
    entries[i] = (entry){&all->findings.items[i], file ? file : "(no file)"};
  }
  qsort(entries, count, sizeof *entries, compare_entries);

  const char *summary = word_summary(memory, all);
  fprintf(out, "%s<title>fpe: %s</title></head><body>\n<h1>fpe: %s</h1>\n", head, summary, summary);
  write_paragraphs(word_remarks(memory, all), "", out, memory);
  write_stories(all, out, memory);
  if (count)
    write_index(entries, count, out, memory);
  for (size_t i = 0; i < count; i++) {
    arena_clear(memory);
    if (i == 0 || strcmp(entries[i].file, entries[i - 1].file) != 0)
      fprintf(out, "<h2 id=\"file%zu\">%s</h2>\n", i, HTML(entries[i].file));
    write_finding(all, entries[i].found, out, memory);
  }
  fputs("</body></html>\n", out);
}
