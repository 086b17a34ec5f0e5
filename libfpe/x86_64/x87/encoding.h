// The little that the handler must know of how x87 instructions are encoded. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_ENCODING_H
#define LIBFPE_X86_64_X87_ENCODING_H

#include <stdbool.h>
#include <stdint.h>

// Whether the instruction at `pc` loads the control word: fldcw, fldenv or frstor.
bool x87_loads_control(uint64_t pc);

// Whether an x87 instruction starts at `start` and ends at `end`.
bool x87_spans(uint64_t start, uint64_t end);

// Whether `pc` is an fwait directly after a load of the control word. That is how software raises
// an exception.
bool x87_waits_after_load(uint64_t pc);

#endif
