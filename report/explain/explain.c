#include "report/explain/explain.h"

#include "report/explain/call.h"
#include "report/explain/cell.h"
#include "report/explain/event.h"
#include "report/explain/fortran_runtime.h"
#include "report/explain/instruction.h"
#include "report/explain/invocation.h"
#include "report/explain/live.h"
#include "report/explain/origins/trace.h"
#include "report/explain/overflow.h"
#include "report/explain/script.h"
#include "report/explain/setter.h"
#include "report/explain/unset/unset.h"
#include "symbolize/ownership.h"

#include <string.h>

finding explain_site(const struct fpe_record *record, int channel, symbolizer *modules,
                     arena *memory) {
  finding found = {.count = (int64_t)(record->header->count & INT64_MAX),
                   .process = process_describe(record, memory)};
  event_explain(record, channel, &found, memory);
  const machine *stopped =
      channel >= 0
          ? live_attach(record, channel, trace_wants_variables(record, &found, memory), memory)
          : NULL;
  ownership_set_folders(process_options(record, memory)->library);
  symbolizer_describe(modules, record, stopped, memory, &found.frames);
  script_insert_frames(record, &found.frames, memory);
  finding_complete(&found, memory);
  cell_add_statics(&found, memory);
  fortran_explain(record, stopped, &found, memory);
  if (found.kind == KIND_STACK_OVERFLOW)
    overflow_explain(record, channel >= 0, &found, memory);
  if (stopped)
    call_explain(record, stopped, &found, memory);
  const frame *blamed = finding_blame(&found);
  if (!blamed->function && blamed->module && !strcmp(blamed->module, GENERATED_MODULE))
    finding_note(&found, memory, NOTE_OTHER,
                 "This code was compiled at run time, and its compiler gave it no name. ROOT does "
                 "with CLING_DEBUG=1 CLING_JITLINK=0.");
  setter_note(record, modules, &found, memory);
  unset_note_values(record, &found, memory);
  trace_origin(record, &found, memory);
  return found;
}

void explain_cause(const struct fpe_record *record, const consultation *live, finding *found,
                   arena *memory) {
  instruction_judge(record, live, found, memory);
  fortran_explain_discarded(found, memory);
  found->reproduce = process_reproduce(record, found, memory);
}
