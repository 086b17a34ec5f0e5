// The little that the handler must know of how x87 instructions are encoded. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_ENCODING_H
#define LIBFPE_X86_64_X87_ENCODING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

enum { X87_WAIT = 0x9b };

// Whether the instruction at `pc` loads the control word: fldcw, fldenv or frstor.
bool x87_loads_control(uint64_t pc);

// Whether an x87 instruction starts at `start` and ends at `end`.
bool x87_spans(uint64_t start, uint64_t end);

// If `pc` holds a conversion to an integer that an fldcw follows, the address of that; otherwise 0.
// Compilers put each such conversion between two, which are left unpatched for speed.
uint64_t x87_conversion_end(uint64_t pc);

// If `pc` is an fwait or such a conversion, what the instruction before it has loaded. Software
// raises an exception by loading an environment that has its flag, and waiting.
enum x87_load { X87_LOADED_NOTHING, X87_LOADED_CONTROL, X87_LOADED_ENVIRONMENT };
enum x87_load x87_load_before_wait(uint64_t pc);

// Where the fldcw at `pc` reads, if that is a register plus a constant, as for a local variable.
// NULL otherwise.
uint16_t *x87_control_source(const ucontext_t *context, uint64_t pc);

// Whether a comparison that traps sets its flags all the same. Resets the running thread's x87.
bool x87_comparisons_are_timely(void);

// The first place in `code` whose bytes could start an x87 instruction, or NULL.
const uint8_t *x87_guess(const uint8_t *code, size_t size);

#endif
