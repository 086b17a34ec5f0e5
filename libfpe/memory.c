#include "libfpe/memory.h"

#include "libfpe/hooks.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/patch/patch.h"
#include "libfpe/x86_64/context.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel reads the set before it looks at the invalid first argument. Unlike
// process_vm_readv() no sandbox forbids this, and unlike a pipe it takes no descriptor.
bool memory_is_readable(uint64_t address) {
  uint64_t word = address & ~(uint64_t)7;
  return word && syscall(SYS_rt_sigprocmask, -1, word, NULL, sizeof word) < 0 && errno == EINVAL;
}

// The kernel ORs the word with 0, or says that it may not.
bool memory_is_writable(uint64_t address) {
  uint64_t word = address & ~(uint64_t)3;
  return syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, NULL, word,
                 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

size_t memory_read(uint64_t address, void *buffer, size_t size) {
  size_t readable = 0;
  while (readable < size && memory_is_readable(address + readable))
    readable += MEMORY_PAGE - (address + readable) % MEMORY_PAGE;
  size = readable < size ? readable : size;
  bytes_copy_unseen(buffer, address, size);
  if (fpe_poison_hide)
    fpe_poison_hide(address, buffer, size);
  patch_hide(address, buffer, size);
  return size;
}

static _Thread_local void **innermost_guard;
static _Thread_local siginfo_t held_signal; // sent while a guard had it unblocked; or of number 0

// The builtins, because a sanitizer intercepts longjmp() and would not know our stack.
__attribute__((noinline)) static bool guard_call(void (*function)(void *), void *argument) {
  void *place[5];
  if (__builtin_setjmp(place))
    return false;
  bool is_outermost = !innermost_guard;
  innermost_guard = place;
  if (is_outermost)
    signals_allow_bad_access();
  function(argument);
  return true;
}

__attribute__((noinline)) static void guard_escape(void) {
  __builtin_longjmp(innermost_guard, 1);
}

bool memory_guard(void (*function)(void *), void *argument) {
  void **outer = innermost_guard;
  if (outer) {
    bool has_finished = guard_call(function, argument);
    innermost_guard = outer;
    return has_finished;
  }
  int error = errno;
  sigset_t mask, ignored;
  signals_block_all(&mask);
  // A new signal frame would go over the one that we left when we came to a stack of our own.
  stack_t signal_stack, none = {.ss_flags = SS_DISABLE};
  bool has_left_stack = syscall(SYS_sigaltstack, &none, &signal_stack) == 0;
  bool has_finished = guard_call(function, argument);
  signals_block_all(&ignored);
  innermost_guard = NULL;
  if (has_left_stack)
    syscall(SYS_sigaltstack, &signal_stack, NULL);
  if (held_signal.si_signo)
    signals_send_again(&held_signal);
  held_signal.si_signo = 0;
  signals_restore(&mask);
  errno = error;
  return has_finished;
}

bool memory_guard_takes(const siginfo_t *info, ucontext_t *context) {
  if (innermost_guard && signal_was_sent(info))
    held_signal = *info;
  else if (innermost_guard)
    context_set_pc(context, (uintptr_t)guard_escape);
  return innermost_guard;
}

// The linker sends our copy of gcc's unwinder here, which aborts on a damaged unwind table.
_Noreturn void __real_abort(void);
_Noreturn void __wrap_abort(void);
void __wrap_abort(void) {
  if (innermost_guard)
    guard_escape();
  __real_abort();
}
