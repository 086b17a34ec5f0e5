// The addresses that the instructions of a history used. A base or index register may have changed
// since, so they are worked out from the registers and memory as they are at the end.
#ifndef TRAPS_X86_64_TRACE_PAST_H
#define TRAPS_X86_64_TRACE_PAST_H

#include "symbolize/values/element.h"
#include "traps/x86_64/trace/history.h"

// Lives in the arena. A deed is named by its index in the history.
struct fpe_past;

// NULL if the registers contradict the history, as after a longjmp.
struct fpe_past *fpe_past_recover(const activation *call, fpe_history deeds, arena *memory);

// Fills in the accesses of `path`, for the byte `offset` into a deed's memory operand. False if its
// address is not known.
bool fpe_past_path(const struct fpe_past *past, int deed, uint64_t offset, access_path *path);

// The deed that last wrote all of these bytes before `deed`, and where they lie in its operand.
// -1 if that is not known.
int fpe_past_store(const struct fpe_past *past, int deed, uint64_t address, size_t size,
                   uint64_t *offset);

#endif
