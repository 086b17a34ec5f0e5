#include "libfpe/x86_64/stubs.h"

#include "libfpe/x86_64/context.h"

#include <string.h>

enum { JUMP = 0xe9, JUMP_SIZE = 5, IGNORED_PREFIX = 0x2e };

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
  return window_around(operand_address(instruction, bytes) ?: instruction->address);
}

uint8_t *stub_write_copy(uint8_t *at, const struct located_instruction *instruction,
                         const uint8_t *bytes) {
  uint8_t *end = mempcpy(at, bytes, instruction->length);
  int32_t distance = (int32_t)(operand_address(instruction, bytes) - (uintptr_t)end);
  if (instruction->displacement_offset)
    memcpy(at + instruction->displacement_offset, &distance, sizeof distance);
  return end;
}

uint8_t *stub_write_movable_jump(uint8_t *at, uint64_t target) {
  at = mempcpy(at, "\xff\x25\0\0\0\0", 6); // jmp *0(%rip)
  return mempcpy(at, &target, sizeof target);
}

// Where indirect branches are not predicted, as in many virtual machines, each costs 25 ns.
uint8_t *stub_write_jump(uint8_t *at, uint64_t target) {
  const int64_t distance = (int64_t)(target - (uintptr_t)(at + JUMP_SIZE));
  if (distance != (int32_t)distance)
    return stub_write_movable_jump(at, target);
  *at = JUMP;
  return mempcpy(at + 1, &(int32_t){(int32_t)distance}, sizeof(int32_t));
}

uint8_t *stub_write_on_thread(uint8_t *at, const void *opcode, size_t size, unsigned reg,
                              const void *field) {
  int32_t offset = (int32_t)((uintptr_t)field - thread_pointer());
  *at++ = 0x64; // %fs
  at = mempcpy(at, opcode, size);
  *at++ = (uint8_t)(reg << 3 | 4);
  *at++ = 0x25; // no base and no index
  return mempcpy(at, &offset, sizeof offset);
}

uint8_t *stub_write_call(uint8_t *at, stub_callee *stub_called) {
  at = mempcpy(at, "\x48\x8d\x64\x24\x80\x9c\x50\x48\xb8", 9); // lea -128; pushf; push; movabs
  at = mempcpy(at, &stub_called, sizeof stub_called);
  // call *%rax; pop; popf; lea 128; nop
  return mempcpy(at, "\xff\xd0\x58\x9d\x48\x8d\xa4\x24\x80\0\0\0\x66\x90", 14);
}

struct entry entry_plan(const struct located_instruction *instruction, unsigned way) {
  struct entry entry = {.size = JUMP_SIZE + way};
  if (instruction->length >= JUMP_SIZE)
    return way ? (struct entry){0} : (struct entry){window_around(instruction->address), JUMP_SIZE};
  if (way >= instruction->length)
    return (struct entry){0};
  uint32_t distance;
  memcpy(&distance, (const uint8_t *)instruction->address + way + 1, sizeof distance);
  const uint32_t free_bits = (1U << 8 * (instruction->length - way - 1)) - 1;
  const int64_t low =
      (int64_t)(instruction->address + entry.size) + (int32_t)(distance & ~free_bits);
  entry.window = low > 0 ? (struct window){low, low + free_bits} : (struct window){1, 0};
  return entry;
}

void entry_encode(uint64_t address, struct entry entry, uint64_t target,
                  uint8_t bytes[static LONGEST_ENTRY]) {
  const int32_t distance = (int32_t)(target - (address + entry.size));
  memset(bytes, IGNORED_PREFIX, entry.size - JUMP_SIZE);
  bytes[entry.size - JUMP_SIZE] = JUMP;
  memcpy(bytes + entry.size - sizeof distance, &distance, sizeof distance);
}
