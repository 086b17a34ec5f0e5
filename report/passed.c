#include "report/passed.h"

#include "common/passed.h"
#include "common/text.h"
#include "report/formats/wording.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_MODULES_SHOWN = 4 };

static const struct {
  const char *name, *unit, *phrase;
} reasons[PASSED_REASONS] = {
    [PASSED_INTERPRETER] = {"interpreter", "exception", "in an interpreter's own code"},
    [PASSED_GENERATED] = {"generated", "exception", "in code compiled at run time"},
    [PASSED_DELIBERATE] = {"deliberate", "exception", "that a library raised on purpose"},
    [PASSED_INNER] = {"inner", "exception", "in the inner steps of math functions"},
    [PASSED_HELD] = {"held", "exception", "raised while the program held its traps off"},
    [PASSED_UNFINISHED] = {"unfinished", "fault",
                           "from which the program's own handler did not come back"},
    [PASSED_TOOL] = {"tool", "run", "of a shell or tool, unwatched"},
};

static bool comes_before(const passed_count *a, const passed_count *b) {
  int order = strcmp(a->reason, b->reason);
  return order                  ? order < 0
         : a->count != b->count ? a->count > b->count
                                : strcmp(a->module, b->module) < 0;
}

void passed_merge(passed_list *list, passed_count added, arena *memory) {
  if (!added.reason || !added.module || added.count <= 0)
    return;
  size_t at = 0;
  while (at < list->count && (strcmp(list->items[at].reason, added.reason) != 0 ||
                              strcmp(list->items[at].module, added.module) != 0))
    at++;
  if (at == list->count)
    *LIST_ADD(memory, *list) = (passed_count){0};
  added.count = add_counts(added.count, list->items[at].count);
  added.is_partial |= list->items[at].is_partial;
  for (; at > 0 && comes_before(&added, &list->items[at - 1]); at--)
    list->items[at] = list->items[at - 1];
  list->items[at] = added;
}

const char *passed_merge_file(passed_list *list, const void *bytes, size_t size, arena *memory) {
  const size_t start = offsetof(struct passed_file, path);
  const struct passed_file *file = bytes;
  if (size <= start || memcmp(file->magic, PASSED_MAGIC, sizeof file->magic) != 0)
    return "a count of what was passed over is missing from it";
  passed_merge(list,
               (passed_count){file->reason < PASSED_REASONS ? reasons[file->reason].name : "other",
                              arena_strndup(memory, file->path, size - start),
                              (int64_t)(file->count & INT64_MAX), file->is_partial},
               memory);
  return NULL;
}

static const char *describe_reason(const passed_count *first, size_t count, arena *memory) {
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
  while (row < PASSED_REASONS && strcmp(reasons[row].name, first->reason) != 0)
    row++;
  const bool is_known = row < PASSED_REASONS;
  return arena_printf(memory, "passed over %s%s %s (%s)", is_partial ? "at least " : "",
                      word_count(memory, total, is_known ? reasons[row].unit : "event"),
                      is_known ? reasons[row].phrase : "of another kind", places);
}

void passed_describe(passed_list list, string_list *lines, arena *memory) {
  for (size_t start = 0, end = 0; start < list.count; start = end) {
    while (end < list.count && !strcmp(list.items[end].reason, list.items[start].reason))
      end++;
    *LIST_ADD(memory, *lines) = describe_reason(&list.items[start], end - start, memory);
  }
}
