// The machine code of the user's modules, and where its functions start.
#ifndef FPE_POISON_CODE_H
#define FPE_POISON_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code {
  uint8_t *start; // of the segment that holds its first function
  size_t size;
  size_t function_count;
  const struct unwind_index *index;
};

// Calls `watch` on each loaded module of the user's, or only on the one at `address` if that is
// not 0. Tells the user of a module that cannot be watched, or for which `watch` gives false.
void code_visit(uintptr_t address, bool (*watch)(const struct code *));

// From `start`. They ascend with `number`.
uint32_t code_function_offset(const struct code *code, size_t number);

// The pages stay executable throughout. Async-signal-safe.
bool code_set_writable(void *start, size_t size, bool writable);

#endif
