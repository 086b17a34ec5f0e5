#include "libfpe/x86_64/context.h"

#include "common/x86_64/step.h"
#include "libfpe/memory.h"
#include "libfpe/x86_64/state.h"

#include <cpuid.h>
#include <signal.h>
#include <string.h>

static void describe_thread(const ucontext_t *context, struct fpe_raw_fault *raw) {
  raw->fs_base = thread_pointer();
  memcpy(raw->gregs, context->uc_mcontext.gregs, sizeof raw->gregs);
}

void context_describe(const ucontext_t *context, struct fpe_raw_fault *raw) {
  describe_thread(context, raw);
  for (unsigned component = 2, size, unused; component < 8; component++)
    __get_cpuid_count(0xd, component, &size, &raw->xsave_offsets[component], &unused, &unused);
}

static size_t floats_size(const struct _libc_fpstate *state) {
  const struct _fpx_sw_bytes *extent = (const struct _fpx_sw_bytes *)(state + 1) - 1;
  return extent->magic1 == FP_XSTATE_MAGIC1 ? extent->xstate_size : sizeof *state;
}

void context_load(const ucontext_t *context, struct fpe_raw_fault *raw,
                  struct fpe_registers *copy) {
  const struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  describe_thread(context, raw);
  fpe_registers_load(copy, raw, state, floats_size(state));
}

size_t context_copy_floats(const ucontext_t *context, unsigned raised, void *copy) {
  const struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  size_t size = floats_size(state);
  struct _libc_fpstate *copied = memcpy(copy, state, size);
  copied->mxcsr = (state->mxcsr & ~TRAP_ALL) | raised;
  if (raised && trap_is_x87(context)) {
    copied->swd = (state->swd & ~TRAP_ALL) | raised;
    copied->cwd &= ~raised;
  } else if (raised) {
    for (unsigned left = TRAP_ALL; !(trap_gravest(left) & raised); left &= ~trap_gravest(left))
      copied->mxcsr |= trap_gravest(left) << MXCSR_MASK_SHIFT;
  }
  return size;
}

bool context_flushes(const ucontext_t *context) {
  return context->uc_mcontext.fpregs->mxcsr & MXCSR_FLUSHES;
}

__asm__(".text\n"
        ".globl stack_switch\n"
        ".hidden stack_switch\n"
        ".type stack_switch, @function\n"
        "stack_switch:\n"
        "  .cfi_startproc\n"
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  mov %rdx, %rsp\n"
        "  call *%rsi\n"
        "  leave\n"
        "  .cfi_def_cfa %rsp, 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size stack_switch, . - stack_switch\n");

bool code_converts_precision(uint64_t pc) {
  uint8_t bytes[FPE_MAX_INSTRUCTION_SIZE];
  const uint8_t *code = bytes;
  memory_read(pc, bytes, sizeof bytes);
  enum { VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62, ESCAPE = 0x0f, CONVERT = 0x5a };
  while (*code != VEX2 && *code != VEX3 && *code != EVEX && *code != ESCAPE)
    code++; // over a prefix
  return code[*code == ESCAPE ? 1 : *code == VEX2 ? 2 : *code == VEX3 ? 3 : 4] == CONVERT;
}
