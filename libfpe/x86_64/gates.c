#include "libfpe/x86_64/gates.h"

#include "libfpe/x86_64/state.h"

#include <stddef.h>
#include <stdint.h>

#define GATE_COUNT 16384
#define GATE_SIZE 16
#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)
__attribute__((used)) static void *gate_targets[GATE_COUNT];
__attribute__((used)) static uint32_t gate_keeps;
extern const char gates[];
// clang-format off
__asm__(".text\n"
        "gate_pass:\n"
        "  stmxcsr -8(%rsp)\n"
        "  mov gate_keeps(%rip), %r10d\n"
        "  and %r10d, -8(%rsp)\n"
        "  ldmxcsr -8(%rsp)\n"
        "  jmp *%r11\n"
        ".balign " TEXT(GATE_SIZE) "\n"
        "gates:\n"
        ".set gate, 0\n"
        ".rept " TEXT(GATE_COUNT) "\n"
        "  mov gate_targets + 8 * gate(%rip), %r11\n"
        "  jmp gate_pass\n"
        "  .balign " TEXT(GATE_SIZE) "\n"
        "  .set gate, gate + 1\n"
        ".endr\n");
// clang-format on

void *gate_make(void *function, unsigned exceptions) {
  static _Atomic size_t gate_count;
  size_t gate = 0;
  for (size_t count = gate_count; gate < count && gate < GATE_COUNT; gate++)
    if (gate_targets[gate] == function)
      return (void *)(gates + gate * GATE_SIZE);
  gate = gate_count++;
  if (gate >= GATE_COUNT)
    return NULL;
  gate_keeps = ~(exceptions << MXCSR_MASK_SHIFT);
  gate_targets[gate] = function;
  return (void *)(gates + gate * GATE_SIZE);
}

// What these do depends on their caller, so each jumps to what its NAME_prepare() returns.
__asm__(".text\n"
        ".irp name, dlopen, dlmopen, dlsym\n"
        ".globl \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        "  .cfi_startproc\n"
        "  endbr64\n"
        "  sub $24, %rsp\n"
        "  .cfi_def_cfa_offset 32\n"
        "  mov %rdi, (%rsp)\n"
        "  mov %rsi, 8(%rsp)\n"
        "  mov %rdx, 16(%rsp)\n"
        "  mov 24(%rsp), %rdx\n"
        "  call \\name\\()_prepare\n"
        "  mov (%rsp), %rdi\n"
        "  mov 8(%rsp), %rsi\n"
        "  mov 16(%rsp), %rdx\n"
        "  add $24, %rsp\n"
        "  .cfi_def_cfa_offset 8\n"
        "  jmp *%rax\n"
        "  .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endr\n");
