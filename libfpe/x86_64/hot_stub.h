// The stub of a hot instruction. It runs the instruction with exceptions masked, and has
// hot_decide() look at what it raised. Then it either counts the hit and goes on, or undoes the
// instruction and runs it again to trap. Async-signal-safe.
#ifndef LIBFPE_X86_64_HOT_STUB_H
#define LIBFPE_X86_64_HOT_STUB_H

#include "common/search.h"
#include "common/x86_64/maker.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

// Filled in by hot_stub_install() before any thread can enter the stub, and constant after that.
struct hot_stub {
  struct located_instruction instruction;
  struct fpe_outcome outcome;
  struct fpe_register_name inputs[FPE_GUARD_INPUTS]; // those that it saves for a guard
  struct fpe_maker maker;                            // all zeros unless its NaNs are tagged
  const uint8_t *code;
  size_t copy_offset, undo_offset, retire_offset, leave_offset, size;
  const struct hot_stub *older;
};

// The caller sets the first four members. `stub` must last for good. As patch_install().
bool hot_stub_install(struct hot_stub *stub);

enum hot_way {
  HOT_GO_ON,  // after adding 1 to each of the counters
  HOT_TRAP,   // and count nothing
  HOT_RETIRE, // go on, and have hot_stub_claim_signal() remove the patch
};

enum { HOT_MAX_COUNTERS = 6 };

// One execution.
struct hot_run {
  const struct hot_stub *stub;
  uint64_t sp;
  unsigned trapping, raised;                // sets of exceptions
  uint64_t *counters[HOT_MAX_COUNTERS + 1]; // up to the first NULL; hot_decide() sets them
  uint64_t fp;
  uint64_t tag; // for the NaNs that it has made, or 0; hot_decide() sets it
};

// Defined by the stub's user. It runs in the program's context, so it and all that it calls may use
// only general registers. It is started afresh if a signal interrupts it.
enum hot_way hot_decide(struct hot_run *run);

// Within hot_decide(): whether `guard` covers each lane that may have faulted.
bool hot_guard_holds(const struct fpe_guard *guard);

// Offered each signal, and returns whether it was the stub's own. If the instruction has faulted
// in the stub, makes `context` as if it had in its place, and returns false.
bool hot_stub_claim_signal(const siginfo_t *info, ucontext_t *context);

// Calls `handle` for a signal that may have interrupted a stub. Meanwhile `context` shows the
// program's own place and registers, so that it can be unwound, and stubs can run anew.
void hot_stub_interrupt(void (*handle)(int, siginfo_t *, void *), siginfo_t *info,
                        ucontext_t *context);

// Whether this thread is in a stub that has yet to put its masks back.
bool hot_stub_is_masking(void);

// Whether `address` is in this thread's scratch space, which holds copies of the program's values.
bool hot_stub_keeps(uint64_t address);

#endif
