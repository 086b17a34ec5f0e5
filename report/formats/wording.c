#include "report/formats/wording.h"

#include "report/formats/story.h"
#include "symbolize/names.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NAMES = 8, MAX_TEMPLATE_NAME = 48 };

const char *word_count(arena *memory, int64_t count, const char *noun) {
  const char *ending = count == 1 ? "" : noun[strlen(noun) - 1] == 's' ? "es" : "s";
  return arena_printf(memory, "%" PRId64 " %s%s", count, noun, ending);
}

static const char *shorten(arena *memory, const char *function) {
  return strlen(function) > MAX_TEMPLATE_NAME
             ? name_without_templates(function, arena_strdup(memory, function))
             : function;
}

const char *word_function(arena *memory, const frame *place) {
  if (place->function && !place->file && place->symbol_offset && !place->runtime)
    return arena_printf(memory, "%s+0x%" PRIx64, shorten(memory, place->function),
                        place->symbol_offset);
  return place->function ? shorten(memory, place->function) : "??";
}

const char *word_place(arena *memory, const frame *place) {
  if (place->file && place->line)
    return arena_printf(memory, "%s:%" PRId64, file_name(place->file), place->line);
  if (place->file)
    return file_name(place->file);
  if (!place->offset && place->module && !strcmp(place->module, GENERATED_MODULE))
    return place->module;
  return arena_printf(memory, "%s%s0x%" PRIx64, place->module ? file_name(place->module) : "",
                      place->module ? "+" : "", place->offset);
}

const char *word_call(arena *memory, const frame *place) {
  const char *how = place->inlined                        ? " (inlined)"
                    : place->tail_call && !place->runtime ? " (tail call)"
                                                          : "";
  return arena_printf(memory, "%s%s", word_place(memory, place), how);
}

const char *word_status(const finding *found) {
  if (found->kind == KIND_TERMINATED)
    return "no failure";
  return found->suppressed ? "suppressed" : found->is_in_baseline ? "in the baseline" : "new";
}

const char *word_title(arena *memory, const finding *found) {
  const frame *blamed = finding_blame(found);
  return arena_printf(
      memory, "%s%s%s at %s", finding_kind_name(found), blamed->function ? " in " : "",
      blamed->function ? shorten(memory, blamed->function) : "", word_place(memory, blamed));
}

static const char *append(arena *memory, const char *text, const char *joint, const char *more) {
  return more ? arena_printf(memory, "%s%s%s", text, joint, more) : text;
}

const char *word_process(arena *memory, const finding *found) {
  const finding_process *process = &found->process;
  if (!process->program)
    return NULL;
  const char *text =
      arena_printf(memory, "%s, pid %" PRId64, file_name(process->program), process->pid);
  if (process->thread && process->thread != process->pid)
    text = arena_printf(memory, "%s, thread %" PRId64, text, process->thread);
  return append(memory, append(memory, text, ", rank ", process->rank), ", ", process->label);
}

static bool have_same_cause(const finding_lane *a, const finding_lane *b) {
  return a->cause && b->cause && !strcmp(a->cause, b->cause);
}

static bool has_twin(const finding_lane *lane, int64_t operand) {
  size_t alike = 0;
  LIST_EACH(each, lane->operands)
    alike +=
        (size_t)operand < lane->operands.count && !strcmp(*each, lane->operands.items[operand]);
  return alike > 1;
}

const char *word_elements(arena *memory, const finding_lane *lane) {
  const char *text = "";
  LIST_EACH(each, lane->elements) {
    if (!each->name || !each->value)
      continue;
    const char *name = append(memory, each->name, " in ", each->function);
    const char *clause = lane->elements.count > 1 || has_twin(lane, each->operand)
                             ? arena_printf(memory, "%s is %s", name, each->value)
                             : arena_printf(memory, "the %s is %s", each->value, name);
    text = append(memory, text, *text ? " and " : ", where ", clause);
    text = each->from ? arena_printf(memory, "%s (from %s)", text, each->from) : text;
  }
  return text;
}

