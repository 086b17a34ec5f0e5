#include "report/explain/script.h"

#include "common/path.h"
#include "common/text.h"
#include "symbolize/ownership.h"

#include <stdlib.h>
#include <string.h>

static bool parse_call(char *line, const struct fpe_record *record, frame *call, arena *memory) {
  static const char start[] = "  File \"", middle[] = "\", line ", end[] = " in ";
  char *number = strstr(line, middle), *name = number ? strstr(number, end) : NULL;
  if (!string_starts_with(line, start) || !name || number < line + strlen(start))
    return false;
  *number = '\0';
  const char *file = line + strlen(start);
  const bool has_file = *file != '<'; /* <string>, <frozen runpy> */
  *call = (frame){.function = name + strlen(end),
                  .file = has_file ? path_resolve(memory, record->directory, file) : file,
                  .line = strtol(number + strlen(middle), NULL, 10),
                  .module = arena_strdup(memory, record->executable),
                  .is_script = true};
  call->system = has_file ? source_is_library(call->file)
                          : string_starts_with(file, "<frozen") ||
                                string_starts_with(file, "<__array_function__"); /* numpy's */
  return true;
}

static bool is_interpreters(const struct fpe_record *record, const frame *place) {
  for (const struct fpe_raw_module *raw = NULL; (raw = fpe_record_next_module(record, raw));)
    if (place->module && !strcmp(raw->path, place->module))
      return raw->is_interpreters;
  return false;
}

void script_insert_frames(const struct fpe_record *record, frame_list *frames, arena *memory) {
  frame_list calls = {0}, all = {0};
  frame call;
  for (char *line, *rest = arena_strdup(memory, record->python_stack);
       (line = strsep(&rest, "\n"));)
    if (parse_call(line, record, &call, memory))
      *LIST_ADD(memory, calls) = call;
  if (!calls.count)
    return;
  size_t at = frames->count > 0; /* the faulting instruction stays first */
  while (at < frames->count && !is_interpreters(record, &frames->items[at]))
    at++;
  for (size_t i = 0; i < frames->count + calls.count; i++)
    *LIST_ADD(memory, all) = i < at                 ? frames->items[i]
                             : i < at + calls.count ? calls.items[i - at]
                                                    : frames->items[i - calls.count];
  *frames = all;
}
