#include "libfpe/interpose/thread.h"

#include "libfpe/fault/shortcuts.h"
#include "libfpe/hooks.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/resume.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

enum { SMALLEST_STACK = 32 << 10 };
enum { GUARD_SIZE = 4096, AREA_SIZE = GUARD_SIZE + THREAD_STACK_SIZE + THREAD_CACHE_SIZE };

_Thread_local struct thread thread;
static pthread_key_t stack_key;
static char *_Atomic spare_stack; // that of the last thread to end, for the next to start

// Only the pages that get used take memory.
static char *stack_map(void) {
  char *spare = atomic_exchange(&spare_stack, NULL);
  if (spare)
    return spare;
  char *area = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (area == MAP_FAILED)
    return NULL;
  mprotect(area, GUARD_SIZE, PROT_NONE);
  return area + GUARD_SIZE;
}

static void stack_unmap(char *stack) {
  char *older = atomic_exchange(&spare_stack, stack);
  if (older)
    munmap(older - GUARD_SIZE, AREA_SIZE);
}

static int alternate_stack_set(const stack_t *new_stack, stack_t *old_stack) {
  return (int)syscall(SYS_sigaltstack, new_stack, old_stack);
}

// Without an alternate stack, the thread's own overflow could not be reported.
static void stack_install(void) {
  stack_t current, ours = {.ss_sp = thread.stack, .ss_size = THREAD_STACK_SIZE};
  if (thread.stack && alternate_stack_set(NULL, &current) == 0 && (current.ss_flags & SS_DISABLE))
    alternate_stack_set(&ours, NULL);
}

static void stack_release(void *stack) {
  watch_check_at_exit(false);
  shortcuts_release();
  stack_t current, none = {.ss_flags = SS_DISABLE};
  alternate_stack_set(NULL, &current);
  if (current.ss_sp == stack && alternate_stack_set(&none, NULL) != 0)
    return;
  thread.stack = NULL;
  stack_unmap(stack);
}

// The program sees no alternate stack until it sets one. One that is too small for a signal frame
// and our handler is only noted, and its handlers run on ours.
EXPORTED int sigaltstack(const stack_t *new_stack, stack_t *old_stack) {
  static _Thread_local stack_t noted = {.ss_flags = SS_DISABLE};
  const stack_t none = {.ss_flags = SS_DISABLE}, wanted = new_stack ? *new_stack : none;
  if (alternate_stack_set(new_stack, old_stack) != 0)
    return -1;
  if (old_stack && thread.stack && old_stack->ss_sp == thread.stack) {
    int is_in_use = noted.ss_sp ? old_stack->ss_flags & SS_ONSTACK : 0;
    *old_stack = noted;
    old_stack->ss_flags |= is_in_use;
  }
  if (!new_stack || !process.watching || process_is_borrowed())
    return 0;
  bool is_small =
      thread.stack && !(wanted.ss_flags & SS_DISABLE) && wanted.ss_size < SMALLEST_STACK;
  noted = is_small ? wanted : none;
  if (is_small)
    alternate_stack_set(&none, NULL);
  stack_install();
  return 0;
}

void thread_start_main(void) {
  pthread_key_create(&stack_key, stack_release);
  stack_install();
}

void thread_call(void (*function)(void *), void *argument) {
  if (!thread.stack)
    thread.stack = stack_map();
  bool was_busy = thread.busy;
  thread.busy = true;
  uintptr_t depth = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)thread.stack;
  if (!thread.stack || depth < THREAD_STACK_SIZE)
    function(argument);
  else
    stack_switch(argument, function, thread.stack + THREAD_STACK_SIZE);
  thread.busy = was_busy;
}

// What a new thread takes from its creator. It lies at the bottom of the new stack.
struct launch {
  void *(*routine)(void *);
  void *argument;
  trap_set own;
  uint64_t hidden_blocked;
};

static struct launch *launch_create(void *(*routine)(void *), void *argument) {
  struct launch *launch = process.watching ? (void *)stack_map() : NULL;
  if (launch)
    *launch = (struct launch){routine, argument, thread.own, thread.hidden_blocked};
  return launch;
}

// A pause or a hold belongs to one thread: a pool that is started inside one must not stay
// unwatched.
__attribute__((noinline)) static void launch_adopt(struct launch *launch) {
  thread.stack = (char *)launch;
  thread.own = launch->own;
  thread.hidden_blocked = launch->hidden_blocked;
  pthread_setspecific(stack_key, thread.stack);
  stack_install();
  signals_unblock();
  if (fpe_poison_start_thread)
    fpe_poison_start_thread();
  x87_watch(0);
  traps_enable_only(traps_enabled() | process.watched);
  resume_note_flags(traps_simd(traps_raised()));
  x87_watch(traps_simd(traps_enabled()));
}

// Ends in a tail call, so the routine's frame lies where it would without us.
static void *launch_run(void *argument) {
  struct launch *launch = argument;
  launch_adopt(launch);
  return launch->routine(launch->argument);
}

EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument) {
  struct launch *launch = launch_create(routine, argument);
  if (!launch)
    return NEXT(pthread_create)(id, attributes, routine, argument);
  int error = NEXT(pthread_create)(id, attributes, launch_run, launch);
  if (error)
    stack_unmap((char *)launch);
  return error;
}

// The two kinds of start routine differ only in how much of %rax is the result.
EXPORTED int thrd_create(thrd_t *id, thrd_start_t routine, void *argument) {
  struct launch *launch = launch_create((void *(*)(void *))(void (*)(void))routine, argument);
  if (!launch)
    return NEXT(thrd_create)(id, routine, argument);
  int result = NEXT(thrd_create)(id, (thrd_start_t)(void (*)(void))launch_run, launch);
  if (result != thrd_success)
    stack_unmap((char *)launch);
  return result;
}

// After pthread_exit() it is still listed, but answers no signal. /proc then has no program for it.
static bool is_ended_main_thread(pid_t id) {
  return id == getpid() && readlink("/proc/self/exe", &(char){0}, 1) < 0 && errno == ENOENT;
}

void threads_each_other(void (*visit)(pid_t id)) {
  int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    return;
  _Alignas(struct dirent64) char entries[1024];
  for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
    for (long at = 0; at < size;) {
      const struct dirent64 *entry = (const void *)(entries + at);
      const pid_t id = (pid_t)decimal_read(entry->d_name);
      if (id && id != gettid() && !is_ended_main_thread(id))
        visit(id);
      at += entry->d_reclen;
    }
  close(folder);
}
