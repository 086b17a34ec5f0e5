// The machine code of the user's modules, and where its functions start.
#ifndef LIBFPE_POISON_CODE_H
#define LIBFPE_POISON_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One executable segment.
struct code {
  uint8_t *start;
  size_t size;
  size_t function_count;
  uint64_t module_start, module_end;
  const struct unwind_index *index;
  size_t first_row;
};

// Calls `watch` on the code of each loaded module of the user's, or only of the library at
// `address` if that is not 0. Tells the user if `watch` fails, or the program has to be left out.
void code_visit(uintptr_t address, bool (*watch)(const struct code *));

// From `start`. They ascend with `number`.
uint32_t code_function_offset(const struct code *code, size_t number);

#endif
