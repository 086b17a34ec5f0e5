// Watching the x87, which computes in `long double` and through which software floats raise their
// exceptions. Async-signal-safe.
//
// Its traps cannot simply be switched on. An instruction with an unmasked exception does nothing,
// not even its store, and the trap comes with the next "waiting" x87 instruction: late, or never.
// So a process goes through these modes, and has exact results in each:
//
// - Stepping. Exceptions are masked. An unmasked inexact flag, the tripwire, is left pending, so
//   each x87 instruction traps before it runs. It is run as a single step, and its flags are read.
//   Code without x87 instructions pays nothing.
// - Unmasked, once the steps have cost as much as a survey of the code does. Each instruction whose
//   trap could come too late is patched to wait for it, and the rest run at full speed.
// - Masked, where that cannot be done. The sticky flags are checked before anything can lose them.
//   The same checks cover a thread whose code has cleared the tripwire.
//
// A watched flag that is accounted for moves to MXCSR, where the program's tests look too.
#ifndef LIBFPE_X86_64_X87_X87_H
#define LIBFPE_X86_64_X87_X87_H

#include "libfpe/fault/fault.h"
#include "libfpe/modules.h"

#include <stddef.h>

// The registers that an x87 instruction can change.
struct x87_moment {
  uint8_t unit[offsetof(struct _libc_fpstate, _xmm)];
  uint64_t pc;
  greg_t flags;
};

enum x87_cause {
  X87_CAUSE_STEP, // the instruction has run, and is shown to the reporter as if it had not
  X87_CAUSE_TRAP, // it was left undone
  X87_CAUSE_LOAD, // software has set the flag and waited
  X87_CAUSE_FLAG, // the flag was found set, at some later time
};

// A thread's, as part of its resume_state. All zeros at first.
struct x87_state {
  unsigned unwatched;
  bool is_stepping;
  bool steps_on;                  // though the process has stopped
  unsigned late_steps;            // those that it took then
  unsigned step_masks;            // the program's own traps, masked during the step
  struct x87_moment other_moment; // before the step; or after it, while its fault is open
  enum x87_cause cause;           // of the open fault
  void *request;                  // the check that is to be answered, or NULL
};

// For the running thread.

// Watches exactly `exceptions` from here on. The flags that are set already are not reported.
void x87_watch(unsigned exceptions);

// Reports the watched exceptions whose flags are set and not yet accounted for.
void x87_check(void);

// The same for the code that a signal has interrupted, once the handler has returned and before
// any other signal acts. It may leave every signal blocked until then.
void x87_check_on_return(const ucontext_t *context);

// The same for every thread whose exceptions may be in its flags alone, before the process ends.
// A process that ends without it leaves a gap. The second is for a signal's handler.
void x87_check_all_threads(void);
void x87_check_other_threads(void);

// In the child of a fork, and after an exec that has failed: that last check is due again.
void x87_process_goes_on(void);

// Checks, and then leaves the registers as the program believes them to be; and undoes that.
void x87_hide(void);
void x87_unhide(void);

// Within thread_call(), before the module's code has run. The mode may change, so the thread must
// have x87_hide() in force.
void x87_module_arrives(const struct dl_phdr_info *module);

// For the signal handler.

// Whether the signal is an x87 trap, the end of a step, or a request to check the flags.
bool x87_claims(const siginfo_t *info, const ucontext_t *context);

// Gives the exceptions to report for such a signal, and makes `fault` describe them as a SIGFPE.
// If there are none, the signal has been dealt with. The program's handler takes `handled`.
unsigned x87_fault_open(struct fault *fault, unsigned handled);

// After reporting, unless the program handles it: completes the instruction with its default
// result, and goes on watching. `was_tolerated` if it was taken for an interpreter's own. A NaN
// that it makes gets `tag`, unless that is 0.
void x87_fault_close(struct fault *fault, bool was_tolerated, uint64_t tag);

#endif
