// The machine code of stubs, and of the jumps to them. Each writer gives the end of what it wrote.
// Async-signal-safe.
#ifndef LIBFPE_X86_64_STUBS_H
#define LIBFPE_X86_64_STUBS_H

#include "common/search.h"
#include "libfpe/patch/executable.h"
#include "libfpe/x86_64/general_registers.h"

enum {
  BREAKPOINT = 0xcc,
  STUB_JUMP_SIZE = 14,
  STUB_CALL_SIZE = 31,
  LONGEST_ENTRY = 8, // the bytes that a jump to a stub covers
};

// Where a copy of the instruction can run, and is near enough for direct jumps.
struct window stub_window(const struct located_instruction *instruction, const uint8_t *bytes);

uint8_t *stub_write_copy(uint8_t *at, const struct located_instruction *instruction,
                         const uint8_t *bytes);
uint8_t *stub_write_jump(uint8_t *at, uint64_t target);
uint8_t *stub_write_movable_jump(uint8_t *at, uint64_t target); // works at any address

#define STUB_CALLED GENERAL_REGISTERS_ONLY __attribute__((no_caller_saved_registers))
typedef __attribute__((no_caller_saved_registers)) void stub_callee(void);

// An instruction whose memory operand is the thread-local `field`, of whichever thread runs it.
uint8_t *stub_write_on_thread(uint8_t *at, const void *opcode, size_t size, unsigned reg,
                              const void *field);

// Keeps the flags, and the bytes below the stack pointer. Works at any address.
uint8_t *stub_write_call(uint8_t *at, stub_callee *stub_called);

// A jump that takes the place of one instruction, and of no other, so that no branch can land
// inside it. If the instruction is too short, the bytes that follow it double as the end of the
// jump's distance, which narrows where it can lead. Each `way` from 0 on gives another window.
struct entry {
  struct window window; // empty if `low` is above `high`
  size_t size;          // with those bytes; 0 if there are no more ways
};
struct entry entry_plan(const struct located_instruction *instruction, unsigned way);

// Fills `bytes` with the jump, which must lead into its window.
void entry_encode(uint64_t address, struct entry entry, uint64_t target,
                  uint8_t bytes[static LONGEST_ENTRY]);

#endif
