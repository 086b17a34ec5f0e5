// An unmasked x87 exception traps at the next x87 instruction. By then the faulting one has either
// done nothing, or, on overflow and underflow, has left a result with a wrapped exponent.
#include "libfpe/x86_64/x87/redo.h"

#include "libfpe/x86_64/state.h"
#include "libfpe/x86_64/x87/tripwire.h"

#include <stdint.h>
#include <string.h>

enum { FORMS = 8 + 64, ENTRY = 4, X87_BYTES = 10 };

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

// Loads the saved state, runs the saved opcode with exceptions masked, and saves the state back. A
// comparison has set the condition flags already.
static void instruction_redo(struct _libc_fpstate *state, size_t form) {
  _Alignas(16) struct _libc_fpstate work = *state;
  work.cwd |= TRAP_ALL;
  work.swd &= ~X87_PENDING;
  __asm__ volatile("fxrstor64 %[work]\n"
                   "lea -128(%%rsp), %%rsp\n"
                   "call *%[code]\n"
                   "lea 128(%%rsp), %%rsp\n"
                   "fxsave64 %[work]\n"
                   "fninit"
                   : [work] "+m"(work)
                   : [code] "r"(x87_forms + form * ENTRY), "D"(state->rdp)
                   : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                     "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");

  state->swd = work.swd;
  state->ftw = work.ftw;
  memcpy(state->_st, work._st, sizeof state->_st);
}

// An overflow depends only on the sign and the modes. An underflow, which only the program unmasks,
// is rounded twice.
static void result_unwrap(struct _libc_fpstate *state, size_t target, bool overflowed) {
  long double value = 0, half_wrap = overflowed ? 0x1p12288L : 0x1p-12288L;
  uint16_t control = state->cwd | TRAP_ALL;
  memcpy(&value, &state->_st[target], X87_BYTES);
  if (overflowed) // the largest results of fscale do not wrap
    value = __builtin_copysignl(1, value);
  __asm__ volatile("fldcw %2; fmul %1, %0; fmul %1, %0"
                   : "+t"(value)
                   : "u"(half_wrap), "m"(control));
  memcpy(&state->_st[target], &value, X87_BYTES);
  state->swd |= TRAP_INEXACT;
}

void x87_redo(struct _libc_fpstate *state) {
  unsigned first = state->fop >> 8 & 7, modrm = state->fop & 0xff, operation = modrm >> 3 & 7;
  bool on_registers = modrm >= 0xc0, stores = !on_registers && (first & 1) && operation != 0;
  unsigned raised = x87_pending(state) & ~TRAP_INEXACT;
  if (!raised)
    return;
  if (raised < TRAP_OVERFLOW || stores) {
    instruction_redo(state, first * FORMS + (on_registers ? 8 + modrm - 0xc0 : operation));
  } else {
    // DC writes to the register that it names, and DE does so and then pops.
    size_t target = on_registers && (first == 4 || first == 6) ? (modrm - (first == 6)) & 7 : 0;
    result_unwrap(state, target, raised & TRAP_OVERFLOW);
  }
}
