#include "libfpe/x86_64/detours.h"

#include "libfpe/patch/executable.h"
#include "libfpe/x86_64/stubs.h"

#include <string.h>

enum { NEAR_JUMP = 0xe9, SHORT_JUMP = 0xeb, NEAR_JUMP_SIZE = 5, LONGEST_START = 24 };

// Each is known by its first three bytes, taken as a number.
static const struct opening {
  uint32_t bytes, mask;
  uint8_t length;
  bool ends_in_distance;
} openings[] = {
    {0xf30f1e, 0xffffff, 4, false}, // endbr64
    {0x500000, 0xf80000, 1, false}, // push
    {0x415000, 0xfff800, 2, false}, // push
    {0x4883ec, 0xffffff, 4, false}, // sub $N, %rsp
    {0x4881ec, 0xffffff, 7, false}, // the same
    {0x4889c0, 0xfaffc0, 3, false}, // mov between registers
    {0x89c000, 0xffc000, 2, false}, // the same
    {0x31c000, 0xffc000, 2, false}, // xor of registers
    {0xf60700, 0xffff00, 3, false}, // testb $N, (%rdi)
    {0x8b0700, 0xffc700, 2, false}, // mov (%rdi), a register
    {0x488b87, 0xffffc7, 7, false}, // mov N(%rdi), a register
    {0x488d05, 0xffffc7, 7, true},  // lea N(%rip), a register
    {0xe90000, 0xff0000, 5, true},  // jmp
    {0xeb0000, 0xff0000, 2, false}, // jmp, which is copied as the longer one
};

static const struct opening *opening_find(const uint8_t *code) {
  const uint32_t bytes = (uint32_t)code[0] << 16 | (uint32_t)code[1] << 8 | code[2];
  for (size_t i = 0; i < sizeof openings / sizeof *openings; i++)
    if ((bytes & openings[i].mask) == openings[i].bytes)
      return &openings[i];
  return NULL;
}

// Of the whole instructions that a jump covers, or 0.
static size_t start_length(const uint8_t *function, size_t size) {
  size_t length = 0;
  while (length < NEAR_JUMP_SIZE) {
    const struct opening *opening = length < size ? opening_find(function + length) : NULL;
    if (!opening)
      return 0;
    length += opening->length;
  }
  return length;
}

bool detour_is_possible(const uint8_t *function, size_t size) {
  return start_length(function, size) > 0;
}

static void distance_write(uint8_t *end, const uint8_t *target) {
  memcpy(end - sizeof(int32_t), &(int32_t){(int32_t)(target - end)}, sizeof(int32_t));
}

static void start_copy(uint8_t *copy, const uint8_t *code, size_t length) {
  const uint8_t *end = code + length;
  while (code < end && *code != SHORT_JUMP) {
    const struct opening *opening = opening_find(code);
    copy = mempcpy(copy, code, opening->length);
    code += opening->length;
    if (opening->ends_in_distance) {
      int32_t distance;
      memcpy(&distance, code - sizeof distance, sizeof distance);
      distance_write(copy, code + distance);
    }
  }
  stub_write_jump(copy, (uintptr_t)(code < end ? code + 2 + (int8_t)code[1] : end));
}

// Well within reach, so that the copy also reaches whatever else of its module the function does.
static struct window window_close_to(uint64_t address) {
  enum { REACH = 1 << 29 };
  return (struct window){address > REACH ? address - REACH : window_around(address).low,
                         address + REACH};
}

void *detour_install(uint8_t *function, size_t size, const void *target) {
  sigset_t mask;
  executable_lock(&mask);
  uint8_t *stub =
      executable_allocate(2 * STUB_JUMP_SIZE + LONGEST_START, window_close_to((uintptr_t)function));
  const bool is_open = stub && code_open(function, NEAR_JUMP_SIZE);
  if (is_open) {
    stub_write_jump(stub, (uintptr_t)target);
    start_copy(stub + STUB_JUMP_SIZE, function, start_length(function, size));
    *function = NEAR_JUMP;
    distance_write(function + NEAR_JUMP_SIZE, stub);
    code_close();
  }
  executable_unlock(&mask);
  return is_open ? stub + STUB_JUMP_SIZE : NULL;
}
