// libunwind is opened with RTLD_LOCAL, not linked: it also defines _Unwind_* and backtrace(), which
// would take over the program's C++ exceptions and pthread_exit().
#include "libfpe/fault/unwind.h"

#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/memory.h"
#include "libfpe/process.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>
#include <unistd.h>

// clang-format off
#define UNWINDER(X) \
  X(unw_init_local2, init) X(unw_step, step) X(unw_get_reg, get_register) \
  X(unw_get_save_loc, get_slot) X(unw_is_signal_frame, is_interrupted) \
  X(unw_get_accessors, get_accessors) X(unw_get_proc_info_by_ip, get_function) \
  X(unw_flush_cache, flush) X(unw_local_addr_space, space)
// clang-format on

#define QUOTE(name) #name
#define UNWINDER_FIELD(symbol, field) __typeof__(symbol) *field; // NOLINT(bugprone-macro-*)
#define UNWINDER_LOAD(symbol, field) found &= (unwinder.field = dlsym(library, QUOTE(symbol))) != 0;

static struct {
  bool tried, loaded;
  UNWINDER(UNWINDER_FIELD)
} unwinder;

enum {
  ALL_REGISTERS = (1 << FPE_FRAME_REGISTERS) - 1,
  PRESERVED_REGISTERS = 1 << UNW_X86_64_RBX | 1 << UNW_X86_64_RBP | 1 << UNW_X86_64_RSP |
                        0xf << UNW_X86_64_R12 | 1 << UNW_X86_64_RIP,
};

void stack_load_unwinder(void) {
  if (unwinder.tried)
    return;
  unwinder.tried = true;
  void *library = NEXT(dlopen)("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  bool found = library != NULL;
  if (found) {
    UNWINDER(UNWINDER_LOAD)
  }
  unwinder.loaded = found;
  if (!found)
    dlerror();
}

// libunwind tests addresses by writing them to a pipe that it keeps open. That would change the
// program's descriptor numbers, and a file that later gets those numbers would be written to. So it
// gets no pipe, and word_access() instead.
EXPORTED int pipe2(int descriptors[2], int flags) {
  if (!thread.busy)
    return NEXT(pipe2)(descriptors, flags);
  errno = EMFILE;
  return -1;
}

static _Thread_local uint64_t readable_page;

static int word_access(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                       void *argument) {
  (void)space, (void)argument;
  if (write) {
    *(unw_word_t *)address = *value;
  } else if (thread.busy && address % 8 == 0 && address / MEMORY_PAGE + 1 == readable_page) {
    *value = *(const unw_word_t *)address;
  } else if (memory_read(address, value, sizeof *value) == sizeof *value) {
    readable_page = address / MEMORY_PAGE + 1;
  } else {
    return -UNW_EINVAL;
  }
  return 0;
}

// Only a fault in a constructor finds the unwinder not yet loaded.
static bool unwinder_prepare(void) {
  stack_load_unwinder();
  readable_page = 0;
  if (unwinder.loaded)
    unwinder.get_accessors(*unwinder.space)->access_mem = word_access;
  return unwinder.loaded;
}

bool stack_function_at(uint64_t pc, uint64_t *start, uint64_t *end) {
  unw_proc_info_t function;
  if (!unwinder_prepare() || unwinder.get_function(*unwinder.space, pc, &function, NULL) != 0)
    return false;
  *start = function.start_ip;
  *end = function.end_ip;
  return true;
}

void stack_forget_modules(void) {
  if (unwinder.loaded)
    unwinder.flush(*unwinder.space, 0, 0);
}

static void frame_read(unw_cursor_t *cursor, bool exact, struct fpe_raw_frame *frame) {
  *frame = (struct fpe_raw_frame){.exact = exact};
  unsigned wanted = exact ? ALL_REGISTERS : PRESERVED_REGISTERS;
  for (int number = 0; number < FPE_FRAME_REGISTERS; number++)
    if ((wanted >> number & 1) &&
        unwinder.get_register(cursor, number, &frame->registers[number]) == 0)
      frame->known |= 1U << number;
  frame->pc = frame->registers[UNW_X86_64_RIP];
}

static void frames_walk(ucontext_t *context, struct stack *stack) {
  unw_cursor_t cursor;
  if (!unwinder_prepare() || unwinder.init(&cursor, context, UNW_INIT_SIGNAL_FRAME) != 0)
    return;
  for (int steps = 0; steps < FPE_RECORD_MAX_FRAMES - 1; steps++) {
    struct fpe_raw_frame *frame = &stack->frames[stack->count];
    frame_read(&cursor, steps == 0 || unwinder.is_interrupted(&cursor) > 0, frame);
    if (steps > 0 && !frame->pc)
      break;
    stack->count += !module_is_ours(frame->pc);
    if (unwinder.step(&cursor) <= 0)
      break;
    unwinder.get_register(&cursor, UNW_X86_64_RSP, &frame->cfa);
    unw_save_loc_t slot;
    uint64_t value;
    if (unwinder.get_slot(&cursor, UNW_X86_64_RIP, &slot) == 0 && slot.type == UNW_SLT_MEMORY &&
        word_access(NULL, slot.u.addr, &value, 0, NULL) == 0)
      stack->slots[stack->slot_count++] = (struct stack_slot){(const void *)slot.u.addr, value};
  }
}

// After a call through a bad pointer there is no code to unwind, but the return address is on top.
static bool call_undo(ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs, caller;
  if (module_path_at(registers[REG_RIP], NULL) ||
      memory_read(registers[REG_RSP], &caller, sizeof caller) != sizeof caller ||
      !module_path_at(caller, NULL))
    return false;
  registers[REG_RIP] = caller - 1;
  registers[REG_RSP] += sizeof caller;
  return true;
}

// Makes `pc` the innermost frame. An x87 trap may arrive in a later callee, or after a return.
static void innermost_set(uint64_t pc, struct stack *stack) {
  uint64_t start = 0, end = 0;
  size_t same = 0;
  stack_function_at(pc, &start, &end);
  while (same < stack->count && (stack->frames[same].pc < start || stack->frames[same].pc >= end))
    same++;
  if (same < stack->count) {
    stack->count -= same;
    for (size_t i = 0; i < stack->count; i++)
      stack->frames[i] = stack->frames[i + same];
  } else {
    for (size_t i = stack->count++; i > 0; i--)
      stack->frames[i] = stack->frames[i - 1];
    stack->frames[0] = (struct fpe_raw_frame){0};
  }
  stack->frames[0].pc = pc;
  stack->frames[0].exact = true;
}

void stack_unwind(const struct fault *fault, struct stack *stack) {
  ucontext_t context = {.uc_mcontext = fault->context->uc_mcontext};
  bool jumped_away = !fault->raised && fault->info && fault->info->si_signo == SIGSEGV &&
                     (uintptr_t)fault->info->si_addr == fault->pc && call_undo(&context);
  stack->count = stack->slot_count = 0;
  frames_walk(&context, stack);
  if (stack->count == 0 || jumped_away || fault->pc != (uint64_t)context.uc_mcontext.gregs[REG_RIP])
    innermost_set(fault->pc, stack);
}
