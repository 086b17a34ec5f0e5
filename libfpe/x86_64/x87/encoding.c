#include "libfpe/x86_64/x87/encoding.h"

#include "libfpe/memory.h"

#include <string.h>

enum { MAX_LENGTH = 15, LONGEST_FORM = 7, ON_REGISTERS = 3 };

static size_t prefix_length(const uint8_t *code) {
  static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67};
  size_t length = 0;
  while (length < MAX_LENGTH - 2 &&
         (code[length] >> 4 == 4 || memchr(prefixes, code[length], sizeof prefixes)))
    length++;
  return length;
}

// A form is an instruction without its prefixes.
static bool form_is_x87(const uint8_t *form) {
  return (form[0] & 0xf8) == 0xd8;
}

// Gives 0 if it is not the x87's.
static size_t form_length(const uint8_t *form) {
  unsigned mode = form[1] >> 6, base = form[1] & 7;
  if (!form_is_x87(form))
    return 0;
  if (mode == ON_REGISTERS)
    return 2;
  bool has_index = base == 4, has_no_base = mode == 0 && (has_index ? form[2] & 7 : base) == 5;
  return 2 + has_index + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static bool form_loads_control(const uint8_t *form) {
  unsigned operation = form[1] >> 3 & 7;
  return form[1] >> 6 != ON_REGISTERS && ((form[0] == 0xd9 && operation == 5) ||
                                          ((form[0] == 0xd9 || form[0] == 0xdd) && operation == 4));
}

bool x87_loads_control(uint64_t pc) {
  uint8_t code[MAX_LENGTH + 1] = {0};
  memory_read(pc, code, MAX_LENGTH);
  return form_loads_control(code + prefix_length(code));
}

bool x87_spans(uint64_t start, uint64_t end) {
  uint8_t code[MAX_LENGTH + 1] = {0};
  if (end - start - 2 > MAX_LENGTH - 2 || memory_read(start, code, end - start) != end - start)
    return false;
  size_t prefixes = prefix_length(code);
  return form_length(code + prefixes) == end - start - prefixes;
}

uint64_t x87_conversion_end(uint64_t pc) {
  uint8_t code[3 * MAX_LENGTH] = {0};
  memory_read(pc, code, (size_t)2 * MAX_LENGTH);
  const uint8_t *form = code + prefix_length(code), *next = form + form_length(form);
  const unsigned operation = form[1] >> 3 & 7;
  const bool converts = (form[0] | 4) == 0xdf && form[1] >> 6 != ON_REGISTERS &&
                        (operation == 2 || operation == 3 || (form[0] == 0xdf && operation == 7));
  return converts && form_loads_control(next + prefix_length(next)) ? pc + (next - code) : 0;
}

enum x87_load x87_load_before_wait(uint64_t pc) {
  uint8_t code[LONGEST_FORM + 1] = {0};
  if (*(const uint8_t *)pc != X87_WAIT && !x87_conversion_end(pc))
    return X87_LOADED_NOTHING;
  const size_t before = pc % MEMORY_PAGE >= LONGEST_FORM || memory_is_readable(pc - LONGEST_FORM)
                            ? LONGEST_FORM
                            : pc % MEMORY_PAGE;
  memory_read(pc - before, code + LONGEST_FORM - before, before);
  for (size_t length = 2; length <= LONGEST_FORM; length++) {
    const uint8_t *form = code + LONGEST_FORM - length;
    if (form_loads_control(form) && form_length(form) == length)
      return form[1] & 8 ? X87_LOADED_CONTROL : X87_LOADED_ENVIRONMENT;
  }
  return X87_LOADED_NOTHING;
}

uint16_t *x87_control_source(const ucontext_t *context, uint64_t pc) {
  static const int by_number[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                  REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                  REG_R12, REG_R13, REG_R14, REG_R15};
  uint8_t code[MAX_LENGTH + 1] = {0};
  memory_read(pc, code, MAX_LENGTH);
  const bool has_rex = code[0] >> 4 == 4;
  const uint8_t *form = code + has_rex;
  const unsigned mode = form[1] >> 6, base = form[1] & 7;
  const bool is_on_stack = base == 4 && form[2] == 0x24;
  if (form[0] != 0xd9 || (form[1] >> 3 & 7) != 5 || mode == ON_REGISTERS ||
      (base == 4 && !is_on_stack) || (base == 5 && mode == 0))
    return NULL;
  int32_t distance;
  memcpy(&distance, form + 2 + is_on_stack, sizeof distance);
  distance = mode == 2 ? distance : mode == 1 ? (int8_t)distance : 0;
  return (uint16_t *)(context->uc_mcontext.gregs[by_number[base + 8 * (has_rex && (code[0] & 1))]] +
                      distance);
}

// Every processor that we know of does, though the manuals say otherwise.
bool x87_comparisons_are_timely(void) {
  const uint16_t unmasked = 0x37e;
  bool is_unordered;
  uint16_t status;
  __asm__ volatile(
      "fninit; fldz; fdiv %%st, %%st; fnclex; fldcw %2;"
      "ftst; fnstsw %1; fnclex; or $1, %%al; and $1, %%al; fcomi %%st, %%st; setp %0; fninit"
      : "=a"(is_unordered), "=m"(status)
      : "m"(unmasked)
      : "cc");
  return is_unordered && (status & 0x4500) == 0x4500;
}

const uint8_t *x87_guess(const uint8_t *code, size_t size) {
  for (const uint8_t *at = code; at + 1 < code + size; at++)
    if (form_is_x87(at))
      return at;
  return NULL;
}
