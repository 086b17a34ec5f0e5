// What a stopped call is certain to have done last, read from its machine code.
//
// An instruction that lies on every way to the stopping place has run. Between the last runs of two
// such instructions lies either nothing, or a gap: branches, loops or a call, of which we know only
// what they may have changed.
#ifndef TRAPS_X86_64_TRACE_HISTORY_H
#define TRAPS_X86_64_TRACE_HISTORY_H

#include "symbolize/activation.h"
#include "symbolize/x86_64/decode.h"

// Registers have one numbering, so that a set of them is a uint64_t. The general ones are first,
// in the processor's order. The x87's stack counts as one.
enum {
  FPE_SLOT_RSP = 4,
  FPE_SLOT_RBP = 5,
  FPE_SLOT_VECTOR = 16,
  FPE_SLOT_MASK = 48,
  FPE_SLOT_X87 = 56,
  FPE_SLOT_NONE = 63,
};
#define FPE_SLOT_BIT(slot) ((uint64_t)1 << (slot))

int fpe_slot_of(ZydisRegister reg);

// Of a general or vector register; -1 for any other.
int fpe_slot_dwarf_number(int slot);

struct fpe_deed {
  const struct fpe_instruction *instruction; // NULL for a gap
  uint64_t writes;                           // registers
  uint64_t replaces; // those of them that are not merely added to, as a pointer is in a loop
  bool may_store_anywhere;
  bool is_entry; // the first that the call did
};

// Oldest first. The last is the instruction at the stopping place, which has not run.
typedef LIST(struct fpe_deed) fpe_history;

// `address` is in the process; for a return address the history ends with its call. A call of a
// short function without branches, such as std::vector's operator[], is followed by that
// function's instructions. Empty if the code cannot be read.
fpe_history fpe_history_read(const activation *call, uint64_t address, arena *memory);

#endif
