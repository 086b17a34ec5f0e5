#include "libfpe/x86_64/x87/encoding.h"

#include "libfpe/memory.h"

#include <string.h>

enum { MAX_LENGTH = 15, LONGEST_FORM = 7, FWAIT = 0x9b, ON_REGISTERS = 3 };

static size_t prefix_length(const uint8_t *code) {
  static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67};
  size_t length = 0;
  while (length < MAX_LENGTH - 2 &&
         (code[length] >> 4 == 4 || memchr(prefixes, code[length], sizeof prefixes)))
    length++;
  return length;
}

// A form is an instruction without its prefixes. Gives 0 if it is not the x87's.
static size_t form_length(const uint8_t *form) {
  unsigned mode = form[1] >> 6, base = form[1] & 7;
  if ((form[0] & 0xf8) != 0xd8)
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

bool x87_waits_after_load(uint64_t pc) {
  uint8_t code[LONGEST_FORM + 1];
  if (memory_read(pc - LONGEST_FORM, code, sizeof code) != sizeof code ||
      code[LONGEST_FORM] != FWAIT)
    return false;
  for (size_t length = 2; length <= LONGEST_FORM; length++) {
    const uint8_t *form = code + LONGEST_FORM - length;
    if (form_loads_control(form) && form_length(form) == length)
      return true;
  }
  return false;
}
