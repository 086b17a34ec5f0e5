#include "traps/x86_64/execute.h"

#include <cpuid.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

// One mapping holds the memory operand, the signal stack and the code, within reach of a 32-bit
// displacement.
enum {
  OPERAND_AREA = 4096,
  STACK_AREA = 1 << 16,
  SLOT_SIZE = 48,
  MAPPING_SIZE = OPERAND_AREA + STACK_AREA + SLOT_SIZE * FPE_EXECUTE_CAPACITY,
};

enum saving { SAVE_NOTHING, SAVE_BY_FXSAVE, SAVE_BY_XSAVE };

static const int caught_signals[] = {SIGFPE, SIGILL, SIGSEGV};
enum { CAUGHT_COUNT = sizeof caught_signals / sizeof *caught_signals };

static struct {
  const struct fpe_machine *machine;
  uint8_t *mapping;
  size_t slot_count;
  struct sigaction old_actions[CAUGHT_COUNT];
  stack_t old_stack;
  sigjmp_buf escape;
  volatile sig_atomic_t running, signal, mxcsr;
} executor;

// Loads every register, the stack pointer too, and jumps to `entry`, which ends by jumping to
// fpe_execute_leave. Of the flags only the arithmetic ones and the direction are loaded.
void fpe_execute_enter(const uint8_t *entry, uint8_t *xsave, uint64_t *general, enum saving saving);
void fpe_execute_leave(void);
_Static_assert(offsetof(struct fpe_registers, flags) ==
                   offsetof(struct fpe_registers, general) + 128,
               "the assembly finds the flags after the general registers");

__asm__(
    ".pushsection .text\n"
    ".lcomm host_stack, 8; .lcomm guest_entry, 8; .lcomm guest_general, 8; .lcomm guest_rax, 8\n"
    ".macro each_register operation\n"
    "  .set place, 8\n"
    "  .irp name, rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
    "    \\operation \\name\n"
    "    .set place, place + 8\n"
    "  .endr\n"
    ".endm\n"
    ".macro load_register name\n mov place(%rax), %\\name\n.endm\n"
    ".macro store_register name\n mov %\\name, place(%rax)\n.endm\n"
    ".globl fpe_execute_enter, fpe_execute_leave\n"
    ".hidden fpe_execute_enter, fpe_execute_leave\n"
    "fpe_execute_enter:\n"
    "  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
    "  push %rax; stmxcsr (%rsp); push %rsi; push %rcx\n"
    "  mov %rsp, host_stack(%rip); mov %rdi, guest_entry(%rip); mov %rdx, guest_general(%rip)\n"
    "  cmp $1, %ecx; jb 2f; ja 1f\n"
    "  fxrstor64 (%rsi); jmp 2f\n"
    "1:mov $0xe7, %eax; xor %edx, %edx; xrstor64 (%rsi)\n"
    "2:mov guest_general(%rip), %rax\n"
    "  mov 128(%rax), %rcx; and $0xcd5, %ecx; push %rcx; popf\n"
    "  each_register load_register\n"
    "  mov (%rax), %rax; jmp *guest_entry(%rip)\n"
    "fpe_execute_leave:\n"
    "  mov %rax, guest_rax(%rip); mov guest_general(%rip), %rax\n"
    "  each_register store_register\n"
    "  mov guest_rax(%rip), %rcx; mov %rcx, (%rax)\n"
    "  mov host_stack(%rip), %rsp; pushf; pop 128(%rax); cld\n"
    "  pop %rcx; pop %rsi\n"
    "  cmp $1, %ecx; jb 3f; ja 1f\n"
    "  fxsave64 (%rsi); jmp 2f\n"
    "1:mov $0xe7, %eax; xor %edx, %edx; xsave64 (%rsi); vzeroupper\n"
    "2:fninit; ldmxcsr (%rsp)\n"
    "3:pop %rax; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
    ".popsection");

