// Built with general registers only. A stub may not move the stack pointer before its instruction
// has run, so it keeps all that it saves in thread-local storage.
#include "libfpe/x86_64/hot_stub.h"

#include "libfpe/interpose/signals.h"
#include "libfpe/patch/patch.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/origins/tagging.h"
#include "libfpe/x86_64/state.h"
#include "libfpe/x86_64/stubs.h"

#include <string.h>

enum { RAX, RSP = 4, RBP, GENERALS = 16, VECTOR_SIZE = 64, LONGEST_PART = 256 };

// hot_finish has the offsets of the members up to `run`.
struct scratch {
  uint64_t general[GENERALS]; // the program's, after the instruction
  uint64_t flags;             // the same, as lahf and seto give them
  uint64_t next;
  uint32_t modes;       // the program's MXCSR; 0 once it is back in force
  uint32_t work;        // MXCSR for the instruction, after it, and as it is to be left
  uint64_t is_deciding; // so the registers are not the program's
  struct hot_run run;
  uint64_t flags_before;
  _Alignas(8) uint8_t overwritten[VECTOR_SIZE], result[VECTOR_SIZE],
      inputs[FPE_GUARD_INPUTS][VECTOR_SIZE];
  uint8_t sources[FPE_MAKER_SOURCES][VECTOR_SIZE];
  uint16_t mask;
};
_Static_assert(offsetof(struct scratch, flags) == 128 && offsetof(struct scratch, run) == 160 &&
                   offsetof(struct hot_run, counters) == 24,
               "hot_finish has these");

__attribute__((used)) static _Thread_local struct scratch hot_scratch;
static const struct hot_stub *_Atomic newest;

extern const char hot_finish[], hot_restart[], hot_end[];

// The stub jumps here with the thread-local offset of hot_scratch in %rax, and the program's %rax
// saved.
__asm__(".text\n"
        ".macro hot_each move\n"
        "  .set at, 8\n"
        "  .irp name, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "    \\move \\name\n"
        "    .set at, at + 8\n"
        "  .endr\n"
        ".endm\n"
        ".macro hot_save name\n  mov %\\name, %fs:at(%rax)\n.endm\n"
        ".macro hot_load name\n  mov %fs:at(%rax), %\\name\n.endm\n"
        ".balign 64\n"
        "hot_finish:\n"
        "  hot_each hot_save\n"
        "  mov %rax, %rcx\n"
        "  lahf\n"
        "  seto %al\n"
        "  mov %rax, %fs:128(%rcx)\n"
        "  stmxcsr %fs:148(%rcx)\n"
        "  movb $1, %fs:152(%rcx)\n"
        "hot_restart:\n"
        "  mov hot_scratch@gottpoff(%rip), %rbx\n"
        "  mov %fs:32(%rbx), %rsp\n"
        "  add $-128, %rsp\n"
        "  and $-16, %rsp\n"
        "  call hot_conclude\n"
        "  mov %eax, %fs:148(%rbx)\n"
        "  ldmxcsr %fs:148(%rbx)\n"
        "  lea 184(%rbx), %rcx\n"
        "  jmp 2f\n"
        "1:lock incq (%rax)\n"
        "  add $8, %rcx\n"
        "2:mov %fs:(%rcx), %rax\n"
        "  test %rax, %rax\n"
        "  jnz 1b\n"
        "  mov %fs:128(%rbx), %rax\n"
        "  add $0x7f, %al\n"
        "  sahf\n"
        "  mov %rbx, %rax\n"
        "  hot_each hot_load\n"
        "  movl $0, %fs:144(%rax)\n"
        "  movb $0, %fs:152(%rax)\n"
        "  jmp *%fs:136(%rax)\n"
        "hot_end:\n");

// The stub loads the result again as it leaves.
static void result_tag(struct scratch *own, const struct fpe_maker *maker) {
  const struct maker_operands operands = {(const uint8_t(*)[VECTOR_SIZE])own->sources, own->general,
                                          own->mask};
  for (unsigned left = tagging_find_lanes(maker, &operands); left; left &= left - 1)
    tagging_apply(own->result + (size_t)__builtin_ctz(left) * maker->lane_size, maker->lane_size,
                  own->run.tag);
}

