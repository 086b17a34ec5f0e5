#include "libfpe/x86_64/stubs.h"

#include <string.h>

// What its operand's distance from the pc leads to, or 0.
static uint64_t operand_address(const struct located_instruction *instruction,
                                const uint8_t *bytes) {
  int32_t distance;
  if (!instruction->displacement_offset)
    return 0;
  memcpy(&distance, bytes + instruction->displacement_offset, sizeof distance);
  return instruction->address + instruction->length + distance;
}

struct window stub_window(const struct located_instruction *instruction, const uint8_t *bytes) {
  return window_around(operand_address(instruction, bytes));
}

uint8_t *stub_write_copy(uint8_t *at, const struct located_instruction *instruction,
                         const uint8_t *bytes) {
  uint8_t *end = mempcpy(at, bytes, instruction->length);
  int32_t distance = (int32_t)(operand_address(instruction, bytes) - (uintptr_t)end);
  if (instruction->displacement_offset)
    memcpy(at + instruction->displacement_offset, &distance, sizeof distance);
  return end;
}

uint8_t *stub_write_jump(uint8_t *at, uint64_t target) {
  at = mempcpy(at, "\xff\x25\0\0\0\0", 6); // jmp *0(%rip)
  return mempcpy(at, &target, sizeof target);
}