string_list word_causes(arena *memory, const finding *found) {
  string_list lines = {0};
  LIST_EACH(lane, found->lanes) {
    const char *indices = NULL;
    int count = 0;
    LIST_EACH(other, found->lanes) {
      if (!have_same_cause(lane, other))
        continue;
      if (other < lane)
        break;
      indices = arena_printf(memory, "%s%s%" PRId64, count ? indices : "", count ? ", " : "",
                             other->index);
      count++;
    }
    const char *where = word_elements(memory, lane);
    if (count > 1 && *where)
      where = arena_printf(memory, "%s in lane %" PRId64, where, lane->index);
    if (count && found->lane_count <= 1)
      SAY(lines, "%s%s", lane->cause, where);
    else if (count)
      SAY(lines, "lane%s %s of %" PRId64 ": %s%s", count > 1 ? "s" : "", indices, found->lane_count,
          lane->cause, where);
  }
  if (found->cause)
    SAY(lines, "%s", found->cause);
  return lines;
}

static const char *word_names(arena *memory, string_list names) {
  const char *text = names.items[0];
  for (size_t i = 1; i < names.count && i < MAX_NAMES; i++)
    text = append(memory, text, ", ", names.items[i]);
  return names.count > MAX_NAMES
             ? arena_printf(memory, "%s and %zu more", text, names.count - MAX_NAMES)
             : text;
}

static const char *word_frequency(arena *memory, const report *all, const finding *found) {
  const char *text = word_count(memory, found->count, "time");
  if (found->process_count > 1)
    text = append(memory, text, " in ", word_count(memory, found->process_count, "process"));
  if (found->ranks.count > 1)
    text = append(memory, text, ", ranks ", word_names(memory, found->ranks));
  if (found->hosts.count > 1)
    text = append(memory, text, ", on ", word_names(memory, found->hosts));
  if (all->run_count > 1)
    text = arena_printf(memory, "in %" PRId64 " of %" PRId64 " runs, %s", found->run_count,
                        all->run_count, text);
  return text;
}

string_list word_explanation(arena *memory, const report *all, const finding *found) {
  string_list lines = {0};
  /* A name such as __assert_fail says nothing that its message does not. */
  if (found->called && (*found->called != '_' || (found->lanes.count && !found->shows_call)))
    SAY(lines, "It %s inside %s, which this %s calls%s.",
        finding_is_stopped_thread(found) ? "was" : "happened", shorten(memory, found->called),
        finding_blame(found)->line ? "line" : "function",
        found->lanes.count && !found->shows_call && finding_blame(found) > found->frames.items &&
                !finding_blame(found)[-1].file
            ? ", so the operands need not be your arguments"
            : "");
  if (found->verdict_reason)
    SAY(lines, "%s", found->verdict_reason);
  word_story(memory, all, found, &lines);
  LIST_EACH(each, found->notes)
    SAY(lines, "%s", each->text);
  if (found->count > 1 || all->run_count > 1)
    SAY(lines, "Seen %s.", word_frequency(memory, all, found));
  if (found->suppressed && found->suppressed_by)
    SAY(lines, "Suppressed by %s.", found->suppressed_by);
  else if (found->suppressed_by)
    SAY(lines, "That is more often than the suppression %s allows.", found->suppressed_by);
  if (found->similar_case)
    SAY(lines, "A case like it: fpe cases show %s", found->similar_case);
  if (found->fix)
    SAY(lines, "Fix: %s", found->fix);
  if (found->reproduce)
    SAY(lines, "Reproduce: %s", found->reproduce);
  return lines;
}

const char *word_message(arena *memory, const report *all, const finding *found) {
  const char *text = word_title(memory, found);
  string_list causes = word_causes(memory, found),
              explanation = word_explanation(memory, all, found);
  LIST_EACH(cause, causes)
    text = append(memory, text, cause == causes.items ? ": " : "; ", *cause);
  text = append(memory, text, "", ".");
  LIST_EACH(line, explanation)
    text = append(memory, text, "\n", *line);
  return text;
}

static bool lacks_lines(const frame *place) {
  return place->module && !place->file && !place->runtime && !place->system &&
         strcmp(place->module, GENERATED_MODULE) != 0;
}

