#include "libfpe/fault/handler.h"

#include "common/libraries.h"
#include "libfpe/defaults/classes.h"
#include "libfpe/defaults/rest.h"
#include "libfpe/fault/hot.h"
#include "libfpe/fault/passed.h"
#include "libfpe/fault/sites.h"
#include "libfpe/fault/snapshot.h"
#include "libfpe/hooks.h"
#include "libfpe/interpose/fortran.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/patch/patch.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/hot_stub.h"
#include "libfpe/x86_64/x87/x87.h"

#include <errno.h>

// A fault that the program's own handler has. Many runtimes handle SIGSEGV and carry on, so it is
// a crash only if the handler ends the process.
struct delivery {
  struct fault *fault;
  bool is_reported;
  bool blocks_signal; // as a handler without SA_NODEFER does
};

// Whether the stack still holds the delivery: the handler may have jumped out of it.
static bool delivery_is_live(uintptr_t sp) {
  return (uintptr_t)thread.delivery - sp < THREAD_STACK_SIZE;
}

void handler_forget_abandoned(const ucontext_t *context) {
  if (!delivery_is_live(context_sp(context)))
    thread.delivery = NULL;
}

// A handler that hangs, or ends the process by a system call of its own, gives no moment to report.
// So a delivery is counted in a file for as long as it lasts.
static struct passed_file *_Atomic unfinished_file;
static _Atomic int64_t unfinished_count; // this process's share

static void unfinished_open(void *unused) {
  (void)unused;
  unfinished_file = passed_open(PASSED_UNFINISHED, process.executable);
}

static void unfinished_add(int64_t change) {
  if (change > 0 && !unfinished_file)
    thread_call(unfinished_open, NULL);
  if (change == 0 || unfinished_count + change < 0)
    return;
  unfinished_count += change;
  passed_add(unfinished_file, change);
}

void handler_forget_parent(void) {
  unfinished_count = 0;
}

static void delivery_report(struct delivery *delivery) {
  if (!delivery->is_reported) {
    sites_hit(delivery->fault);
    unfinished_add(-1);
  }
  delivery->is_reported = true;
}

void handler_before_exit(void) {
  unfinished_add(-unfinished_count); // those that were left by longjmp()
  if (!thread.delivery || !delivery_is_live((uintptr_t)__builtin_frame_address(0)))
    return;
  sigset_t saved;
  signals_block_all(&saved);
  delivery_report(thread.delivery);
  signals_restore(&saved);
}

// libgfortran's handler only prints a backtrace and dies.
static bool handler_may_recover(const struct sigaction *action) {
  if (!action_has_handler(action))
    return false;
  return !path_is_gfortran(module_path_at((uintptr_t)action->sa_handler, NULL));
}

static bool signal_is_being_handled(int number) {
  return thread.delivery && thread.delivery->blocks_signal &&
         thread.delivery->fault->info->si_signo == number;
}

// The process ends as it would have without us, with none of our frames in a backtrace or a core.
static void die_by(const struct sigaction *action, const struct fault *fault) {
  sites_wait();
  thread.is_dying = true;
  signals_hand_over(action, fault->info, fault->context);
}

static void die(const struct fault *fault) {
  die_by(&(struct sigaction){0}, fault);
}

// Does what the program asked for. Returns whether its handler carried on.
static bool program_handle(struct fault *fault, const struct sigaction *action, bool is_reported) {
  if (!handler_may_recover(action)) {
    die_by(action_has_handler(action) ? action : &(struct sigaction){0}, fault);
    return false;
  }
  int number = fault->info->si_signo;
  struct delivery delivery = {fault, is_reported, !(action->sa_flags & SA_NODEFER)};
  struct delivery *outer = thread.delivery;
  thread.delivery = &delivery;
  unfinished_add(!is_reported);
  signals_deliver(action, fault->info, fault->context);
  thread.delivery = outer;

  sigset_t pending;
  if (signals_action(number).sa_handler != SIG_DFL || sigpending(&pending) != 0 ||
      !sigismember(&pending, number)) {
    unfinished_add(-!delivery.is_reported);
    return true;
  }
  delivery_report(&delivery); // the handler has raised the signal again, to die of it
  die(fault);
  return false;
}

// For each hit of an SSE or AVX instruction that has been counted, and may be resumed.
static void tagging_plan(const struct fault *fault, struct hit hit) {
  const struct site *site = hit.site;
  if (hit.raised == TRAP_INVALID && process.options.origins)
    resume_state.tagging =
        tagging_prepare(fault->context, &site->decision.maker, site->decision.outcome.result,
                        made_take(&site->made, fault));
}

