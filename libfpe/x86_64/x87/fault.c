// What the signal handler does for the x87: steps, traps and checks.
#include "libfpe/x86_64/x87/x87.h"

#include "libfpe/fault/store.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/patch/patch.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/resume.h"
#include "libfpe/x86_64/x87/check.h"
#include "libfpe/x86_64/x87/encoding.h"
#include "libfpe/x86_64/x87/redo.h"
#include "libfpe/x86_64/x87/tripwire.h"
#include "libfpe/x86_64/x87/unmask.h"

#include <stdatomic.h>
#include <string.h>

enum { LATE_STEPS = 256, MAX_LATE_STEPS = 8 * LATE_STEPS };

// Of the status word: whether the register stack was full or empty; and with that, which.
enum { STACK_FAULT = 0x40, STACK_FAULT_BITS = 0x240 };

static void gap_tell(const char *what) {
  static atomic_flag is_told = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&is_told))
    store_gap(process.executable, what);
}

bool x87_claims(const siginfo_t *info, const ucontext_t *context) {
  if (info->si_signo == SIGTRAP)
    return info->si_code == TRAP_TRACE && resume_state.x87.is_stepping;
  return check_is_request(info) ||
         (info->si_signo == SIGFPE && info->si_code > 0 && trap_is_x87(context));
}

static void moment_save(const ucontext_t *context, struct x87_moment *moment) {
  memcpy(moment->unit, context->uc_mcontext.fpregs, sizeof moment->unit);
  moment->pc = context_pc(context);
  moment->flags = context->uc_mcontext.gregs[REG_EFL];
}

static void moment_swap(ucontext_t *context, struct x87_moment *moment) {
  struct x87_moment other = *moment;
  moment_save(context, moment);
  memcpy(context->uc_mcontext.fpregs, other.unit, sizeof other.unit);
  context_set_pc(context, other.pc);
  context->uc_mcontext.gregs[REG_EFL] = other.flags;
}

// Compilers save the control word once, before a loop of conversions, and load it in each round.
// One that was saved with the tripwire would trap each time. So a thread that meets the tripwire
// after the process has stopped stepping takes a few more steps, to find such words and renew them.
static bool step_is_due(bool has_tripwire) {
  struct x87_state *own = &resume_state.x87;
  if (!x87_watched())
    return false;
  if (x87_mode == X87_STEPPING)
    unmask_count_step();
  if (x87_mode == X87_STEPPING)
    return true;
  if (own->late_steps % LATE_STEPS == 0 && (!has_tripwire || own->late_steps == MAX_LATE_STEPS))
    return false;
  own->steps_on = ++own->late_steps % LATE_STEPS != 0;
  return true;
}

static void saved_control_renew(const ucontext_t *context) {
  uint16_t *saved = x87_control_source(context, context_pc(context));
  if (saved && memory_is_writable((uintptr_t)saved) &&
      tripwire_is_in(context->uc_mcontext.fpregs, *saved))
    *saved = x87_control_for_mode(*saved | TRAP_INEXACT);
}

