/* Code that a process compiled as it ran. Such compilers describe it to debuggers, as objects in a
 * list (gdb's JIT interface), or to profilers, in /tmp/perf-PID.map. */
#ifndef SYMBOLIZE_GENERATED_H
#define SYMBOLIZE_GENERATED_H

#include "common/record.h"
#include "symbolize/activation.h"

/* Where a process has such lists. It starts as zeros, and is filled in on first use. */
typedef struct generated_lists {
  bool were_sought;
  LIST(uint64_t) addresses;
} generated_lists;

/* Appends the frames of a call whose address is in no module. False if nothing describes it. */
bool generated_describe(const struct fpe_record *record, generated_lists *lists,
                        const activation *call, arena *memory, frame_list *frames);

#endif
