// Which bits of one instruction's results depend on marked bits of its operands.
//
// It is found by experiment: the instruction is run with different values in the marked bits, and
// the bits that change are marked in turn. That is exact for moves, shuffles, blends and logic.
// Arithmetic can hide a dependence (NaN + x, or x == 3), so it is run on neutral operands, and any
// change marks a whole element. Marks thus err only towards too many.
#ifndef TRAPS_X86_64_INFLUENCE_H
#define TRAPS_X86_64_INFLUENCE_H

#include "traps/x86_64/execute.h"

enum { FPE_MAX_PLACES = 12 };

enum fpe_place_kind { FPE_PLACE_DATA, FPE_PLACE_MASK, FPE_PLACE_FLAGS, FPE_PLACE_X87_STATUS };

// A whole register, or the memory operand.
struct fpe_place {
  enum fpe_place_kind kind;
  int16_t offsets[4]; // of each 16 bytes, in struct fpe_registers
  uint8_t size;
  uint8_t read_size, written_size; // of an element; 0 if the place is not read, or not written
  bool is_selector; // a shift count or a vector of indices, which experiments cannot exhaust
};

struct fpe_influence {
  struct fpe_code code;
  bool moves_bits, is_x87;
  uint16_t written_flags;
  int place_count;
  struct fpe_place places[FPE_MAX_PLACES];
};

// Needs the executor open. Fails for what that refuses.
bool fpe_influence_prepare(const struct fpe_machine *machine,
                           const struct fpe_instruction *instruction,
                           struct fpe_influence *influence);

// Updates `marks` as running the instruction on `registers` would; it leaves the running to the
// caller. Returns how many experiments that took: 0 if it touches no mark.
int fpe_influence_apply(const struct fpe_influence *influence,
                        const struct fpe_registers *registers, struct fpe_registers *marks);

// Marks all that the instruction writes.
void fpe_influence_mark_results(const struct fpe_influence *influence, struct fpe_registers *marks);

bool fpe_any_marked(const void *marks, size_t size);

#endif