__attribute__((used)) static uint32_t hot_conclude(void) {
  struct scratch *own = &hot_scratch;
  const struct hot_stub *stub = own->run.stub;
  own->next = (uintptr_t)stub->code + stub->leave_offset;
  own->run.counters[0] = NULL;
  if (!own->modes) // it was undone to trap, and another thread has changed its operand since
    return own->work;
  own->run.sp = own->general[RSP];
  own->run.fp = own->general[RBP];
  own->run.trapping = ~own->modes >> MXCSR_MASK_SHIFT & TRAP_ALL;
  own->run.raised = own->work & own->run.trapping;
  own->run.tag = 0;
  const enum hot_way way = hot_decide(&own->run);
  if (way != HOT_TRAP && own->run.tag && stub->maker.lane_count)
    result_tag(own, &stub->maker);
  if (way == HOT_RETIRE)
    own->next = (uintptr_t)stub->code + stub->retire_offset;
  if (way != HOT_TRAP)
    return own->modes | (own->work & TRAP_ALL);
  own->next = (uintptr_t)stub->code + stub->undo_offset;
  own->run.counters[0] = NULL;
  return own->modes;
}

// Guards.

static uint64_t lane_read(const uint8_t *vector, size_t lane, size_t size) {
  uint64_t wide;
  uint32_t narrow;
  __builtin_memcpy(&narrow, vector + lane * size, sizeof narrow);
  if (size == sizeof narrow)
    return narrow;
  __builtin_memcpy(&wide, vector + lane * size, sizeof wide);
  return wide;
}

static uint64_t input_read(const struct fpe_guard *guard, size_t input, size_t lane) {
  enum { LOW_FLAGS = 0xd5, OVERFLOW_SHIFT = 11 };
  const struct scratch *own = &hot_scratch;
  switch (guard->inputs[input].file) {
  case FPE_FILE_VECTOR:
    return lane_read(own->inputs[input], lane, guard->lane_size);
  case FPE_FILE_MASK:
    return own->inputs[input][lane / 8] >> lane % 8 & 1;
  default:
    return (own->flags_before >> 8 & LOW_FLAGS) | (own->flags_before & 1) << OVERFLOW_SHIFT;
  }
}

bool hot_guard_holds(const struct fpe_guard *guard) {
  const struct scratch *own = &hot_scratch;
  const bool is_wide = guard->lane_size == sizeof(double);
  const uint64_t size_bits = is_wide ? INT64_MAX : INT32_MAX;
  const uint64_t largest = is_wide ? 0x7fefffffffffffff : 0x7f7fffff;
  unsigned suspects = guard->lane_count == 1;
  for (size_t lane = 0; guard->lane_count > 1 && lane < guard->lane_count; lane++)
    suspects |= ((lane_read(own->result, lane, guard->lane_size) & size_bits) >= largest) << lane;
  if (!suspects || (suspects & ~guard->proven_lanes))
    return false;
  for (size_t i = 0; i < FPE_GUARD_INPUTS && guard->inputs[i].file; i++) {
    if (guard->inputs[i].file != own->run.stub->inputs[i].file ||
        guard->inputs[i].number != own->run.stub->inputs[i].number)
      return false;
    for (unsigned left = suspects; left; left &= left - 1)
      if (input_read(guard, i, __builtin_ctz(left)) != guard->values[i])
        return false;
  }
  return true;
}

// The code.

enum direction { SAVE, LOAD };

static uint8_t *emit_move(uint8_t *at, enum direction direction, struct fpe_register_name name,
                          size_t width, const void *field) {
  const uint8_t high = name.number >> 3 & 1, higher = name.number >> 4;
  const uint8_t vector = direction == LOAD ? 0x10 : 0x11; // movups
  uint8_t code[5], *end = code;
  if (name.file == FPE_FILE_GENERAL) {
    *end++ = 0x48 | high << 2;
    *end++ = direction == LOAD ? 0x8b : 0x89;
  } else if (name.file == FPE_FILE_MASK) {
    end = mempcpy(end, direction == LOAD ? "\xc5\xf8\x90" : "\xc5\xf8\x91", 3); // kmovw
  } else if (name.file != FPE_FILE_VECTOR) {
    return at;
  } else if (width == VECTOR_SIZE || higher) {
    end = mempcpy(end,
                  (const uint8_t[]){0x62, 0x61 | !high << 7 | !higher << 4, 0x7c,
                                    (width / 32) << 5 | 8, vector},
                  5);
  } else if (width) {
    end = mempcpy(end, (const uint8_t[]){0xc5, 0x78 | !high << 7 | (width / 32) << 2, vector}, 3);
  } else {
    end = mempcpy(end, (const uint8_t[]){0x40 | high << 2, 0x0f, vector}, 3);
  }
  return stub_write_on_thread(at, code, end - code, name.number & 7, field);
}