static void catch_signal(int number, siginfo_t *info, void *context) {
  (void)info;
  if (!executor.running) { // a fault of our own
    signal(number, SIG_DFL);
    return;
  }
  executor.signal = number;
  executor.mxcsr = (sig_atomic_t)((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr;
  siglongjmp(executor.escape, 1);
}

// A stored record may come from another kind of processor.
static bool has_our_layout(const struct fpe_machine *machine) {
  for (unsigned component = 2; component < 8; component++) {
    unsigned size, offset = 0, unused, recorded = machine->fault->xsave_offsets[component];
    if (recorded && (!__get_cpuid_count(0xd, component, &size, &offset, &unused, &unused) ||
                     offset != recorded))
      return false;
  }
  return true;
}

bool fpe_execute_open(const struct fpe_machine *machine) {
  if (!has_our_layout(machine))
    return false;
  uint8_t *mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return false;
  executor.machine = machine;
  executor.mapping = mapping;
  executor.slot_count = 0;
  sigaltstack(&(stack_t){.ss_sp = mapping + OPERAND_AREA, .ss_size = STACK_AREA},
              &executor.old_stack);
  const struct sigaction action = {.sa_sigaction = catch_signal,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  sigset_t caught;
  sigemptyset(&caught);
  for (int i = 0; i < CAUGHT_COUNT; i++) {
    sigaction(caught_signals[i], &action, &executor.old_actions[i]);
    sigaddset(&caught, caught_signals[i]);
  }
  sigprocmask(SIG_UNBLOCK, &caught, NULL);
  return true;
}

void fpe_execute_close(void) {
  for (int i = 0; i < CAUGHT_COUNT; i++)
    sigaction(caught_signals[i], &executor.old_actions[i], NULL);
  sigaltstack(&executor.old_stack, NULL);
  munmap(executor.mapping, MAPPING_SIZE);
}

static bool category_is_contained(const ZydisDecodedInstruction *info) {
  switch (info->meta.category) {
  case ZYDIS_CATEGORY_ADOX_ADCX:
  case ZYDIS_CATEGORY_AES:
  case ZYDIS_CATEGORY_AVX:
  case ZYDIS_CATEGORY_AVX2:
  case ZYDIS_CATEGORY_AVX512:
  case ZYDIS_CATEGORY_AVX512_BITALG:
  case ZYDIS_CATEGORY_AVX512_VBMI:
  case ZYDIS_CATEGORY_BINARY:
  case ZYDIS_CATEGORY_BITBYTE:
  case ZYDIS_CATEGORY_BLEND:
  case ZYDIS_CATEGORY_BMI1:
  case ZYDIS_CATEGORY_BMI2:
  case ZYDIS_CATEGORY_BROADCAST:
  case ZYDIS_CATEGORY_CMOV:
  case ZYDIS_CATEGORY_COMPRESS:
  case ZYDIS_CATEGORY_CONFLICT:
  case ZYDIS_CATEGORY_CONVERT:
  case ZYDIS_CATEGORY_DATAXFER:
  case ZYDIS_CATEGORY_EXPAND:
  case ZYDIS_CATEGORY_FCMOV:
  case ZYDIS_CATEGORY_FLAGOP:
  case ZYDIS_CATEGORY_FMA4:
  case ZYDIS_CATEGORY_FP16:
  case ZYDIS_CATEGORY_KMASK:
  case ZYDIS_CATEGORY_LOGICAL:
  case ZYDIS_CATEGORY_LOGICAL_FP:
  case ZYDIS_CATEGORY_LZCNT:
  case ZYDIS_CATEGORY_MMX:
  case ZYDIS_CATEGORY_ROTATE:
  case ZYDIS_CATEGORY_SEMAPHORE:
  case ZYDIS_CATEGORY_SETCC:
  case ZYDIS_CATEGORY_SHIFT:
  case ZYDIS_CATEGORY_SSE:
  case ZYDIS_CATEGORY_STTNI:
  case ZYDIS_CATEGORY_VBMI2:
  case ZYDIS_CATEGORY_VFMA:
  case ZYDIS_CATEGORY_X87_ALU:
  case ZYDIS_CATEGORY_XOP:
    return true;
  default:
    return info->mnemonic == ZYDIS_MNEMONIC_LEA || info->mnemonic == ZYDIS_MNEMONIC_CPUID ||
           info->mnemonic == ZYDIS_MNEMONIC_RDTSC || info->mnemonic == ZYDIS_MNEMONIC_RDTSCP;
  }
}

static bool operand_is_contained(const struct fpe_instruction *instruction,
                                 const ZydisDecodedOperand *operand) {
  if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
    ZydisRegister reg = operand->reg.value;
    return fpe_machine_locate(executor.machine, reg, 0) >= 0 || reg == ZYDIS_REGISTER_MXCSR ||
           (reg >= ZYDIS_REGISTER_X87CONTROL && reg <= ZYDIS_REGISTER_X87TAG);
  }
  if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
    return true;
  // `bt [memory], register` reaches as far from its operand as the register says.
  bool is_bit_string = strncmp(fpe_instruction_name(instruction), "bt", 2) == 0 &&
                       instruction->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
  return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.segment != ZYDIS_REGISTER_GS &&
         operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM &&
         operand->size <= 8 * FPE_VECTOR_SIZE && !is_bit_string;
}

static bool uses_xsave(const struct fpe_instruction *instruction) {
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        fpe_machine_locate(executor.machine, operand->reg.value, 0) < FPE_XSAVE_SIZE)
      return true;
  }
  ZydisInstructionCategory category = instruction->info.meta.category;
  return category == ZYDIS_CATEGORY_X87_ALU || category == ZYDIS_CATEGORY_MMX ||
         category == ZYDIS_CATEGORY_SSE || category == ZYDIS_CATEGORY_AVX;
}

