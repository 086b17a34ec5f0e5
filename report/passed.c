#include "report/passed.h"

#include <string.h>

const passed_kind passed_kinds[PASSED_REASONS] = {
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
  passed_merge(
      list,
      (passed_count){file->reason < PASSED_REASONS ? passed_kinds[file->reason].name : "other",
                     arena_strndup(memory, file->path, size - start),
                     (int64_t)(file->count & INT64_MAX), file->is_partial},
      memory);
  return NULL;
}
