// The machine code of stubs, and of the jumps to them. Each writer gives the end of what it wrote.
// Async-signal-safe.
#ifndef LIBFPE_X86_64_STUBS_H
#define LIBFPE_X86_64_STUBS_H

#include "common/search.h"
#include "libfpe/patch/executable.h"

enum {
  BREAKPOINT = 0xcc,
  STUB_JUMP_SIZE = 14,
  STUB_CALL_SIZE = 31,
  LONGEST_ENTRY = 8, // the bytes that a jump to a stub covers
};

// Where a copy of the instruction can run.
struct window stub_window(const struct located_instruction *instruction, const uint8_t *bytes);

uint8_t *stub_write_copy(uint8_t *at, const struct located_instruction *instruction,
                         const uint8_t *bytes);
uint8_t *stub_write_jump(uint8_t *at, uint64_t target);

#endif
