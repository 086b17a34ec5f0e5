#include "libfpe/x86_64/x87/tripwire.h"

#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"
#include "libfpe/x86_64/x87/x87.h"

#include <fenv.h>
#include <xmmintrin.h>

// These stand for the address of the last x87 instruction, and say whether the inexact flag is only
// the tripwire's. Saved environments keep them, and no code lies so low.
enum { MARK_EXACT = 0xfe, MARK_INEXACT };

_Atomic enum x87_mode x87_mode;

unsigned x87_watched(void) {
  return traps_simd(process.watched) & ~resume_state.x87.unwatched;
}

bool tripwire_is_untouched(const struct _libc_fpstate *state) {
  return state->rip == MARK_EXACT || state->rip == MARK_INEXACT;
}

// Whoever asks for inexact traps asks both units.
static bool inexact_is_programs(const struct _libc_fpstate *state) {
  return !(state->mxcsr >> MXCSR_MASK_SHIFT & TRAP_INEXACT);
}

bool tripwire_is_in(const struct _libc_fpstate *state, uint16_t control) {
  return !(control & TRAP_INEXACT) && !inexact_is_programs(state);
}

uint16_t x87_control_for_mode(uint16_t control) {
  return x87_mode == X87_UNMASKED ? control & ~(x87_watched() & X87_UNMASKABLE) : control;
}

static void summary_update(struct _libc_fpstate *state) {
  state->swd = x87_pending(state) ? state->swd | X87_PENDING : state->swd & ~X87_PENDING;
}

void tripwire_remove(struct _libc_fpstate *state) {
  if (state->rip == MARK_EXACT)
    state->swd &= ~TRAP_INEXACT;
  if (tripwire_is_untouched(state))
    state->rip = 0;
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
    state->cwd |= X87_UNMASKABLE & traps_simd(process.watched) & ~resume_state.x87.unwatched &
                  ~traps_x87(thread.own);
  tripwire_remove(state);
}

void x87_arm(struct _libc_fpstate *state) {
  disarm(state);
  unsigned watched = x87_watched();
  if (!watched || x87_pending(state))
    return;
  x87_flags_settle(state, watched);
  if (x87_mode != X87_STEPPING && !resume_state.x87.steps_on) {
    state->cwd = x87_control_for_mode(state->cwd);
  } else if (!inexact_is_programs(state)) {
    state->rip = state->swd & TRAP_INEXACT ? MARK_INEXACT : MARK_EXACT;
    state->cwd &= ~TRAP_INEXACT;
    state->swd |= TRAP_INEXACT | X87_PENDING;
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

// With no old flag left, a trap that the program switches on cannot arrive in a stub's wait.
static void disarm_and_settle(struct _libc_fpstate *state) {
  disarm(state);
  x87_flags_settle(state, TRAP_ALL & ~x87_pending(state));
}

static void live_disarm(void) {
  if (process.watched && traps_x87(traps_enabled() | traps_raised()))
    live_change(disarm_and_settle);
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
