#include "report/explain/setter.h"

#include "common/libraries.h"
#include "common/text.h"
#include "symbolize/x86_64/calls.h"

#include <inttypes.h>
#include <string.h>

/* A constructor that ends with the call leaves only the loader on the stack. */
static const char *name_importers(const struct fpe_record *record, arena *memory) {
  const char *names = NULL;
  for (const struct fpe_raw_module *raw = NULL; (raw = fpe_record_next_module(record, raw));) {
    const char *why_not;
    module *code = path_is_runtime(raw->path) ? NULL : module_open(raw->path, &why_not);
    if (code && module_imports(code, "feenableexcept"))
      names =
          arena_printf(memory, "%s%s%s", names ?: "", names ? " or " : "", file_name(raw->path));
    module_close(code);
  }
  return names ? arena_printf(memory, ", with feenableexcept in %s", names) : "";
}

static bool is_fortran_start_up(const frame *place) {
  const char *why_not;
  module *code = module_open(place->module, &why_not);
  callee target = {0};
  const bool is_flag = code && call_find_before(code, place->offset, &target) && target.import &&
                       !strcmp(target.import, "_gfortran_set_fpe");
  module_close(code);
  return is_flag;
}

static const char *describe_setter(const struct fpe_record *record, symbolizer *modules,
                                   arena *memory) {
  frame_list frames = {0};
  struct fpe_record call = *record;
  call.frames = &(struct fpe_raw_frame){.pc = record->trap_setter};
  call.frame_count = 1;
  symbolizer_describe(modules, &call, NULL, memory, &frames);
  const frame *place = finding_blame(&(finding){.frames = frames});
  if (!place->module || place->runtime)
    return name_importers(record, memory);
  if (is_fortran_start_up(place))
    return ": it was built with -ffpe-trap";
  const char *where = place->function ? arena_printf(memory, ", in %s", place->function) : "";
  if (!place->file)
    return arena_printf(memory, "%s, at %s+0x%" PRIx64, where, file_name(place->module),
                        place->offset);
  where = arena_printf(memory, "%s at %s:%" PRId64, where, file_name(place->file), place->line);
  return strcmp(place->module, record->executable) != 0
             ? arena_printf(memory, "%s (%s)", where, file_name(place->module))
             : where;
}

void setter_note(const struct fpe_record *record, symbolizer *modules, finding *found,
                 arena *memory) {
  if (record->trap_setter)
    finding_note(found, memory, NOTE_OTHER,
                 arena_printf(memory, "The program itself switched this trap on%s.",
                              describe_setter(record, modules, memory)));
}
