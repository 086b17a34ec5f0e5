#include "report/report.h"

#include "common/libraries.h"
#include "report/escape.h"
#include "report/story.h"
#include "symbolize/names.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

report *report_create(void) {
  arena *memory = arena_create();
  report *all = ARENA_NEW(memory, report, 1);
  *all = (report){.memory = memory, .seen = json_object(), .scratch = arena_create()};
  return all;
}

void report_destroy(report *all) {
  json_decref(all->seen);
  arena_destroy(all->scratch);
  arena_destroy(all->memory);
}

bool report_is_first(report *all, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *key = arena_vprintf(all->scratch, format, arguments);
  va_end(arguments);
  bool is_new = !json_object_get(all->seen, key);
  if (is_new)
    json_object_set_new_nocheck(all->seen, key, json_true());
  return is_new;
}

void report_warn(report *all, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *sentence = arena_vprintf(all->memory, format, arguments);
  va_end(arguments);
  if (report_is_first(all, "warning %s", sentence))
    *LIST_ADD(all->memory, all->warnings) = sentence;
}

static const char *or_empty(const char *text) {
  return text ? text : "";
}

/* The runtimes' frames are left out: they differ between hosts. So is whatever started an OpenMP
 * region, which only one of its threads has on its stack. */
static void write_stack_key(const finding *found, FILE *out) {
  const frame *blamed = finding_blame(found);
  const bool is_stopped = finding_is_stopped_thread(found); /* anywhere in its line, by chance */
  LIST_EACH(place, found->frames) {
    if (place > blamed && path_is_openmp(place->module))
      break;
    if (place != blamed && (place < blamed || place->runtime))
      continue;
    if (place->line)
      fprintf(out, "\n%s %s:%" PRId64 ":%" PRId64, or_empty(place->function), or_empty(place->file),
              place->line, is_stopped ? 0 : place->column);
    else if (place->module)
      fprintf(out, "\n%s+%" PRIx64, place->build_id ? place->build_id : place->module,
              place->offset);
  }
}

/* What is printed is told apart by its origin too. */
static const char *site_key(const finding *found, arena *memory) {
  text_buffer key;
  FILE *out = text_buffer_open(&key);
  fprintf(out, "site %s\n%s\n%s", finding_site_kind(found), or_empty(found->called),
          or_empty(found->suppressed_by));
  write_stack_key(found, out);
  if (found->kind == KIND_PRINTED) {
    const finding_origin *origin = &found->origin;
    fprintf(out, "\nfrom %d %d\n%s\n%s\n%s", found->is_on_nan, origin->source,
            or_empty(origin->called), or_empty(origin->input), or_empty(origin->variable));
    write_stack_key(&(finding){.frames = origin->frames}, out);
  }
  return text_buffer_close(&key, memory);
}

static bool is_better_example(const finding *a, const finding *b) {
  return a->frames.count != b->frames.count ? a->frames.count > b->frames.count
                                            : a->process.time_us < b->process.time_us;
}

static void add_names(report *all, size_t index, const char *what, string_list *list,
                      string_list names, const char *own) {
  if (names.count == 0 && own)
    names = (string_list){&own, 1};
  LIST_EACH(name, names)
    if (report_is_first(all, "%s %zu %s", what, index, *name))
      *LIST_ADD(all->memory, *list) = *name;
}

finding *report_add(report *all, const finding *found) {
  arena_clear(all->scratch);
  const char *key = site_key(found, all->scratch);
  const json_t *known = json_object_get(all->seen, key);
  size_t index = known ? (size_t)json_integer_value(known) : all->findings.count;
  finding before = {.suppressed = true};
  if (known) {
    before = all->findings.items[index];
  } else {
    json_object_set_new_nocheck(all->seen, key, json_integer((json_int_t)index));
    (void)LIST_ADD(all->memory, all->findings);
  }

  finding *merged = &all->findings.items[index];
  int graver = finding_gravity(found) - finding_gravity(&before);
  if (!known || graver > 0 || (graver == 0 && is_better_example(found, &before)))
    *merged = *found;
  merged->was_shown = graver > 0 || !known ? found->was_shown
                                           : before.was_shown || (graver == 0 && found->was_shown);
  merged->count = add_counts(before.count, found->count > 0 ? found->count : 1);
  merged->has_other_stacks = before.has_other_stacks || found->has_other_stacks;
  merged->suppressed = before.suppressed && found->suppressed;
  merged->run_count = add_counts(before.run_count, found->run_count);
  merged->process_count = add_counts(before.process_count, found->process_count);
  const finding_process *process = &found->process;
  if (!found->process_count && process->pid)
    merged->process_count += report_is_first(all, "process %zu %" PRId64 " %" PRId64 " %s", index,
                                             all->run_count, process->pid, or_empty(process->host));
  merged->hosts = before.hosts;
  merged->ranks = before.ranks;
  merged->made = before.made;
  add_names(all, index, "made", &merged->made, found->made, NULL);
  add_names(all, index, "host", &merged->hosts, found->hosts, process->host);
  add_names(all, index, "rank", &merged->ranks, found->ranks, process->rank);
  if (all->is_in_run)
    merged->run_count += report_is_first(all, "run %zu %" PRId64, index, all->run_count);
  return merged;
}

void report_revoke_excuses(report *all) {
  LIST_EACH(found, all->findings) {
    if (!found->suppressed || found->verdict != VERDICT_DISCARDED)
      continue;
    finding bare = *found;
    bare.suppressed_by = NULL;
    bare.run_count = 0;
    bare.process_count -= bare.process_count == 1; /* it may be the same process */
    const json_t *twin = json_object_get(all->seen, site_key(&bare, all->scratch));
    if (twin &&
        finding_gravity(&all->findings.items[json_integer_value(twin)]) > finding_gravity(found)) {
      report_add(all, &bare);
      found->count = 0;
    }
  }
  size_t kept = 0;
  LIST_EACH(found, all->findings)
    if (found->count)
      all->findings.items[kept++] = *found;
  all->findings.count = kept;
}

static int compare_names(const void *left, const void *right) {
  return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void sort_names(string_list names) {
  if (names.count > 1)
    qsort(names.items, names.count, sizeof *names.items, compare_names);
}

static int compare_times(int64_t a, int64_t b) {
  return (a > b) - (a < b);
}

static int compare_findings(const void *left, const void *right) {
  const finding *a = left, *b = right;
  const story_rank *first = &a->story.rank, *second = &b->story.rank;
  int order = finding_fails(b) - finding_fails(a);
  order = order ? order : a->suppressed - b->suppressed;
  order = order ? order : (int)second->reach - (int)first->reach;
  order = order ? order : second->gravity - first->gravity;
  order = order ? order : compare_times(first->time_us, second->time_us);
  order = order ? order : strcmp(first->fingerprint, second->fingerprint);
  order = order ? order : a->story.depth - b->story.depth;
  order = order ? order : compare_times(a->process.time_us, b->process.time_us);
  return order ? order : strcmp(a->fingerprint, b->fingerprint);
}

void report_sort(report *all) {
  stories_tell(all);
  all->has_stories = true;
  if (all->findings.count > 1)
    qsort(all->findings.items, all->findings.count, sizeof(finding), compare_findings);
  LIST_EACH(found, all->findings) {
    sort_names(found->hosts);
    sort_names(found->ranks);
  }
  sort_names(all->warnings);
}

size_t report_count_failures(const report *all) {
  size_t count = all->lost_count;
  LIST_EACH(found, all->findings)
    count += finding_fails(found);
  return count;
}