/* Why a frame has no line, and the cure. MadGraph's programs are known by where it builds them. */
static const char *word_lack(arena *memory, const frame *place) {
  static const char *const next_order[] = {
      "*/SubProcesses/P*/madevent_mint??", "*/SubProcesses/P*/check_poles",
      "*/SubProcesses/P*/test_soft_col_limits", "*/SubProcesses/P*/reweight_xsec_events", NULL};
  static const char *const leading_order[] = {"*/SubProcesses/P*/madevent",
                                              "*/SubProcesses/P*/madevent_forhel", NULL};
  if (place->unread)
    return place->has_debug_info ? "it has debug information, which cannot be read."
                                 : "the file that ran cannot be read.";
  if (place->has_debug_info)
    return arena_printf(
        memory, "it has debug information, but none for %s, whose own source file lacked -g.",
        place->function ? shorten(memory, place->function) : "this code");
  if (text_matches_any(place->module, next_order))
    return "add -g to FFLAGS in Source/make_opts, delete the lines that run strip in "
           "SubProcesses/makefile_fks_dir, and rebuild.";
  if (text_matches_any(place->module, leading_order))
    return "add the line `-O -g = global_flag` to Cards/run_card.dat.";
  return place->stripped ? "it is stripped. Keep it unstripped, with -g, or give its debug file to "
                           "fpe report --debug-dir."
                         : "build it with -g, or give its debug file to fpe report --debug-dir.";
}

/* Without the flags that the compiler's driver adds: to every command, and for -march=native, which
 * it spells out as a hundred features between -march and -mtune. */
static const char *word_compiler(arena *memory, const char *producer) {
  static const char *const dull[] = {"-mtune=generic",
                                     "-fasynchronous-unwind-tables",
                                     "-fintrinsic-modules-path",
                                     "/*",
                                     "-fpre-include=*",
                                     "--param=*",
                                     NULL};
  const char *text = NULL;
  char *rest = arena_strdup(memory, producer);
  const char *features = rest ? strstr(rest, " -mmmx ") : NULL;
  const char *features_end = features ? strstr(features, " -mtune=") : NULL;
  for (const char *word; (word = strsep(&rest, " "));)
    if (!text ||
        !(text_matches_any(word, dull) || (features_end && word > features && word < features_end)))
      text = text ? append(memory, text, " ", word) : word;
  return text;
}

string_list word_circumstances(arena *memory, const report *all, const finding *found) {
  string_list lines = {0};
  const finding_process *process = &found->process;
  const frame *blamed = finding_blame(found);
  if (process->command) {
    const char *text = append(memory, process->command, "  in ", process->directory);
    text = append(memory, append(memory, text, " on ", process->host), ", input from ",
                  path_from(process->directory, process->input));
    SAY(lines, "Command: %s", text);
  }
  if (blamed->file)
    SAY(lines, "File: %s",
        append(memory, path_in_repository(all, blamed->file), ", built by ",
               word_compiler(memory, blamed->compiler)));
  if (blamed->file && !blamed->line)
    SAY(lines, "The compiler gave this instruction no line: it merged or moved several.");
  LIST_EACH(place, found->frames) {
    const frame *first = found->frames.items;
    while (first < place &&
           !(lacks_lines(first) && place->module && !strcmp(first->module, place->module)))
      first++;
    if (first == place && lacks_lines(place))
      SAY(lines, "No lines for %s%s%s%s: %s", file_name(place->module),
          place->build_id ? " (build ID " : "", place->build_id ? place->build_id : "",
          place->build_id ? ")" : "", word_lack(memory, place));
  }
  return lines;
}