#define EMIT(at, code) mempcpy(at, code, sizeof(code) - 1)
#define EMIT_ON(at, opcode, reg, field)                                                            \
  stub_write_on_thread(at, opcode, sizeof(opcode) - 1, reg, field)

static uint8_t *emit_before(uint8_t *at, const struct hot_stub *stub) {
  enum { LDMXCSR = 2, STMXCSR };
  struct scratch *own = &hot_scratch;
  at = emit_move(at, SAVE, stub->outcome.result, stub->outcome.width, own->overwritten);
  for (size_t i = 0; i < FPE_GUARD_INPUTS; i++)
    at = emit_move(at, SAVE, stub->inputs[i], stub->outcome.width, own->inputs[i]);
  for (size_t i = 0; i < FPE_MAKER_SOURCES; i++)
    at = emit_move(at, SAVE, stub->maker.sources[i], stub->outcome.width, own->sources[i]);
  at = emit_move(at, SAVE, stub->maker.mask, 0, &own->mask);
  at = EMIT_ON(at, "\x48\x89", RAX, own->general);
  at = mempcpy(EMIT(at, "\x48\xb8"), &(uintptr_t){(uintptr_t)stub}, sizeof(uintptr_t));
  at = EMIT_ON(at, "\x48\x89", RAX, &own->run.stub);
  at = EMIT(at, "\x9f\x0f\x90\xc0"); // lahf; seto %al
  at = EMIT_ON(at, "\x48\x89", RAX, &own->flags_before);
  at = EMIT_ON(at, "\x0f\xae", STMXCSR, &own->modes);
  at = EMIT_ON(at, "\x8b", RAX, &own->modes);
  at = EMIT(at, "\x83\xe0\xc0\x0d\x80\x1f\0\0"); // clear the flags, and set the masks
  at = EMIT_ON(at, "\x89", RAX, &own->work);
  at = EMIT_ON(at, "\x0f\xae", LDMXCSR, &own->work);
  at = EMIT_ON(at, "\x48\x8b", RAX, &own->flags_before);
  at = EMIT(at, "\x04\x7f\x9e"); // add $0x7f, %al; sahf
  return EMIT_ON(at, "\x48\x8b", RAX, own->general);
}

// It ends where the patch jumps back. Sets the offsets of the ways on from hot_finish.
static uint8_t *emit_after(uint8_t *start, struct hot_stub *stub) {
  struct scratch *own = &hot_scratch;
  const size_t offset = stub->copy_offset + stub->instruction.length;
  const int32_t own_offset = (int32_t)((uintptr_t)own - thread_pointer());
  uint8_t *at = start;
  if (stub->outcome.result.file == FPE_FILE_VECTOR)
    at = emit_move(at, SAVE, stub->outcome.result, stub->outcome.width, own->result);
  at = EMIT_ON(at, "\x48\x89", RAX, own->general);
  at = mempcpy(EMIT(at, "\x48\xc7\xc0"), &own_offset, sizeof own_offset);
  at = stub_write_movable_jump(at, (uintptr_t)hot_finish);

  stub->undo_offset = offset + (at - start);
  at = EMIT_ON(at, "\x48\x8b", RAX, own->general);
  at = emit_move(at, LOAD, stub->outcome.result, stub->outcome.width, own->overwritten);
  const int32_t back = (int32_t)(stub->copy_offset - (offset + (at + 5 - start)));
  at = mempcpy(EMIT(at, "\xe9"), &back, sizeof back);

  stub->retire_offset = offset + (at - start);
  *at++ = BREAKPOINT;
  stub->leave_offset = offset + (at - start);
  if (stub->maker.lane_count)
    at = emit_move(at, LOAD, stub->outcome.result, stub->outcome.width, own->result);
  return EMIT_ON(at, "\x48\x8b", RAX, own->general);
}