// Writes a ModRM byte and a displacement that reach our operand, in an instruction that has
// `immediate_size` more bytes.
static uint8_t *emit_operand(uint8_t *out, unsigned reg_field, size_t immediate_size) {
  *out++ = (uint8_t)(reg_field << 3 | 5);
  int32_t displacement = (int32_t)(executor.mapping - (out + 4 + immediate_size));
  return mempcpy(out, &displacement, 4);
}

static uint8_t *emit_redirected(uint8_t *out, const struct fpe_instruction *instruction) {
  enum { PREFIX_FS = 0x64, PREFIX_ADDRESS_SIZE = 0x67 };
  const ZydisDecodedInstruction *info = &instruction->info;
  for (int i = 0; i < info->raw.modrm.offset; i++) {
    uint8_t byte = instruction->bytes[i];
    if (i >= info->raw.prefix_count || (byte != PREFIX_FS && byte != PREFIX_ADDRESS_SIZE))
      *out++ = byte;
  }
  size_t immediate = info->raw.modrm.offset + 1U + info->raw.disp.size / 8 +
                     !!(info->attributes & ZYDIS_ATTRIB_HAS_SIB);
  out = emit_operand(out, info->raw.modrm.reg, info->length - immediate);
  return mempcpy(out, instruction->bytes + immediate, info->length - immediate);
}

static bool is_jump_on_flags(const ZydisDecodedInstruction *info) {
  return info->meta.category == ZYDIS_CATEGORY_COND_BR &&
         info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
         (info->opcode >> 4 == 7 || info->opcode >> 4 == 8);
}

bool fpe_execute_prepare(const struct fpe_instruction *instruction, struct fpe_code *code) {
  const ZydisDecodedInstruction *info = &instruction->info;
  if (executor.slot_count == FPE_EXECUTE_CAPACITY)
    return false;
  uint8_t *out = executor.mapping + OPERAND_AREA + STACK_AREA + SLOT_SIZE * executor.slot_count;
  *code = (struct fpe_code){.entry = out};
  if (is_jump_on_flags(info)) {
    *out++ = 0x0f; // setcc, with the same condition
    *out++ = 0x90 | (info->opcode & 15);
    out = emit_operand(out, 0, 0);
  } else {
    if (!category_is_contained(info))
      return false;
    for (int i = 0; i < info->operand_count; i++)
      if (!operand_is_contained(instruction, &instruction->operands[i]))
        return false;
    code->uses_xsave = uses_xsave(instruction);
    out = fpe_instruction_memory(instruction) ? emit_redirected(out, instruction)
                                              : mempcpy(out, instruction->bytes, info->length);
  }
  static const uint8_t jump_to_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
  void (*const leave)(void) = fpe_execute_leave;
  memcpy(mempcpy(out, jump_to_next_word, sizeof jump_to_next_word), &leave, sizeof leave);
  executor.slot_count++;
  return true;
}

int fpe_execute(const struct fpe_code *code, struct fpe_registers *registers) {
  if (sigsetjmp(executor.escape, 0)) {
    executor.running = false;
    fpe_registers_set_word(registers, FPE_XSAVE_MXCSR, (unsigned)executor.mxcsr);
    return executor.signal;
  }
  bool has_avx = fpe_machine_locate(executor.machine, ZYDIS_REGISTER_YMM0, 16) >= 0;
  enum saving saving = !code->uses_xsave ? SAVE_NOTHING : has_avx ? SAVE_BY_XSAVE : SAVE_BY_FXSAVE;
  memcpy(executor.mapping, registers->operand, FPE_VECTOR_SIZE);
  executor.running = true;
  fpe_execute_enter(code->entry, registers->xsave, registers->general, saving);
  executor.running = false;
  memcpy(registers->operand, executor.mapping, FPE_VECTOR_SIZE);
  if (code->uses_xsave)
    fpe_machine_expand(executor.machine, registers);
  return 0;
}

void fpe_execute_mask_exceptions(struct fpe_registers *registers) {
  enum { MXCSR_MASKS = 0x1f80, X87_MASKS = 0x3f, X87_PENDING = 0x8080 };
  fpe_registers_set_word(registers, FPE_XSAVE_MXCSR,
                         fpe_registers_word(registers, FPE_XSAVE_MXCSR) | MXCSR_MASKS);
  registers->xsave[FPE_XSAVE_X87_CONTROL] |= X87_MASKS;
  fpe_registers_set_word(registers, FPE_XSAVE_X87_STATUS,
                         fpe_registers_word(registers, FPE_XSAVE_X87_STATUS) & ~X87_PENDING);
}
