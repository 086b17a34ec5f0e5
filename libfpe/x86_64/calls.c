#include "libfpe/x86_64/calls.h"

#define ENTRY_SIZE 16
#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)

_Static_assert(offsetof(struct call, vector_count) == 176 &&
                   offsetof(struct call, is_made) == 200 && offsetof(struct call, result) == 208 &&
                   offsetof(struct call, caller) == 248,
               "the offsets in the code below");
_Static_assert(sizeof(struct argument_list) == sizeof(va_list), "it is a va_list");

extern const char call_entries[];
// clang-format off
__asm__(".text\n"
        ".macro load_arguments call\n"
        "  mov (\\call), %rdi\n"
        "  mov 8(\\call), %rsi\n"
        "  mov 16(\\call), %rdx\n"
        "  mov 24(\\call), %rcx\n"
        "  mov 32(\\call), %r8\n"
        "  mov 40(\\call), %r9\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  movaps 48 + 16 * \\n(\\call), %xmm\\n\n"
        "  .endr\n"
        "  mov 176(\\call), %rax\n"
        "  mov 192(\\call), %r11\n"
        ".endm\n"
        ".balign " TEXT(ENTRY_SIZE) "\n"
        "call_entries:\n"
        "  .cfi_startproc\n"
        ".set entry, 0\n"
        ".rept " TEXT(CALL_ENTRY_COUNT) "\n"
        "  endbr64\n"
        "  mov $entry, %r11d\n"
        "  jmp call_enter\n"
        "  .balign " TEXT(ENTRY_SIZE) "\n"
        "  .set entry, entry + 1\n"
        ".endr\n"
        ".type call_enter, @function\n"
        "call_enter:\n"
        "  sub $248, %rsp\n"
        "  .cfi_def_cfa_offset 256\n"
        "  mov %rdi, (%rsp)\n"
        "  mov %rsi, 8(%rsp)\n"
        "  mov %rdx, 16(%rsp)\n"
        "  mov %rcx, 24(%rsp)\n"
        "  mov %r8, 32(%rsp)\n"
        "  mov %r9, 40(%rsp)\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  movaps %xmm\\n, 48 + 16 * \\n(%rsp)\n"
        "  .endr\n"
        "  mov %rax, 176(%rsp)\n"
        "  mov %r11, 184(%rsp)\n"
        "  movq $0, 200(%rsp)\n"
        "  mov %rsp, %rdi\n"
        "  call call_serve\n"
        "  cmpb $0, 200(%rsp)\n"
        "  jne 1f\n"
        "  load_arguments %rsp\n"
        "  add $248, %rsp\n"
        "  .cfi_def_cfa_offset 8\n"
        "  jmp *%r11\n"
        "  .cfi_def_cfa_offset 256\n"
        "1:mov 208(%rsp), %rax\n"
        "  mov 216(%rsp), %rdx\n"
        "  movaps 224(%rsp), %xmm0\n"
        "  cmpb $0, 201(%rsp)\n"
        "  je 2f\n"
        "  fldt 224(%rsp)\n"
        "2:add $248, %rsp\n"
        "  .cfi_def_cfa_offset 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size call_enter, . - call_enter\n"

        ".globl call_make\n"
        ".hidden call_make\n"
        ".type call_make, @function\n"
        "call_make:\n"
        "  .cfi_startproc\n"
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  push %rdi\n"
        "  test $1, %sil\n"
        "  jnz 1f\n"
        "  push %rdi\n" // for the stack's alignment
        "  test %rsi, %rsi\n"
        "  jz 2f\n"
        "1:pushq 248(%rdi, %rsi, 8)\n"
        "  dec %rsi\n"
        "  jnz 1b\n"
        "2:mov %rdi, %r10\n"
        "  load_arguments %r10\n"
        "  call *%r11\n"
        "  mov -8(%rbp), %rdi\n"
        "  movb $1, 200(%rdi)\n"
        "  mov %rax, 208(%rdi)\n"
        "  mov %rdx, 216(%rdi)\n"
        "  movaps %xmm0, 224(%rdi)\n"
        "  cmpb $0, 201(%rdi)\n"
        "  je 3f\n"
        "  fstpt 224(%rdi)\n"
        "3:leave\n"
        "  .cfi_def_cfa %rsp, 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size call_make, . - call_make\n");
// clang-format on

void *call_entry(size_t number) {
  return (void *)(call_entries + number * ENTRY_SIZE);
}

void *argument_take(struct argument_list *list, enum argument_class class) {
  if (class == ARGUMENT_WORD && list->integer_offset < offsetof(struct call, vectors))
    return list->registers + (list->integer_offset += 8) - 8;
  if (class == ARGUMENT_DOUBLE && list->vector_offset < offsetof(struct call, vector_count))
    return list->registers + (list->vector_offset += 16) - 16;
  const size_t size = class == ARGUMENT_LONG_DOUBLE ? 16 : 8;
  list->stack += (-(uintptr_t)list->stack & (size - 1)) + size;
  return list->stack - size;
}
