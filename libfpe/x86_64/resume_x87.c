// An unmasked x87 exception traps at the next x87 instruction. By then the faulting one has either
// done nothing, or, on overflow and underflow, has left a result with a wrapped exponent.
#include "libfpe/x86_64/resume.h"

#include "libfpe/x86_64/state.h"

#include <string.h>

enum { COMPARE_FLAGS = 0x8d5, LONGEST_STORE = 8, FORMS = 8 + 64, ENTRY = 4, X87_BYTES = 10 };

// For each first byte, D8 to DF: the 8 operations on (%rdi), then the 64 on registers.
extern const char x87_forms[];
__asm__(".text\n"
        "x87_forms:\n"
        ".irp first, 0xd8, 0xd9, 0xda, 0xdb, 0xdc, 0xdd, 0xde, 0xdf\n"
        "  .set second, 7\n"
        "  .rept 8\n .byte \\first, second, 0xc3, 0xcc\n .set second, second + 8\n .endr\n"
        "  .set second, 0xc0\n"
        "  .rept 64\n .byte \\first, second, 0xc3, 0xcc\n .set second, second + 1\n .endr\n"
        ".endr\n");

// Loads the saved state, runs the saved opcode with exceptions masked, and saves the state back.
// Gives the condition flags.
static uint64_t instruction_redo(struct _libc_fpstate *state, size_t form) {
  _Alignas(16) struct _libc_fpstate work = *state;
  work.cwd |= TRAP_ALL;
  work.swd &= ~X87_PENDING;
  uint64_t flags;
  __asm__ volatile("fxrstor64 %[work]\n"
                   "lea -128(%%rsp), %%rsp\n"
                   "call *%[code]\n"
                   "pushfq\n"
                   "pop %[flags]\n"
                   "lea 128(%%rsp), %%rsp\n"
                   "fxsave64 %[work]\n"
                   "fninit"
                   : [work] "+m"(work), [flags] "=&r"(flags)
                   : [code] "r"(x87_forms + form * ENTRY), "D"(state->rdp)
                   : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                     "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");

  state->swd = work.swd;
  state->ftw = work.ftw;
  memcpy(state->_st, work._st, sizeof state->_st);
  return flags;
}

static void result_unwrap(struct _libc_fpxreg *result, bool overflowed) {
  long double value = 0, half_wrap = overflowed ? 0x1p12288L : 0x1p-12288L;
  memcpy(&value, result, X87_BYTES);
  value = value * half_wrap * half_wrap;
  memcpy(result, &value, X87_BYTES);
}

bool resume_x87(ucontext_t *context) {
  struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  greg_t *registers = context->uc_mcontext.gregs;
  unsigned first = state->fop >> 8 & 7, modrm = state->fop & 0xff, operation = modrm >> 3 & 7;
  bool on_registers = modrm >= 0xc0;
  bool compares = on_registers && (first & 3) == 3 && (operation == 5 || operation == 6);
  bool stores = !on_registers && (first & 1) && operation != 0 && operation != 4 && operation != 5;
  uint64_t lateness = registers[REG_RIP] - state->rip;
  unsigned raised = traps_suspected_in(context);

  if (raised < TRAP_OVERFLOW || (stores && raised != TRAP_INEXACT)) {
    size_t form = first * FORMS + (on_registers ? 8 + modrm - 0xc0 : operation);
    greg_t flags = (greg_t)instruction_redo(state, form);
    if (compares && lateness == 2)
      registers[REG_EFL] = (registers[REG_EFL] & ~COMPARE_FLAGS) | (flags & COMPARE_FLAGS);
  } else if (raised != TRAP_INEXACT) {
    // DC writes to the register that it names, and DE does so and then pops.
    size_t target = on_registers && (first == 4 || first == 6) ? (modrm - (first == 6)) & 7 : 0;
    result_unwrap(&state->_st[target], raised & TRAP_OVERFLOW);
    state->swd |= TRAP_INEXACT;
  }
  // The sticky flags move to MXCSR, where fetestexcept() also looks and they cannot trap again.
  raised = traps_suspected_in(context);
  state->mxcsr |= raised;
  state->swd &= ~(raised | X87_PENDING);
  return !stores || lateness <= LONGEST_STORE;
}
