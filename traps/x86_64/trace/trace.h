// Traces a number in a stopped call back to the memory that it was read from.
#ifndef TRAPS_X86_64_TRACE_TRACE_H
#define TRAPS_X86_64_TRACE_TRACE_H

#include "common/number.h"
#include "symbolize/values/element.h"
#include "traps/x86_64/machine.h"
#include "traps/x86_64/trace/moves.h"

struct activation;
struct fpe_trace; // lives in the arena

// Reads what led up to the instruction that faulted in `stopped`, which must outlive the trace. For
// a caller that is NULL, and the instruction is its call. Gives NULL if nothing can be told.
struct fpe_trace *fpe_trace_open(const struct activation *call, const struct fpe_machine *stopped,
                                 arena *memory);

// The last load first, then the one that its memory was copied from, and so on.
typedef LIST(access_path) fpe_load_list;

// The loads behind an input of that instruction, of memory that still holds its `value`. Memory
// that is merely equal to it is never given.
fpe_load_list fpe_trace_loads(const struct fpe_trace *trace, struct fpe_spot spot,
                              const struct fpe_number *value);

// Where a call has its floating-point argument of this index, among those of its kind.
struct fpe_spot fpe_spot_of_argument(int index, size_t size);

// DWARF's number of the register that a number fills from its start, or -1.
int fpe_spot_register(struct fpe_spot spot);

#endif
