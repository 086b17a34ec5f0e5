#include "libfpe/x86_64/resume.h"

#include "libfpe/memory.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/state.h"
#include "libfpe/x86_64/stubs.h"

#include <stddef.h>
#include <string.h>

enum { MAX_LENGTH = 15 };

struct resume_stub {
  uint8_t code[136];
  const struct resume_stub *older;
  uint64_t pc;
  uint8_t original[MAX_LENGTH];
  uint8_t length;
};

_Thread_local struct resume_state resume_state;

// Emits `opcode` with `field` of the running thread's resume_state as its memory operand.
static uint8_t *emit_on_state(uint8_t *at, const char *opcode, unsigned reg, const void *field) {
  return stub_write_on_thread(at, opcode, strlen(opcode), reg, field);
}

// Lifts the masks and jumps to `next`, keeping the registers, the condition flags, the new sticky
// flags and the bytes below the stack pointer.
static void emit_return(uint8_t *at, uint64_t next) {
  enum { RAX, RCX, LDMXCSR, STMXCSR };
  struct resume_state *state = &resume_state;
  at = emit_on_state(at, "\x48\x89", RAX, &state->rax);
  at = emit_on_state(at, "\x48\x89", RCX, &state->rcx);
  at = emit_on_state(at, "\x0f\xae", STMXCSR, &state->mxcsr);
  at = emit_on_state(at, "\x8b", RAX, &state->mxcsr);
  at = emit_on_state(at, "\x8b", RCX, &state->mask_change);
  at = mempcpy(at, "\x8d\x04\x08", 3); // lea (%rax,%rcx), %eax
  at = emit_on_state(at, "\x89", RAX, &state->mxcsr);
  at = emit_on_state(at, "\x0f\xae", LDMXCSR, &state->mxcsr);
  at = emit_on_state(at, "\xc7", 0, &state->mask_change); // movl $0
  at = mempcpy(at, "\0\0\0\0", 4);
  at = emit_on_state(at, "\x48\x8b", RAX, &state->rax);
  at = emit_on_state(at, "\x48\x8b", RCX, &state->rcx);
  stub_write_jump(at, next);
}

bool resume_stub_fits(const struct resume_stub *stub, uint64_t pc) {
  uint8_t unpatched[MAX_LENGTH];
  return stub->pc == pc && (memcmp(stub->original, (const void *)pc, stub->length) == 0 ||
                            (memory_read(pc, unpatched, stub->length) == stub->length &&
                             memcmp(stub->original, unpatched, stub->length) == 0));
}

static const struct resume_stub *_Atomic newest;

static const struct resume_stub *stub_find(uint64_t pc) {
  const struct resume_stub *known = newest;
  while (known && !resume_stub_fits(known, pc))
    known = known->older;
  return known;
}

const struct resume_stub *resume_stub_get(uint64_t pc, unsigned length,
                                          unsigned displacement_offset) {
  const struct resume_stub *known = stub_find(pc);
  if (known || length == 0 || length > MAX_LENGTH ||
      (displacement_offset && displacement_offset + sizeof(int32_t) > length))
    return known;

  const struct located_instruction instruction = {pc, length, displacement_offset, 0};
  const uint8_t *bytes = (const uint8_t *)pc;
  sigset_t mask;
  executable_lock(&mask);
  struct resume_stub *stub = executable_allocate(sizeof *stub, stub_window(&instruction, bytes));
  executable_unlock(&mask);
  if (!stub)
    return NULL;
  *stub = (struct resume_stub){.older = newest, .pc = pc, .length = (uint8_t)length};
  memcpy(stub->original, bytes, length);
  emit_return(stub_write_copy(stub->code, &instruction, bytes), pc + length);
  newest = stub;
  return stub;
}

// A subnormal result that is exact traps and sets the flag, but would set none when masked. While
// underflows trap we see each way in which the flag gets set. A flag that has gone since shows that
// the program has cleared them.
static bool underflow_was_flagged(const ucontext_t *context) {
  unsigned gone = resume_state.mxcsr & ~context->uc_mcontext.fpregs->mxcsr;
  return (resume_state.mxcsr & TRAP_UNDERFLOW) && !(gone & TRAP_INEXACT);
}

void resume_simd(ucontext_t *context, const struct resume_stub *stub, unsigned masked) {
  greg_t *registers = context->uc_mcontext.gregs;
  stub = stub ? stub : stub_find(registers[REG_RIP]); // a step would only take a patch's jump
  masked &= traps_simd(traps_enabled_in(context));
  if ((masked & TRAP_UNDERFLOW) && !underflow_was_flagged(context))
    context->uc_mcontext.fpregs->mxcsr &= ~TRAP_UNDERFLOW;
  traps_disable_in(context, traps_make(masked, 0));
  resume_state.mask_change = -(int32_t)(masked << MXCSR_MASK_SHIFT);
  resume_state.pc = registers[REG_RIP];
  resume_state.stepping = !stub || resume_state.tagging.lanes;
  if (stub)
    registers[REG_RIP] = (greg_t)stub->code;
  if (resume_state.stepping)
    registers[REG_EFL] |= TRAP_FLAG;
  resume_state.running_at = registers[REG_RIP];
}

unsigned resume_masked(void) {
  return (unsigned)-resume_state.mask_change >> MXCSR_MASK_SHIFT;
}

static void stepping_stop(ucontext_t *context) {
  if (resume_state.stepping && !resume_state.x87.is_stepping)
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  resume_state.stepping = false;
}

void resume_cancel(ucontext_t *context) {
  context->uc_mcontext.fpregs->mxcsr &= ~(resume_masked() << MXCSR_MASK_SHIFT);
  resume_state.mask_change = 0;
}

bool resume_finish_step(ucontext_t *context) {
  if (!resume_state.stepping)
    return false;
  stepping_stop(context);
  tagging_finish(context, &resume_state.tagging);
  resume_state.tagging.lanes = 0;
  resume_cancel(context);
  resume_note_flags(context->uc_mcontext.fpregs->mxcsr);
  return true;
}

bool resume_take_back(ucontext_t *context) {
  if (!resume_state.mask_change || context_pc(context) != resume_state.running_at)
    return false;
  stepping_stop(context);
  context_set_pc(context, resume_state.pc);
  return true;
}

void resume_retry(ucontext_t *context) {
  resume_state.retry_pc = context->uc_mcontext.gregs[REG_RIP];
  resume_state.flags_set_aside = context->uc_mcontext.fpregs->mxcsr & TRAP_ALL;
  context->uc_mcontext.fpregs->mxcsr &= ~TRAP_ALL;
}

unsigned resume_finish_retry(ucontext_t *context) {
  if (resume_state.retry_pc != (uint64_t)context->uc_mcontext.gregs[REG_RIP])
    return 0;
  unsigned raised = traps_suspected_in(context);
  context->uc_mcontext.fpregs->mxcsr |= resume_state.flags_set_aside;
  resume_state.retry_pc = 0;
  return raised;
}
