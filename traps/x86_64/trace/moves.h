// Which of an instruction's inputs a number in its result is a copy of.
#ifndef TRAPS_X86_64_TRACE_MOVES_H
#define TRAPS_X86_64_TRACE_MOVES_H

#include "symbolize/x86_64/decode.h"

// Where a number is.
struct fpe_spot {
  ZydisRegister reg; // ZYDIS_REGISTER_NONE for the instruction's memory operand
  size_t offset, size;
  bool is_float;
};

// The whole of an operand that holds one number, as those of the x87 and of `div` do.
struct fpe_spot fpe_spot_of(const ZydisDecodedOperand *operand);

// What steers an instruction, besides its immediate. Each is NULL if it is not known.
struct fpe_controls {
  const uint64_t *mask;  // the value that its mask register had
  const uint64_t *index; // the entry of a permutation's table; see the next
};

// For a permutation by a table in a register: where the entry for `spot` is before the instruction.
bool fpe_move_find_index(const struct fpe_instruction *instruction, struct fpe_spot spot,
                         struct fpe_spot *index);

// Moves `spot` from where a number is after an instruction that writes there, to where it was
// before: through copies, shuffles, and conversions to a wider type. False if the instruction
// computed it.
bool fpe_move_undo(const struct fpe_instruction *instruction, struct fpe_controls controls,
                   struct fpe_spot *spot);

#endif
