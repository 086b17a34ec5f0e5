#include "libfpe/x86_64/x87/tripwire.h"

#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"
#include "libfpe/x86_64/x87/x87.h"

#include <fenv.h>
#include <xmmintrin.h>

// Stands for the address of the last x87 instruction, and so tells the tripwire from a true inexact
// result. Saved environments keep it, and no code lies so low.
enum { TRIPWIRE_MARK = 0xfe };

// After a denormal operand or an underflow, the default result cannot always be reconstructed.
enum { UNMASKABLE = TRAP_INVALID | TRAP_DIVIDE_BY_ZERO | TRAP_OVERFLOW };

_Atomic enum x87_mode x87_mode;

unsigned x87_watched(void) {
  return thread.is_resting ? 0 : traps_simd(process.watched) & ~resume_state.x87.unwatched;
}

bool tripwire_is_untouched(const struct _libc_fpstate *state) {
  return state->rip == TRIPWIRE_MARK;
}

// Whoever asks for inexact traps asks both units.
static bool inexact_is_programs(const struct _libc_fpstate *state) {
  return !(state->mxcsr >> MXCSR_MASK_SHIFT & TRAP_INEXACT);
}

static void summary_update(struct _libc_fpstate *state) {
  state->swd = x87_pending(state) ? state->swd | X87_PENDING : state->swd & ~X87_PENDING;
}

void tripwire_remove(struct _libc_fpstate *state) {
  if (tripwire_is_untouched(state)) {
    state->swd &= ~TRAP_INEXACT;
    state->rip = 0;
  }
  if (!inexact_is_programs(state))
    state->cwd |= TRAP_INEXACT;
  summary_update(state);
}

void x87_flags_settle(struct _libc_fpstate *state, unsigned flags) {
  flags &= state->swd;
  state->mxcsr |= flags;
  state->swd &= ~flags;
  summary_update(state);
  if (flags & TRAP_UNDERFLOW)
    resume_note_flags(state->mxcsr);
}

static void disarm(struct _libc_fpstate *state) {
  if (x87_mode != X87_STEPPING)
    state->cwd |= UNMASKABLE & traps_simd(process.watched) & ~resume_state.x87.unwatched &
                  ~traps_x87(thread.own);
  tripwire_remove(state);
}

void x87_arm(struct _libc_fpstate *state) {
  disarm(state);
  unsigned watched = x87_watched();
  if (!watched || x87_pending(state))
    return;
  x87_flags_settle(state, watched);
  if (x87_mode == X87_UNMASKED) {
    state->cwd &= ~(watched & UNMASKABLE);
  } else if (x87_mode == X87_STEPPING && !inexact_is_programs(state)) {
    x87_flags_settle(state, TRAP_ALL);
    state->cwd &= ~TRAP_INEXACT;
    state->swd |= TRAP_INEXACT | X87_PENDING;
    state->rip = TRIPWIRE_MARK;
  }
}

// None of these instructions waits while an exception is pending: fnstenv masks them all.
static void live_change(void (*change)(struct _libc_fpstate *)) {
  fenv_t live;
  __asm__ volatile("fnstenv %0" : "=m"(live));
  struct _libc_fpstate state;
  unsigned mxcsr = state.mxcsr = _mm_getcsr();
  state.cwd = live.__control_word;
  state.swd = live.__status_word;
  state.rip = live.__eip;
  change(&state);
  live.__control_word = state.cwd;
  live.__status_word = state.swd;
  live.__eip = (uint32_t)state.rip;
  __asm__ volatile("fldenv %0" : : "m"(live));
  if (state.mxcsr != mxcsr)
    _mm_setcsr(state.mxcsr);
}

static void live_disarm(void) {
  if (process.watched && (traps_x87(traps_enabled()) || traps_x87(traps_raised()) & TRAP_INEXACT))
    live_change(disarm);
}

void x87_hide(void) {
  x87_check();
  live_disarm();
}

void x87_unhide(void) {
  if (x87_watched())
    live_change(x87_arm);
}

void x87_watch(unsigned exceptions) {
  live_disarm();
  resume_state.x87.unwatched = TRAP_ALL & ~exceptions;
  x87_unhide();
}