// A thread at rest tags no NaN. Only generated code, which is never patched, is worth that.
static bool site_may_rest(const struct site *site, const struct fault *fault) {
  return site->is_tolerated && !(process.options.origins && module_path_at(fault->pc, NULL));
}

static void simd_resume(const struct fault *fault, struct hit hit, unsigned masked) {
  if (!(masked & TRAP_INVALID))
    resume_state.tagging.lanes = 0;
  const bool may_rest = site_may_rest(hit.site, fault);
  if (may_rest && rest_consider(fault->context, hit.site->passed))
    return;
  // A thread that will come to rest pays nothing at all.
  if (hot_is_due(&hit) && (!may_rest || process_has_users_code())) {
    struct sigaction action = signals_action(SIGFPE);
    hot_patch(fault, &hit, handler_may_recover(&action) ? SIG_DFL : action.sa_handler);
  }
  resume_simd(fault->context, hit.stub, masked);
}

// Sticky flags blur what an instruction raised. Gives that, or 0 after arranging to find out.
static unsigned simd_raised(struct fault *fault, unsigned own) {
  ucontext_t *context = fault->context;
  bool is_again = resume_take_back(context);
  if (is_again && thread.guessed_site) {
    site_uncount(thread.guessed_site);
    resume_cancel(context);
  }
  thread.guessed_site = NULL;
  fault->pc = context_pc(context);
  unsigned raised = resume_finish_retry(context), suspected = traps_suspected_in(context);
  if (raised || (suspected & (suspected - 1)) == 0)
    return raised ? raised : suspected;
  // Probably the same as last time. If not, the instruction traps again.
  struct hit guess = is_again ? (struct hit){0} : sites_hit_again(fault, suspected, false);
  if (guess.site && (guess.raised & own)) {
    site_uncount(guess.site);
    guess.site = NULL;
  }
  thread.guessed_site = guess.site;
  if (guess.site) {
    tagging_plan(fault, guess);
    simd_resume(fault, guess, guess.raised);
  } else {
    resume_retry(context);
  }
  return 0;
}

// The traps that the program enabled and handles itself are its own business.
static unsigned traps_handled(unsigned (*of_unit)(trap_set), const struct fault *fault,
                              const struct sigaction *action) {
  unsigned own = of_unit(traps_enabled_in(fault->context)) &
                 (of_unit(thread.own) | ~traps_simd(process.watched));
  return own && handler_may_recover(action) ? own : 0;
}

static struct hit trap_count(struct fault *fault, unsigned raised) {
  fault->raised = raised;
  struct hit hit = sites_hit_again(fault, raised, true);
  return hit.site ? hit : sites_hit(fault);
}

static void handled_trap_pass_on(struct fault *fault, const struct sigaction *action,
                                 unsigned raised) {
  bool is_watched = raised & process.options.traps;
  fault->raised = raised;
  if (is_watched)
    trap_count(fault, raised);
  program_handle(fault, action, is_watched);
}

static bool hit_lets_run_on(struct hit hit) {
  return site_lets_run_on(hit.site) || signal_is_being_handled(SIGFPE);
}

// The program's handler did not expect our trap. If it returns, it must be there for the next.
static bool handler_is_still_set(const struct fault *fault) {
  struct sigaction now = signals_action(SIGFPE);
  if (!action_has_handler(&now))
    die(fault);
  return action_has_handler(&now);
}

// Each kind of exception is a fault of its own. Only those that are counted get masked, so the
// instruction traps again for an overflow that an invalid operation in another lane has hidden.
static void simd_handle(struct fault *fault, const struct sigaction *action) {
  ucontext_t *context = fault->context;
  unsigned handled = traps_handled(traps_simd, fault, action);
  unsigned raised = simd_raised(fault, handled), counted = resume_masked();
  if (!raised)
    return;
  if (raised & handled) {
    resume_cancel(context);
    handled_trap_pass_on(fault, action, raised);
    return;
  }
  fault->can_resume = true;
  struct hit hit, invalid = {0};
  do {
    hit = trap_count(fault, trap_gravest(raised & ~counted));
    invalid = hit.raised == TRAP_INVALID ? hit : invalid;
    counted |= hit.raised;
  } while ((raised & ~counted) && hit_lets_run_on(hit));
  resume_cancel(context);
  tagging_plan(fault, invalid);
  uint64_t pc = context_pc(context);
  if (hit_lets_run_on(hit) || (program_handle(fault, action, true) && context_pc(context) == pc &&
                               traps_suspected_in(context) && handler_is_still_set(fault)))
    simd_resume(fault, hit, counted);
}