const char *word_summary(arena *memory, const report *all) {
  int64_t failing = 0, suppressed = 0, known = 0, stopped = 0;
  LIST_EACH(found, all->findings)
    (*(finding_fails(found)             ? &failing
       : found->kind == KIND_TERMINATED ? &stopped
       : found->suppressed              ? &suppressed
                                        : &known))++;
  const char *noun = known || all->gone.count ? "new finding" : "finding";
  const char *text =
      failing ? word_count(memory, failing, noun) : arena_printf(memory, "no %ss", noun);
  if (all->run_count > 1)
    text = append(memory, text, " in ", word_count(memory, all->run_count, "run"));
  const struct {
    int64_t count;
    const char *what;
  } others[] = {{suppressed, "suppressed"},         {known, "in the baseline"},
                {stopped, "told to stop"},          {(int64_t)all->gone.count, "gone"},
                {(int64_t)all->lost_count, "lost"}, {(int64_t)all->gap_count, "not watched"}};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (others[i].count)
      text = arena_printf(memory, "%s, %" PRId64 " %s", text, others[i].count, others[i].what);
  return all->warnings.count ? append(memory, text, ", ",
                                      word_count(memory, (int64_t)all->warnings.count, "warning"))
                             : text;
}

string_list word_remarks(arena *memory, const report *all) {
  string_list lines = {0};
  LIST_EACH(found, all->gone)
    SAY(lines, "gone since the baseline: %s", word_title(memory, found));
  LIST_EACH(rule, all->unused_suppressions)
    SAY(lines, "unused suppression: %s", *rule);
  LIST_EACH(warning, all->warnings)
    SAY(lines, "warning: %s", *warning);
  return lines;
}

bool variable_has_value(const variable *each) {
  return each->name && each->value && strcmp(each->value, OPTIMISED_OUT) != 0 &&
         strcmp(each->value, "...") != 0;
}

size_t frames_of_interest(const finding *found) {
  size_t count = found->frames.count;
  const frame *blamed = finding_blame(found);
  while (count > 0 && !blamed->runtime && &found->frames.items[count - 1] > blamed &&
         (found->frames.items[count - 1].runtime ||
          (found->frames.items[count - 1].system && !blamed->system)))
    count--;
  return count;
}

/* The nearest folder on an absolute path that has a .git, or "". */
static void find_repository(const char *path, char root[PATH_MAX]) {
  snprintf(root, PATH_MAX, "%s", path);
  for (char *end = strchr(root, '\0'); end; end = strrchr(root, '/')) {
    *end = '\0';
    char marker[PATH_MAX + sizeof "/.git"];
    snprintf(marker, sizeof marker, "%s/.git", root);
    if (access(marker, F_OK) == 0)
      return;
  }
}

const char *path_in_repository(const report *all, const char *file) {
  static char here[PATH_MAX], ours[PATH_MAX], theirs[PATH_MAX];
  if (!file || *file != '/')
    return file;
  if (!*here && getcwd(here, sizeof here))
    find_repository(here, ours);
  if (!all->root && !*ours && path_from(theirs, file) == file)
    find_repository(file, theirs);
  return path_from(all->root ? all->root : *ours ? ours : *theirs ? theirs : here, file);
}

static const char *describe_reason(const passed_count *first, size_t count, arena *memory) {
  enum { MOST_MODULES_SHOWN = 4 };
  int64_t total = 0;
  bool is_partial = false;
  const char *places = file_name(first->module);
  for (size_t i = 0; i < count; i++) {
    total = add_counts(total, first[i].count);
    is_partial |= first[i].is_partial;
    if (count > 1 && i < MOST_MODULES_SHOWN)
      places = arena_printf(memory, "%s%s%s %" PRId64, i ? places : "", i ? ", " : "",
                            file_name(first[i].module), first[i].count);
  }
  if (count > MOST_MODULES_SHOWN)
    places = arena_printf(memory, "%s, and %zu more", places, count - MOST_MODULES_SHOWN);
  size_t row = 0;
  while (row < PASSED_REASONS && strcmp(passed_kinds[row].name, first->reason) != 0)
    row++;
  const bool is_known = row < PASSED_REASONS;
  return arena_printf(memory, "passed over %s%s %s (%s)", is_partial ? "at least " : "",
                      word_count(memory, total, is_known ? passed_kinds[row].unit : "event"),
                      is_known ? passed_kinds[row].phrase : "of another kind", places);
}

void word_passed(passed_list list, string_list *lines, arena *memory) {
  for (size_t start = 0, end = 0; start < list.count; start = end) {
    while (end < list.count && !strcmp(list.items[end].reason, list.items[start].reason))
      end++;
    *LIST_ADD(memory, *lines) = describe_reason(&list.items[start], end - start, memory);
  }
}
