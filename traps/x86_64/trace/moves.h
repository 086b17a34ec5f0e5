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

// Moves `spot` from where a number is after an instruction that writes there, to where it was
// before: through copies, shuffles, and conversions to a wider type. False if the instruction
// computed it. `mask` is the value that its mask register had, or NULL if that is not known.
bool fpe_move_undo(const struct fpe_instruction *instruction, const uint64_t *mask,
                   struct fpe_spot *spot);

#endif