static void x87_handle(struct fault *fault, const struct sigaction *action) {
  unsigned handled = traps_handled(traps_x87, fault, action);
  unsigned raised = x87_fault_open(fault, handled);
  if (!raised)
    return;
  if (raised & handled) {
    handled_trap_pass_on(fault, action, raised);
    return;
  }
  fault->can_resume = true;
  bool runs_on = true, is_tolerated = false;
  const struct site *invalid = NULL;
  for (; raised; raised &= ~fault->raised) {
    struct hit hit = trap_count(fault, trap_gravest(raised));
    runs_on &= hit_lets_run_on(hit);
    is_tolerated |= hit.site->is_tolerated;
    invalid = hit.raised == TRAP_INVALID && !fault->is_flag_only ? hit.site : invalid;
  }
  x87_fault_close(fault, is_tolerated, invalid ? made_take(&invalid->made, fault) : 0);
  if (!runs_on && program_handle(fault, action, true))
    handler_is_still_set(fault);
}

// A call or a push fails just below the stack pointer; a large frame moves it off the stack.
static bool fault_is_stack_overflow(const struct fault *fault) {
  uint64_t sp = context_sp(fault->context);
  uint64_t address = (uintptr_t)fault->info->si_addr;
  return fault->info->si_signo == SIGSEGV && !signal_was_sent(fault->info) &&
         (sp - address <= MEMORY_PAGE || !memory_is_readable(sp));
}

static void crash_handle(struct fault *fault, const struct sigaction *action) {
  int number = fault->info->si_signo;
  bool was_sent = signal_was_sent(fault->info);
  if (was_sent && action->sa_handler == SIG_IGN)
    return;
  if (fault_is_stack_overflow(fault))
    fault->event = FPE_EVENT_STACK_OVERFLOW;
  if (number == SIGABRT)
    fortran_explain_abort(fault);
  // abort() does not come back from a handler; only a virtual machine divides by zero on purpose.
  bool is_certain = number == SIGABRT || !handler_may_recover(action) ||
                    (number == SIGFPE && !was_sent && process.class == PROGRAM_PLAIN &&
                     module_path_at(fault->pc, NULL));
  if (is_certain && thread.delivery)
    delivery_report(thread.delivery);
  bool ends_earlier_fault = was_sent && (thread.delivery || thread.is_dying);
  if (is_certain && number != SIGTRAP && !ends_earlier_fault)
    sites_hit(fault);
  program_handle(fault, action, is_certain || number == SIGTRAP);
}

static struct sigaction action_in_force(int number) {
  return signal_is_being_handled(number) ? (struct sigaction){0} : signals_action(number);
}

static void signal_handle(siginfo_t *info, ucontext_t *context) {
  int number = info->si_signo;
  bool is_x87 = x87_claims(info, context);
  if (!is_x87 && number == SIGTRAP && !signal_was_sent(info) &&
      ((info->si_code == TRAP_TRACE && resume_finish_step(context)) ||
       (process.options.poison && fpe_poison_claim_trap && fpe_poison_claim_trap(info, context))))
    return;
  handler_forget_abandoned(context);
  struct sigaction action = action_in_force(is_x87 ? SIGFPE : number);
  struct fault fault = {.info = info, .context = context, .pc = context_pc(context)};
  if (is_x87)
    x87_handle(&fault, &action);
  else if (signal_was_sent(info) && (signal_is_being_handled(number) || signal_is_blocked(number)))
    signals_postpone(info, context);
  else if (number == SIGFPE && !signal_was_sent(info) && trap_is_simd(context))
    simd_handle(&fault, &action);
  else
    crash_handle(&fault, &action);
}

static void signal_dispatch(int number, siginfo_t *info, void *context) {
  (void)number;
  const bool has_detour = detour_lift();
  if (!snapshot_claim_signal(info, context) && !patch_claim_signal(info, context))
    signal_handle(info, context);
  if (has_detour)
    detour_restore();
}

void handler_on_signal(int number, siginfo_t *info, void *context) {
  (void)number;
  if (memory_guard_takes(info, context) || rest_takes(info, context))
    return;
  int saved_errno = errno;
  if (!hot_stub_claim_signal(info, context))
    hot_stub_interrupt(signal_dispatch, info, context);
  errno = saved_errno;
}
