#include "libfpe/x86_64/frames.h"

enum { LARGEST_GUESSED_FRAME = 1 << 14, LARGEST_REALIGNMENT = 256, MOST_PUSHES = 8 };

struct fpe_raw_frame frame_of_context(const ucontext_t *context) {
  static const int in_dwarf_order[FPE_FRAME_REGISTERS] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  struct fpe_raw_frame frame = {
      .pc = context->uc_mcontext.gregs[REG_RIP], .exact = true, .known = FRAME_ALL};
  for (int number = 0; number < FPE_FRAME_REGISTERS; number++)
    frame.registers[number] = context->uc_mcontext.gregs[in_dwarf_order[number]];
  return frame;
}

// gcc's unwinder can only start from its caller. This one's unwind table claims that it is a signal
// frame, and that the interrupted registers are in the array at %rbx.
__asm__(".text\n"
        ".globl frames_unwind_from\n"
        ".hidden frames_unwind_from\n"
        ".type frames_unwind_from, @function\n"
        "frames_unwind_from:\n"
        "  .cfi_startproc\n"
        "  .cfi_signal_frame\n"
        "  push %rbx\n"
        "  mov %rdi, %rbx\n"
        "  mov %rsi, %rdi\n"
        "  mov %rdx, %rsi\n"
        "  .cfi_escape 0x0f, 3, 0x73, 8 * 7, 0x06\n" // the frame address is *(%rbx + 8 * FRAME_SP)
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16\n"
        "  .cfi_escape 0x10, \\n, 3, 0x73, (8 * \\n & 0x7f) + 0x80, \\n / 16\n" // at %rbx + 8 * n
        "  .endr\n"
        "  call _Unwind_Backtrace@PLT\n"
        "  pop %rbx\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size frames_unwind_from, . - frames_unwind_from\n");

const uint64_t *frame_pc_slot(const struct fpe_raw_frame *callee,
                              const struct fpe_raw_frame *caller) {
  const ucontext_t *signal_frame = (const void *)callee->registers[FRAME_SP];
  return caller->exact ? (const uint64_t *)&signal_frame->uc_mcontext.gregs[REG_RIP]
                       : (const uint64_t *)caller->registers[FRAME_SP] - 1;
}

// A function that realigns its stack puts a copy of its return address there.
bool frame_keeps_pointer(const struct fpe_raw_frame *callee, const struct fpe_raw_frame *caller) {
  const uint64_t *saved = (const void *)callee->registers[FRAME_FP];
  return !caller->exact && (uintptr_t)saved >= callee->registers[FRAME_SP] &&
         caller->registers[FRAME_SP] - callee->registers[FRAME_FP] - 2 * sizeof *saved <=
             LARGEST_REALIGNMENT &&
         (uintptr_t)saved % sizeof *saved == 0 && saved[1] == caller->pc;
}

const uint64_t *frame_pointer_slot(const struct fpe_raw_frame *callee,
                                   const struct fpe_raw_frame *caller) {
  const ucontext_t *signal_frame = (const void *)callee->registers[FRAME_SP];
  if (caller->exact)
    return (const uint64_t *)&signal_frame->uc_mcontext.gregs[REG_RBP];
  if (frame_keeps_pointer(callee, caller))
    return (const uint64_t *)callee->registers[FRAME_FP];
  const uint64_t *slot = frame_pc_slot(callee, caller);
  for (int i = 0; i < MOST_PUSHES && (uintptr_t)slot > callee->registers[FRAME_SP]; i++)
    if (*--slot == caller->registers[FRAME_FP])
      return slot;
  return NULL;
}

static struct fpe_raw_frame frame_returned_to(const struct fpe_raw_frame *callee,
                                              const uint64_t *slot, uint32_t known) {
  struct fpe_raw_frame caller = *callee;
  caller.exact = false;
  caller.known = known;
  caller.pc = caller.registers[FRAME_PC] = *slot;
  caller.registers[FRAME_SP] = (uintptr_t)(slot + 1);
  return caller;
}

struct fpe_raw_frame frame_above_entry(const struct fpe_raw_frame *entered) {
  return frame_returned_to(entered, (const void *)entered->registers[FRAME_SP], FRAME_PRESERVED);
}

struct fpe_raw_frame frame_above_pointer(const struct fpe_raw_frame *frame) {
  const uint64_t *saved = (const void *)frame->registers[FRAME_FP];
  if ((uintptr_t)saved - frame->registers[FRAME_SP] > LARGEST_GUESSED_FRAME)
    return (struct fpe_raw_frame){0};
  struct fpe_raw_frame caller =
      frame_returned_to(frame, saved + 1, 1 << FRAME_FP | 1 << FRAME_SP | 1 << FRAME_PC);
  caller.registers[FRAME_FP] = *saved;
  return caller;
}
