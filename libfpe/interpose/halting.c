// Fortran's IEEE modules, as libgfortran has them. It writes the registers itself.
#include "libfpe/fault/unwind.h"
#include "libfpe/interpose/holds.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"

#include <unwind.h>

// Its flags have the values of enum trap.
typedef int ieee_flag, logical;

enum { NOT_TO_BE_SET_BACK = 1 << 30 };

// The usual way to hold a trap off is to get its mode, set it to false, and later set it back. We
// hide our traps, so that last call sets false too. It is told from the first by the missing get.
static _Thread_local struct {
  unsigned asked;     // since they were last set
  unsigned depths[8]; // of the holds, by the flag's bit
} halting;

static trap_set halting_asked(trap_set watching, ieee_flag flag) {
  halting.asked |= flag;
  return watching;
}

static trap_set halting_set(trap_set watching, ieee_flag flag, logical halts) {
  if (!(flag & TRAP_ALL))
    return watching;
  unsigned *depth = &halting.depths[__builtin_ctz(flag)];
  const bool was_asked = halting.asked & flag;
  if (halts)
    *depth = 0;
  else if (watching & flag)
    *depth = was_asked ? 1 : NOT_TO_BE_SET_BACK;
  else if (*depth)
    *depth += was_asked ? 1 : -1;
  else
    *depth = NOT_TO_BE_SET_BACK;
  halting.asked &= ~flag;
  return *depth ? watching & ~flag : watching | (process.watched & flag);
}

static uint64_t fortran_main; // the function that gfortran writes to call the main program

static trap_set main_note(trap_set watching, const void *caller) {
  fortran_main = stack_function_at((uintptr_t)caller);
  return watching;
}

struct climb {
  uint64_t caller, above;
  bool is_past;
};

static _Unwind_Reason_Code climb_step(struct _Unwind_Context *context, void *argument) {
  struct climb *climb = argument;
  climb->above = _Unwind_GetIP(context);
  if (climb->is_past)
    return _URC_END_OF_STACK;
  climb->is_past = climb->above == climb->caller;
  return _URC_NO_REASON;
}

// The end of a procedure puts the modes back. That of the main program is no sign that what was
// raised in all of it was meant.
static trap_set procedure_leave(trap_set watching, const void *saved, const void *caller) {
  struct climb climb = {.caller = (uintptr_t)caller};
  if (fortran_main && holds_hide_something())
    _Unwind_Backtrace(climb_step, &climb);
  bool is_main = climb.is_past && stack_function_at(climb.above - 1) == fortran_main;
  return is_main ? watching : watch_mark_read(saved);
}

// These return nothing, which a caller cannot tell.
// NOLINTBEGIN(readability-redundant-declaration)
// clang-format off
WATCH_AROUND(_gfortran_set_args, (int count, char **words), (count, words), main_note(watching, caller))
WATCH_AROUND(_gfortran_set_fpe, (int which), (which), process.watched)
WATCH_AROUND(_gfortran_ieee_procedure_entry, (void *saved), (saved), watch_mark(saved, watching, watching))
WATCH_AROUND(_gfortran_ieee_procedure_exit, (void *saved), (saved), procedure_leave(watching, saved, caller))
WATCH_AROUND(__ieee_exceptions_MOD_ieee_get_status, (void *saved), (saved), watch_mark(saved, watching, watching))
WATCH_AROUND(__ieee_exceptions_MOD_ieee_set_status, (void *saved), (saved), watch_mark_read(saved))
WATCH_AROUND(__ieee_exceptions_MOD_ieee_get_modes, (void *saved), (saved), watch_mark(saved, watching, watching))
WATCH_AROUND(__ieee_exceptions_MOD_ieee_set_modes, (void *saved), (saved), watch_mark_read(saved))
WATCH_AROUND(__ieee_exceptions_MOD_ieee_set_flag, (ieee_flag *flag, logical *value), (flag, value), watching)
WATCH_AROUND(__ieee_exceptions_MOD_ieee_get_halting_mode, (ieee_flag *flag, logical *halts), (flag, halts), halting_asked(watching, *flag))
WATCH_AROUND(__ieee_exceptions_MOD_ieee_set_halting_mode, (ieee_flag *flag, logical *halts), (flag, halts), watch_open(halting_set(watching, *flag, *halts), caller))
// clang-format on
// NOLINTEND(readability-redundant-declaration)