bool hot_stub_install(struct hot_stub *stub) {
  uint8_t before[LONGEST_PART], after[LONGEST_PART];
  stub->copy_offset = emit_before(before, stub) - before;
  const struct patch_code code = {before, after, stub->copy_offset, emit_after(after, stub) - after,
                                  &stub->code};
  stub->size = code.before_size + stub->instruction.length + code.after_size + STUB_JUMP_SIZE;
  stub->older = newest;
  while (!__atomic_compare_exchange_n((const struct hot_stub **)&newest, &stub->older, stub, false,
                                      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
    continue;
  return patch_install(&stub->instruction, &code);
}

// Signals.

bool hot_stub_is_masking(void) {
  return hot_scratch.modes;
}

bool hot_stub_keeps(uint64_t address) {
  return address - (uintptr_t)&hot_scratch < sizeof hot_scratch;
}

bool hot_stub_claim_signal(const siginfo_t *info, ucontext_t *context) {
  struct scratch *own = &hot_scratch;
  const struct hot_stub *stub = own->run.stub;
  if (!stub || signal_was_sent(info))
    return false;
  const uint64_t offset = context_pc(context) - (uintptr_t)stub->code;
  if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL && offset == stub->leave_offset) {
    patch_remove(stub->instruction.address);
    return true;
  }
  if (info->si_signo != SIGTRAP && offset == stub->copy_offset) {
    context_set_pc(context, stub->instruction.address);
    if (own->modes)
      context->uc_mcontext.fpregs->mxcsr = own->modes;
    own->modes = 0;
  }
  return false;
}

static const struct hot_stub *stub_at(uint64_t pc) {
  const struct hot_stub *stub = newest;
  while (stub && !(stub->code && pc - (uintptr_t)stub->code < stub->size))
    stub = stub->older;
  return stub;
}

// Those of a stub's instruction have been claimed.
static bool is_own_fault(const siginfo_t *info) {
  return (info->si_signo == SIGFPE || info->si_signo == SIGTRAP) && !signal_was_sent(info);
}

void hot_stub_interrupt(void (*handle)(int, siginfo_t *, void *), siginfo_t *info,
                        ucontext_t *context) {
  static const int by_number[GENERALS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                          REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15};
  struct scratch *own = &hot_scratch;
  const uint64_t pc = context_pc(context);
  const bool is_finishing = pc >= (uintptr_t)hot_finish && pc < (uintptr_t)hot_end;
  const struct hot_stub *stub = is_finishing || own->is_deciding ? own->run.stub
                                : is_own_fault(info)             ? NULL
                                                                 : stub_at(pc);
  if (!stub) {
    handle(info->si_signo, info, context);
    return;
  }
  greg_t *registers = context->uc_mcontext.gregs;
  uint32_t *mxcsr = &context->uc_mcontext.fpregs->mxcsr;
  const struct scratch interrupted = *own;
  const mcontext_t true_state = context->uc_mcontext;
  const uint32_t true_mxcsr = *mxcsr;
  const bool has_run = pc - (uintptr_t)stub->code > stub->copy_offset;
  const uint64_t shown = stub->instruction.address + (has_run ? stub->instruction.length : 0);
  for (size_t i = 0; own->is_deciding && i < GENERALS; i++)
    registers[by_number[i]] = (greg_t)own->general[i];
  context_set_pc(context, shown);
  *mxcsr = own->modes ?: true_mxcsr;
  own->modes = own->is_deciding = 0;

  handle(info->si_signo, info, context);
  if (context_pc(context) != shown) // the program's handler has sent it elsewhere
    return;
  *own = interrupted;
  *mxcsr = true_mxcsr;
  context->uc_mcontext = true_state;
  if (own->is_deciding && !is_finishing) // what it was reading may have moved
    context_set_pc(context, (uintptr_t)hot_restart);
}
