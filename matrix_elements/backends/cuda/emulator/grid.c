/* The fortified longjmp refuses to change stacks. */
#undef _FORTIFY_SOURCE

#include "matrix_elements/backends/cuda/emulator/grid.h"

#include "matrix_elements/backends/cuda/emulator/sanitizer.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#if HAS_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(save, bottom, size) (void)(save)
#define __sanitizer_finish_switch_fiber(save, bottom, size) (void)(save)
#endif

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10 };

/* A context starts a fiber, and jumps move between fibers, since swapcontext makes a system call.
 * So does the C library's jump under AddressSanitizer; the compiler's own is not on every
 * processor. */
#if defined(__x86_64__)
#define PLACE_SAVE(place) __builtin_setjmp((void **)(place))
#define PLACE_JUMP(place) __builtin_longjmp((void **)(place), 1)
#else
#define PLACE_SAVE(place) sigsetjmp(place, 0)
#define PLACE_JUMP(place) siglongjmp(place, 1)
#endif

typedef struct fiber {
  sigjmp_buf place;
  sigjmp_buf exit; /* the way out of the kernel, after a fault */
  const void *stack;
  size_t stack_bytes;
  bool is_done;
} fiber;

/* Fibers are kept for the next launch. */
static fiber host, *fibers[MOST_BLOCK_THREADS];

static struct {
  const grid *grid;
  emulated_machine machine;
  region shared;
  moment now;
  fpe_me_error *error;
  fpe_me_code code;
} run;

/* ---- Fibers ---- */

/* Goes to a fiber's saved place, or to `start` if it has none yet. */
__attribute__((noinline, no_sanitize_address)) static void fiber_enter(fiber *to,
                                                                       const ucontext_t *start) {
  if (start)
    setcontext(start);
  else
    PLACE_JUMP(to->place);
}

static void fiber_switch(fiber *from, fiber *to, const ucontext_t *start) {
  void *sanitizer_state = NULL;
  if (PLACE_SAVE(from->place) == 0) {
    __sanitizer_start_switch_fiber(&sanitizer_state, to->stack, to->stack_bytes);
    fiber_enter(to, start);
  }
  __sanitizer_finish_switch_fiber(sanitizer_state, from == &host ? NULL : &host.stack,
                                  from == &host ? NULL : &host.stack_bytes);
}

static void thread_yield(void) {
  fiber_switch(fibers[run.now.thread], &host, NULL);
}

static void fiber_main(void) {
  __sanitizer_finish_switch_fiber(NULL, &host.stack, &host.stack_bytes);
  for (;;) {
    thread_yield();
    if (run.code == FPE_ME_OK && sigsetjmp(fibers[run.now.thread]->exit, 0) == 0)
      run.grid->kernel->run(&run.machine, run.grid->parameter);
    fibers[run.now.thread]->is_done = true;
  }
}

/* The fiber's own record lies above its stack, and a guard below. */
static bool fiber_create(unsigned thread) {
  char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES + sizeof(fiber), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ucontext_t start;
  if (memory == MAP_FAILED || mprotect(memory, GUARD_BYTES, PROT_NONE) || getcontext(&start))
    return false;
  start.uc_stack = (stack_t){.ss_sp = memory + GUARD_BYTES, .ss_size = STACK_BYTES};
  start.uc_link = NULL;
  makecontext(&start, fiber_main, 0);
  fiber *f = fibers[thread] = (fiber *)(memory + GUARD_BYTES + STACK_BYTES);
  f->stack = start.uc_stack.ss_sp;
  f->stack_bytes = STACK_BYTES;
  run.now.thread = thread;
  fiber_switch(&host, f, &start);
  return true;
}

/* ---- What a kernel calls ---- */

static void barrier(void) {
  thread_yield();
  if (run.code != FPE_ME_OK)
    siglongjmp(fibers[run.now.thread]->exit, 1);
}

static void *access_check(const void *address, unsigned size, unsigned alignment, access_kind kind,
                          source_line where) {
  static const char *const verbs[] = {"reads", "writes", "updates"};
  const bool is_shared = region_holds(&run.shared, address, size);
  region *r = is_shared ? &run.shared : run.grid->region_find(address, size);
  const char *fault = !r ? "that is outside every allocation"
                      : (uintptr_t)address % alignment
                          ? "the address is misaligned"
                          : region_access(r, address, size, kind, &run.now);
  if (!fault)
    return (void *)address;
  run.code = fpe_me_fail(run.error, FPE_ME_SYSTEM,
                         "%s:%d: thread %u of block %u %s %u bytes at %s%#zx, but %s", where.file,
                         where.line, run.now.thread, run.machine.block.x, verbs[kind], size,
                         is_shared ? "shared offset " : "",
                         (uintptr_t)address - (is_shared ? (uintptr_t)run.shared.bytes : 0), fault);
  siglongjmp(fibers[run.now.thread]->exit, 1);
}

/* ---- Blocks ---- */

/* Forwards, backwards, and forwards from the middle. */
static unsigned order_pick(unsigned index, unsigned count, uint64_t turn) {
  return turn % 3 == 0 ? index : turn % 3 == 1 ? count - 1 - index : (index + count / 2) % count;
}

static void block_run(void) {
  const unsigned threads = run.grid->threads;
  region_forget(&run.shared);
  run.now.block = run.now.phase + 1;
  for (unsigned i = 0; i < threads; i++)
    fibers[i]->is_done = false;
  for (unsigned done = 0; done < threads;) {
    run.now.phase++;
    for (unsigned i = 0; i < threads; i++) {
      run.machine.thread.x = run.now.thread = order_pick(i, threads, run.now.phase);
      fiber *f = fibers[run.now.thread];
      if (!f->is_done) {
        fiber_switch(&host, f, NULL);
        done += f->is_done;
      }
    }
    if (done > 0 && done < threads && run.code == FPE_ME_OK)
      run.code = fpe_me_fail(run.error, FPE_ME_SYSTEM,
                             "%u threads of block %u wait at a barrier that the others never reach",
                             threads - done, run.machine.block.x);
  }
}

fpe_me_code grid_run(const grid *g, fpe_me_error *error) {
  bool has_memory = true;
  for (unsigned i = 0; i < g->threads && has_memory; i++)
    has_memory = fibers[i] || fiber_create(i);
  if (!has_memory || !region_create(&run.shared, g->shared_bytes))
    return fpe_me_fail(error, FPE_ME_SYSTEM, "the host is out of memory");
  run.grid = g;
  run.error = error;
  run.code = FPE_ME_OK;
  run.machine = (emulated_machine){.threads = {g->threads},
                                   .blocks = {g->blocks},
                                   .shared = run.shared.bytes,
                                   .barrier = barrier,
                                   .check = access_check};
  run.now.launch = run.now.phase + 1;
  for (unsigned i = 0; i < g->blocks && run.code == FPE_ME_OK; i++) {
    run.machine.block.x = order_pick(i, g->blocks, run.now.launch);
    block_run();
  }
  region_destroy(&run.shared);
  return run.code;
}
