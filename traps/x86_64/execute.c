#include "traps/x86_64/execute.h"

#include <cpuid.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

// One mapping holds the signal stack and the code.
enum { STACK_AREA = 1 << 16, MAPPING_SIZE = STACK_AREA + FPE_MAX_CODE_SIZE * FPE_EXECUTE_CAPACITY };

static const int caught_signals[] = {SIGFPE, SIGILL, SIGSEGV};
enum { CAUGHT_COUNT = sizeof caught_signals / sizeof *caught_signals };

static struct {
  const struct fpe_machine *machine;
  uint8_t *mapping;
  size_t used;
  struct sigaction old_actions[CAUGHT_COUNT];
  stack_t old_stack;
  sigjmp_buf escape;
  volatile sig_atomic_t running, signal, mxcsr;
} executor;

static void catch_signal(int number, siginfo_t *info, void *context) {
  (void)info;
  if (!executor.running) { // a fault of our own
    signal(number, SIG_DFL);
    return;
  }
  executor.signal = number;
  executor.mxcsr = (sig_atomic_t)((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr;
  siglongjmp(executor.escape, 1);
}

// A stored record may come from another kind of processor.
static bool has_our_layout(const struct fpe_machine *machine) {
  for (unsigned component = 2; component < 8; component++) {
    unsigned size, offset = 0, unused, recorded = machine->fault->xsave_offsets[component];
    if (recorded && (!__get_cpuid_count(0xd, component, &size, &offset, &unused, &unused) ||
                     offset != recorded))
      return false;
  }
  return true;
}

bool fpe_execute_open(const struct fpe_machine *machine) {
  if (!has_our_layout(machine))
    return false;
  uint8_t *mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return false;
  executor.machine = machine;
  executor.mapping = mapping;
  executor.used = STACK_AREA;
  sigaltstack(&(stack_t){.ss_sp = mapping, .ss_size = STACK_AREA}, &executor.old_stack);
  const struct sigaction action = {.sa_sigaction = catch_signal,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  sigset_t caught;
  sigemptyset(&caught);
  for (int i = 0; i < CAUGHT_COUNT; i++) {
    sigaction(caught_signals[i], &action, &executor.old_actions[i]);
    sigaddset(&caught, caught_signals[i]);
  }
  sigprocmask(SIG_UNBLOCK, &caught, NULL);
  return true;
}

void fpe_execute_close(void) {
  for (int i = 0; i < CAUGHT_COUNT; i++)
    sigaction(caught_signals[i], &executor.old_actions[i], NULL);
  sigaltstack(&executor.old_stack, NULL);
  munmap(executor.mapping, MAPPING_SIZE);
}

fpe_code *fpe_execute_prepare(const struct fpe_instruction *instruction, uint16_t *size) {
  uint8_t *start = executor.mapping + executor.used;
  const bool has_room = executor.used + FPE_MAX_CODE_SIZE <= MAPPING_SIZE;
  const size_t written = has_room ? fpe_code_write(executor.machine, instruction, start) : 0;
  executor.used += written;
  if (size)
    *size = (uint16_t)written;
  return written ? (fpe_code *)start : NULL;
}

int fpe_execute_guarded(void (*function)(void *), void *argument) {
  executor.signal = 0;
  if (!sigsetjmp(executor.escape, 0)) {
    executor.running = true;
    function(argument);
  }
  executor.running = false;
  return executor.signal;
}

struct run {
  fpe_code *code;
  struct fpe_registers *registers;
};

static void run_code(void *argument) {
  const struct run *run = argument;
  run->code(run->registers);
}

int fpe_execute(fpe_code *code, struct fpe_registers *registers) {
  const int signal = fpe_execute_guarded(run_code, &(struct run){code, registers});
  if (signal)
    fpe_registers_set_word(registers, FPE_XSAVE_MXCSR, (unsigned)executor.mxcsr);
  return signal;
}
