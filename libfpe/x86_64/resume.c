#include "libfpe/x86_64/resume.h"

#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/state.h"

#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

enum { POOL_SIZE = 1 << 16, MAX_POOLS = 256, MAX_LENGTH = 15, TRAP_FLAG = 0x100 };

struct resume_stub {
  uint8_t code[136];
  uint64_t pc;
  uint8_t original[MAX_LENGTH];
  uint8_t length;
};

static struct pool {
  struct resume_stub *stubs;
  size_t used;
} pools[MAX_POOLS];
static size_t pool_count;

_Thread_local struct resume_state resume_state;

// Whether a 32-bit displacement from anywhere in a pool at `start` reaches `target`, if any.
static bool pool_reaches(const void *start, uint64_t target) {
  int64_t distance = (int64_t)(target - (uintptr_t)start);
  return !target || (distance > INT32_MIN + POOL_SIZE && distance < INT32_MAX);
}

// Tries ever further below `target` first: the heap grows into the space above an executable.
static struct resume_stub *pool_map(uint64_t target) {
  for (int attempt = 0; attempt < 64; attempt++) {
    uint64_t distance = ((uint64_t)1 << (attempt / 4 + 15)) / 4 * (4 + attempt % 4);
    uint64_t hint = distance < target ? target - distance : target + distance;
    void *start = mmap(target ? (void *)(hint & -(uint64_t)POOL_SIZE) : NULL, POOL_SIZE,
                       PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
      break;
    if (pool_reaches(start, target))
      return start;
    munmap(start, POOL_SIZE);
  }
  return NULL;
}

static struct resume_stub *stub_allocate(uint64_t target) {
  for (struct pool *pool = pools; pool < pools + MAX_POOLS; pool++) {
    if (pool == pools + pool_count) {
      pool->stubs = pool_map(target);
      if (!pool->stubs)
        break;
      pool_count++;
    }
    if (pool->used < POOL_SIZE / sizeof *pool->stubs && pool_reaches(pool->stubs, target))
      return &pool->stubs[pool->used++];
  }
  return NULL;
}

// Emits `opcode` with `field` of the running thread's resume_state as its memory operand.
static uint8_t *emit_on_state(uint8_t *at, const char *opcode, unsigned reg, const void *field) {
  int32_t offset = (int32_t)((uintptr_t)field - thread_pointer());
  *at++ = 0x64; // %fs
  at = mempcpy(at, opcode, strlen(opcode));
  *at++ = (uint8_t)(reg << 3 | 4);
  *at++ = 0x25; // no base and no index
  return mempcpy(at, &offset, sizeof offset);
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
  at = mempcpy(at, "\xff\x25\0\0\0\0", 6); // jmp *0(%rip)
  memcpy(at, &next, sizeof next);
}

bool resume_stub_fits(const struct resume_stub *stub, uint64_t pc) {
  return stub->pc == pc && memcmp(stub->original, (const void *)pc, stub->length) == 0;
}

const struct resume_stub *resume_stub_get(uint64_t pc, unsigned length,
                                          unsigned displacement_offset) {
  int32_t displacement = 0;
  if (length == 0 || length > MAX_LENGTH ||
      (displacement_offset && displacement_offset + sizeof displacement > length))
    return NULL;
  for (const struct pool *pool = pools; pool < pools + pool_count; pool++)
    for (size_t i = 0; i < pool->used; i++)
      if (resume_stub_fits(&pool->stubs[i], pc))
        return &pool->stubs[i];

  if (displacement_offset)
    memcpy(&displacement, (const char *)pc + displacement_offset, sizeof displacement);
  uint64_t target = displacement_offset ? pc + length + displacement : 0;
  struct resume_stub *stub = stub_allocate(target);
  if (!stub)
    return NULL;
  stub->pc = pc;
  stub->length = (uint8_t)length;
  memcpy(stub->original, (const void *)pc, length);
  emit_return(mempcpy(stub->code, stub->original, length), pc + length);
  if (displacement_offset) {
    displacement = (int32_t)(target - (uintptr_t)(stub->code + length));
    memcpy(stub->code + displacement_offset, &displacement, sizeof displacement);
  }
  return stub;
}

void resume_simd(ucontext_t *context, const struct resume_stub *stub, unsigned masked) {
  greg_t *registers = context->uc_mcontext.gregs;
  masked &= traps_simd(traps_enabled_in(context));
  traps_disable_in(context, traps_make(masked, 0));
  resume_state.mask_change = -(int32_t)(masked << MXCSR_MASK_SHIFT);
  resume_state.pc = registers[REG_RIP];
  resume_state.stepping = !stub;
  if (stub)
    registers[REG_RIP] = (greg_t)stub->code;
  else
    registers[REG_EFL] |= TRAP_FLAG;
  resume_state.running_at = registers[REG_RIP];
}

unsigned resume_masked(void) {
  return (unsigned)-resume_state.mask_change >> MXCSR_MASK_SHIFT;
}

void resume_keep_masked(unsigned exceptions) {
  resume_state.mask_change = -(int32_t)((resume_masked() & ~exceptions) << MXCSR_MASK_SHIFT);
}

static void masks_lift(ucontext_t *context) {
  context->uc_mcontext.fpregs->mxcsr += resume_state.mask_change;
  if (resume_state.stepping)
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  resume_state.mask_change = 0;
  resume_state.stepping = false;
}

bool resume_finish_step(ucontext_t *context) {
  if (!resume_state.stepping)
    return false;
  masks_lift(context);
  return true;
}

bool resume_take_back(ucontext_t *context) {
  greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
  if (!resume_state.mask_change || (uint64_t)*pc != resume_state.running_at)
    return false;
  masks_lift(context);
  *pc = (greg_t)resume_state.pc;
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
