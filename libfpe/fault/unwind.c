// The unwinder is a private copy of gcc's. It trusts the stack, so it runs in memory_guard().
#include "libfpe/fault/unwind.h"

#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/frames.h"

#include <string.h>

struct walk {
  struct stack *stack;
  struct fpe_raw_frame last; // the outermost so far
  size_t steps;
  int to_skip; // of the frames that the unwinder gives next
  bool is_over;
  const uint64_t *pointer_address; // of the frame pointer of `last`, as in a stack_slot
  bool is_pointer_lost;
};

uint64_t stack_function_at(uint64_t pc) {
  return (uintptr_t)_Unwind_FindEnclosingFunction((void *)(pc + 1)); // it expects a return address
}

static struct stack_slot walk_take_slot(struct walk *walk, const struct fpe_raw_frame *caller) {
  const struct fpe_raw_frame *callee = &walk->last;
  const uint64_t *address = frame_pc_slot(callee, caller);
  struct stack_slot slot = {address, *address, walk->pointer_address, 0};
  if (!walk->is_pointer_lost && frame_keeps_pointer(callee, caller))
    slot.pointer = callee->registers[FRAME_FP];
  if (caller->registers[FRAME_FP] != callee->registers[FRAME_FP]) {
    walk->pointer_address = frame_pointer_slot(callee, caller);
    walk->is_pointer_lost = !walk->pointer_address;
  }
  return slot;
}

static void walk_add(struct walk *walk, const struct fpe_raw_frame *frame) {
  struct stack *stack = walk->stack;
  if (walk->steps > 0 && !module_is_ours(walk->last.pc))
    stack->frames[stack->count - 1].cfa = frame->registers[FRAME_SP];
  walk->is_over = (walk->steps > 0 && !frame->pc) || walk->steps == FPE_RECORD_MAX_FRAMES - 1;
  if (walk->is_over)
    return;
  if (!module_is_ours(frame->pc))
    stack->frames[stack->count++] = *frame;
  if (walk->steps++ > 0) {
    stack->slots[stack->slot_count] = walk_take_slot(walk, frame);
    stack->slot_count++;
  }
  walk->last = *frame;
}

static _Unwind_Reason_Code frame_visit(struct _Unwind_Context *context, void *argument) {
  struct walk *walk = argument;
  if (walk->to_skip-- > 0)
    return _URC_NO_REASON;
  int is_exact;
  struct fpe_raw_frame frame = {.pc = _Unwind_GetIPInfo(context, &is_exact)};
  frame.exact = is_exact;
  frame.known = is_exact ? FRAME_ALL : walk->last.known & FRAME_PRESERVED;
  for (int number = 0; number < FPE_FRAME_REGISTERS; number++)
    if ((frame.known >> number & 1) && number != FRAME_SP && number != FRAME_PC)
      frame.registers[number] = _Unwind_GetGR(context, number);
  frame.registers[FRAME_SP] = _Unwind_GetCFA(context);
  frame.registers[FRAME_PC] = frame.pc;
  walk_add(walk, &frame);
  return walk->is_over ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// The instruction that a frame is in: a return address may lie past the end of its function.
static uint64_t frame_place(const struct fpe_raw_frame *frame) {
  return frame->pc - !frame->exact;
}

static void walk_on(void *argument) {
  struct walk *walk = argument;
  for (size_t before = 0; !walk->is_over && walk->steps > before;) {
    before = walk->steps;
    struct fpe_raw_frame from = walk->last;
    if (stack_function_at(frame_place(&from))) {
      from.registers[FRAME_PC] = frame_place(&from);
      walk->to_skip = 2;
      frames_unwind_from(from.registers, frame_visit, walk);
    } else if ((from = frame_above_pointer(&from)).pc) {
      walk_add(walk, &from);
    }
  }
}

// After a call through a bad pointer there is no code to unwind, but the return address is on top.
static void call_undo(void *argument) {
  struct walk *walk = argument;
  struct fpe_raw_frame caller = frame_above_entry(&walk->last);
  if (!module_path_at(walk->last.pc, NULL) && module_path_at(caller.pc, NULL))
    walk_add(walk, &caller);
}

// Makes `pc` the innermost frame. An x87 trap may arrive in a later callee, or after a return.
static void innermost_set(uint64_t pc, struct stack *stack) {
  uint64_t function = stack_function_at(pc);
  size_t same = function ? 0 : stack->count;
  while (same < stack->count && stack_function_at(frame_place(&stack->frames[same])) != function)
    same++;
  if (same < stack->count) {
    stack->count -= same;
    memmove(stack->frames, stack->frames + same, stack->count * sizeof *stack->frames);
  } else {
    memmove(stack->frames + 1, stack->frames, stack->count++ * sizeof *stack->frames);
    stack->frames[0] = (struct fpe_raw_frame){0};
  }
  stack->frames[0].pc = pc;
  stack->frames[0].exact = true;
}

static void past_recall(const struct past_stack *past, struct stack *stack) {
  for (stack->count = stack->slot_count = 0; stack->count < past->count; stack->count++)
    stack->frames[stack->count] =
        (struct fpe_raw_frame){.pc = past->return_addresses[stack->count]};
}

void stack_unwind(const struct fault *fault, struct stack *stack) {
  if (fault->past) {
    past_recall(fault->past, stack);
    return;
  }
  struct walk walk = {.stack = stack};
  struct fpe_raw_frame innermost = frame_of_context(fault->context);
  stack->count = stack->slot_count = 0;
  walk_add(&walk, &innermost);
  if (!fault->raised && fault->info && fault->info->si_signo == SIGSEGV &&
      (uintptr_t)fault->info->si_addr == fault->pc)
    memory_guard(call_undo, &walk);
  memory_guard(walk_on, &walk);
  if (stack->count == 0 || fault->pc != context_pc(fault->context))
    innermost_set(fault->pc, stack);
}
