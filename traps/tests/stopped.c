#include "traps/tests/stopped.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>
#include <xmmintrin.h>

static sigjmp_buf escape;
static gregset_t gregs;
static uint8_t xsave[FPE_XSAVE_SIZE];
static uint64_t x87_pc;

static void catch_trap(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  const mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
  const struct _fpx_sw_bytes *extent = (const void *)((const uint8_t *)state->fpregs + 464);
  size_t size = extent->magic1 == FP_XSTATE_MAGIC1 ? extent->xstate_size : FPE_XSAVE_HEADER;
  memcpy(gregs, state->gregs, sizeof gregs);
  memcpy(xsave, state->fpregs, size < sizeof xsave ? size : sizeof xsave);
  x87_pc = state->fpregs->rip;
  siglongjmp(escape, 1);
}

static size_t read_own_memory(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  ssize_t got = process_vm_readv(getpid(), &(struct iovec){buffer, size}, 1,
                                 &(struct iovec){(void *)address, size}, 1, 0);
  return got < 0 ? 0 : (size_t)got;
}

static void explain(struct stopped *stopped) {
  static uint32_t offsets[8];
  static bool has_offsets;
  for (unsigned i = 2, size, unused; i < 8 && !has_offsets; i++)
    __get_cpuid_count(0xd, i, &size, &offsets[i], &unused, &unused);
  has_offsets = true;
  struct fpe_raw_fault *fault = &stopped->fault;
  *fault =
      (struct fpe_raw_fault){.pc = gregs[REG_TRAPNO] == 16 ? x87_pc : (uint64_t)gregs[REG_RIP]};
  memcpy(fault->gregs, gregs, sizeof gregs);
  memcpy(fault->xsave_offsets, offsets, sizeof offsets);
  syscall(SYS_arch_prctl, ARCH_GET_FS, &fault->fs_base);
  const struct fpe_record record = {.fault = fault, .xsave = xsave, .xsave_size = sizeof xsave};
  fpe_machine_load(&stopped->machine, &record, read_own_memory, NULL);
  stopped->flags = xsave[FPE_XSAVE_MXCSR] & TRAP_ALL;
  if (!fpe_instruction_decode(&stopped->instruction, fault->pc, (const void *)fault->pc, 15))
    abort();
  fpe_lanes_explain(&stopped->machine, &stopped->instruction, &stopped->lanes);
}

static void set_environment(unsigned trapped, unsigned modes) {
  const uint16_t control = 0x37f & ~trapped;
  __asm__ volatile("fninit; fldcw %0" : : "m"(control));
  _mm_setcsr((0x1f80 & ~(trapped << 7)) | modes);
}

uint64_t stopped_frame_end(void) {
  static _Alignas(64) uint8_t stack[1 << 18];
  return (uint64_t)(stack + sizeof stack - 4096);
}

// Calls `function` on a stack of its own, which nothing touches after the trap.
static void call_on_own_stack(void (*function)(void)) {
  __asm__ volatile("mov %%rsp, %%rbx; mov %1, %%rsp; call *%0; mov %%rbx, %%rsp"
                   : "+a"(function)
                   : "r"(stopped_frame_end())
                   : "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory", "cc");
}

bool stopped_run(void (*function)(void), unsigned trapped, unsigned modes,
                 struct stopped *stopped) {
  static uint8_t signal_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  const struct sigaction action = {.sa_sigaction = catch_trap,
                                   .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
  sigaction(SIGFPE, &action, NULL);
  if (!sigsetjmp(escape, 0)) {
    set_environment(trapped, modes);
    call_on_own_stack(function);
    set_environment(0, 0);
    return false;
  }
  set_environment(0, 0);
  if (stopped)
    explain(stopped);
  return true;
}

bool stopped_has(const char *feature) {
  static struct {
    const char *name;
    bool is_announced;
  } features[] = {{.name = "avx"},
                  {.name = "avx2"},
                  {.name = "fma"},
                  {.name = "avx512f"},
                  {.name = "avx512vl"}};
  const bool present[] = {__builtin_cpu_supports("avx"), __builtin_cpu_supports("avx2"),
                          __builtin_cpu_supports("fma"), __builtin_cpu_supports("avx512f"),
                          __builtin_cpu_supports("avx512vl")};
  for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
    if (strcmp(features[i].name, feature) != 0 || present[i])
      continue;
    if (!features[i].is_announced)
      printf("skipped: this processor has no %s\n", feature);
    features[i].is_announced = true;
    return false;
  }
  return true;
}
