// An unmasked invalid, denormal or divide-by-zero leaves an x87 instruction undone, and traps at
// the next one. Its opcode and operand address are in the saved state, so the handler can load that
// state, run the same opcode with exceptions masked, and save the state back.
#include "traps/resume.h"

#include "traps/state.h"

enum { COMPARE_FLAGS = 0x8d5, LONGEST_STORE = 8, FORMS = 8 + 64, ENTRY = 4 };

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

bool resume_x87(ucontext_t *context) {
  struct _libc_fpstate *state = context->uc_mcontext.fpregs;
  greg_t *registers = context->uc_mcontext.gregs;
  unsigned first = state->fop >> 8 & 7, modrm = state->fop & 0xff, operation = modrm >> 3 & 7;
  bool on_registers = modrm >= 0xc0;
  bool compares = on_registers && (first & 3) == 3 && (operation == 5 || operation == 6);
  bool stores = !on_registers && (first & 1) && operation != 0 && operation != 4 && operation != 5;
  size_t form = first * FORMS + (on_registers ? 8 + modrm - 0xc0 : operation);
  uint64_t lateness = registers[REG_RIP] - state->rip;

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

  // The sticky flags move to MXCSR, where fetestexcept() also looks and they cannot trap again.
  unsigned raised = work.swd & traps_x87(traps_enabled_in(context));
  state->mxcsr |= raised;
  state->swd = work.swd & ~raised;
  state->ftw = work.ftw;
  for (int i = 0; i < 8; i++)
    state->_st[i] = work._st[i];
  if (compares && lateness == 2)
    registers[REG_EFL] = (registers[REG_EFL] & ~COMPARE_FLAGS) | (greg_t)(flags & COMPARE_FLAGS);
  return !stores || lateness <= LONGEST_STORE;
}