static void step_begin(ucontext_t *context, unsigned handled) {
  struct x87_state *own = &resume_state.x87;
  struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  if (x87_mode != X87_STEPPING)
    saved_control_renew(context);
  moment_save(context, &own->other_moment);
  own->step_masks = ~state->cwd & TRAP_ALL & ~handled;
  if (own->step_masks && x87_loads_control(context_pc(context)))
    own->step_masks = 0;
  state->cwd |= own->step_masks;
  own->is_stepping = true;
  context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

// The reporter is shown the thread as it was before the instruction, with its operands whole.
static unsigned step_end(struct fault *fault, unsigned handled) {
  struct x87_state *own = &resume_state.x87;
  ucontext_t *context = fault->context;
  struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  resume_finish_step(context); // a conversion to MMX registers is both units' instruction
  own->is_stepping = false;
  context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  state->cwd &= ~own->step_masks;
  tripwire_remove(state);
  unsigned raised = state->swd & (x87_watched() | own->step_masks) & ~handled;
  if (!raised || x87_pending(state) & handled) {
    x87_arm(state);
    return 0;
  }
  fault->pc = own->other_moment.pc;
  fault->is_flag_only = x87_loads_control(fault->pc);
  uint16_t status = state->swd;
  moment_swap(context, &own->other_moment);
  state->swd = (state->swd & ~STACK_FAULT_BITS) | (status & STACK_FAULT_BITS);
  own->cause = X87_CAUSE_STEP;
  return raised;
}

// Whether the code that ran before a late trap is unknown to the survey, and could have told.
static bool trap_is_too_late(const struct fault *fault) {
  const struct _libc_fpstate *state = fault->context->uc_mcontext.fpregs;
  if ((state->fop & 0xff) >= 0xc0 || !(x87_pending(state) & ~traps_x87(thread.own)) ||
      x87_spans(state->rip, context_pc(fault->context)))
    return false;
  return x87_mode != X87_UNMASKED || (state->swd & STACK_FAULT) ||
         !module_path_at(state->rip, NULL);
}

// A conversion's own trap would have come at the fldcw after it, so that has unmasked an old flag.
// AMD's processors forget the address of an instruction that did not trap.
static bool last_instruction_is_undone(const struct fault *fault) {
  const uint64_t last = fault->context->uc_mcontext.fpregs->rip;
  return last && (x87_spans(last, fault->pc) || !x87_conversion_end(last));
}

static unsigned flags_examine(struct fault *fault, unsigned handled, bool is_request) {
  struct x87_state *own = &resume_state.x87;
  struct _libc_fpstate *state = fault->context->uc_mcontext.fpregs;
  bool is_untouched = tripwire_is_untouched(state);
  enum x87_load load = is_request || x87_spans(state->rip, fault->pc)
                           ? X87_LOADED_NOTHING
                           : x87_load_before_wait(fault->pc);
  bool is_loaded = load != X87_LOADED_NOTHING;
  bool is_programs_wait =
      is_loaded && *(const uint8_t *)fault->pc == X87_WAIT && !patch_place_of(fault->pc).address;
  // Software raises one flag at a time. If no other is there, it was the tripwire's own.
  if (is_programs_wait && load == X87_LOADED_ENVIRONMENT && is_untouched &&
      (state->swd & TRAP_ALL) == TRAP_INEXACT)
    state->mxcsr |= TRAP_INEXACT;
  tripwire_remove(state);
  if (x87_pending(state) && !is_untouched && !is_loaded && last_instruction_is_undone(fault)) {
    own->cause = X87_CAUSE_TRAP;
    fault->pc = state->rip;
    if (x87_mode != X87_STEPPING && trap_is_too_late(fault))
      gap_tell("raised an exception in x87 code that could not be prepared for its late trap");
    return x87_pending(state);
  }
  if (is_programs_wait)
    x87_flags_settle(state, TRAP_ALL & state->cwd & ~x87_watched());
  own->cause = is_loaded ? X87_CAUSE_LOAD : X87_CAUSE_FLAG;
  fault->is_flag_only = !is_programs_wait;
  fault->message = is_loaded ? "raised by a library routine, or by software floating point"
                             : "raised by long double or software floating point, here or earlier";
  if (!is_loaded && !is_request && module_path_at(state->rip, NULL))
    fault->pc = state->rip;
  return x87_pending(state) | (state->swd & x87_watched() & ~handled);
}

// A stub has no place in the program, and no unwind table.
static void stubs_leave(struct fault *fault) {
  struct patch_place cause = patch_place_of(fault->pc),
                     stop = patch_place_of(context_pc(fault->context));
  fault->pc = cause.address ? cause.resumption : fault->pc;
  if (stop.address)
    context_set_pc(fault->context, stop.resumption);
}

static void fault_describe(struct fault *fault, unsigned raised) {
  static const int codes[] = {FPE_FLTINV, FPE_FLTUND, FPE_FLTDIV,
                              FPE_FLTOVF, FPE_FLTUND, FPE_FLTRES};
  *fault->info = (siginfo_t){.si_signo = SIGFPE, .si_code = codes[__builtin_ctz(raised)]};
  fault->info->si_addr = (void *)context_pc(fault->context);
  fault->context->uc_mcontext.gregs[REG_TRAPNO] = VECTOR_X87;
}

static void request_answer(const ucontext_t *context) {
  struct x87_state *own = &resume_state.x87;
  if (own->request)
    check_answer(own->request, context);
  own->request = NULL;
}

unsigned x87_fault_open(struct fault *fault, unsigned handled) {
  struct x87_state *own = &resume_state.x87;
  ucontext_t *context = fault->context;
  struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  bool ends_step = fault->info->si_signo == SIGTRAP, is_request = check_is_request(fault->info);
  own->request = is_request ? fault->info->si_value.sival_ptr : NULL;
  if (is_request && (own->is_stepping || x87_pending(state) & handled)) {
    request_answer(context); // its own signal is on the way
    return 0;
  }
  bool has_tripwire = tripwire_is_in(state, state->cwd);
  unsigned raised =
      ends_step ? step_end(fault, handled) : flags_examine(fault, handled, is_request);
  if (raised) {
    stubs_leave(fault);
    fault_describe(fault, raised);
  } else if (!ends_step) {
    if (!is_request && step_is_due(has_tripwire))
      step_begin(context, handled);
    else
      x87_arm(state);
    request_answer(context);
  }
  return raised;
}

void x87_fault_close(struct fault *fault, bool was_tolerated, uint64_t tag) {
  struct x87_state *own = &resume_state.x87;
  struct _libc_fpstate *state = fault->context->uc_mcontext.fpregs;
  const struct _libc_fpstate before = *state;
  if (own->cause == X87_CAUSE_STEP)
    moment_swap(fault->context, &own->other_moment);
  else if (own->cause == X87_CAUSE_TRAP)
    x87_redo(state);
  else if (own->cause == X87_CAUSE_FLAG && was_tolerated && process_has_users_code())
    gap_tell("raised an exception in long double arithmetic, and it is unknown whether the "
             "interpreter did or the native code that it loaded");
  tagging_finish_x87(&before, state, tag);
  x87_flags_settle(state, ~state->cwd & TRAP_ALL);
  x87_arm(state);
  request_answer(fault->context);
}
