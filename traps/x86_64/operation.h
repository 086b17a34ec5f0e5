// What an instruction computes from which operands, and how to say it.
#ifndef TRAPS_X86_64_OPERATION_H
#define TRAPS_X86_64_OPERATION_H

#include "common/number.h"
#include "traps/x86_64/machine.h"
#include "traps/x86_64/meaning.h"

enum { FPE_MAX_SOURCES = 3 };

struct fpe_operation {
  // In words, with 'A', 'B' and 'C' for the sources; for even and for odd lanes.
  const char *phrases[2];
  enum fpe_shape shape;
  enum fpe_family family;
  int lane_count;
  int source_count;
  ZydisDecodedOperand sources[FPE_MAX_SOURCES];
  enum fpe_format format;        // of the sources in registers
  enum fpe_format result_format; // for a comparison, the same
  size_t result_size;            // of one lane, in bytes
  bool is_conversion;
  bool is_unsigned;
};

// Knows SSE, AVX, FMA, AVX-512 and x87 arithmetic. Returns false for anything else. The phrases
// are constants, as is the name below.
bool fpe_operation_find(const struct fpe_instruction *instruction, struct fpe_operation *operation);

// The register that holds the result of x87 arithmetic once it is over and has popped the stack.
ZydisRegister fpe_operation_x87_result(const struct fpe_instruction *instruction);

// "a float", "an int", "an unsigned 64-bit integer".
const char *fpe_operation_result_name(const struct fpe_operation *operation);

#endif
