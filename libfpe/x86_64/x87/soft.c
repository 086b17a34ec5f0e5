// libgcc's software floats, of which libm and libquadmath have copies, look at the masks. Where
// underflow traps they raise it for an exact subnormal result too, as the processor does. Our trap
// must not have that effect, so the instruction that sets the flag is skipped in that case.
#include "libfpe/x86_64/x87/soft.h"

#include "libfpe/fault/unwind.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/patch/patch.h"

#include <string.h>

enum { SETTER_SIZE = 6, LOAD_SIZE = 4, WAY_OUT = LOAD_SIZE + STUB_JUMP_SIZE };

// orw $0x10, -36(%rsp); fldenv -40(%rsp); fwait; and $0x20, %edi: that holds the exceptions.
static const uint8_t raising[] = {0x66, 0x83, 0x4c, 0x24, 0xdc, 0x10, 0xd9,
                                  0x64, 0x24, 0xd8, 0x9b, 0x83, 0xe7, 0x20};

// Unless the program traps underflow itself or the result is inexact, loads the environment as it
// is and goes on after the wait.
static void setter_patch(const uint8_t *setter) {
  // The end of a testb; jnz to the setter; test $0x20, %dil; jnz to the setter
  static const uint8_t tests[] = {TRAP_UNDERFLOW, 0x75,         6 + WAY_OUT, 0x40,   0xf6,
                                  0xc7,           TRAP_INEXACT, 0x75,        WAY_OUT};
  uint8_t before[64];
  uint8_t *end = stub_write_on_thread(before, "\xf6", 1, 0, &thread.own);
  end = mempcpy(mempcpy(end, tests, sizeof tests), raising + SETTER_SIZE, LOAD_SIZE);
  end = stub_write_movable_jump(end, (uintptr_t)setter + SETTER_SIZE + LOAD_SIZE + 1);
  patch_install(&(struct located_instruction){(uintptr_t)setter, SETTER_SIZE, 0, 0},
                &(struct patch_code){.before = before, .before_size = (size_t)(end - before)});
}

void soft_floats_prepare(const struct dl_phdr_info *module) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    const uint8_t *code = (const uint8_t *)(module->dlpi_addr + at->p_vaddr);
    const bool is_code = at->p_type == PT_LOAD && (at->p_flags & PF_X) && (at->p_flags & PF_R);
    const uint8_t *setter = is_code ? memmem(code, at->p_filesz, raising, sizeof raising) : NULL;
    if (setter && stack_function_at((uintptr_t)setter))
      setter_patch(setter);
  }
}
