// Which bits of one instruction's results may depend on marked bits of its operands.
//
// Marks spread to all that an instruction writes, unless one of the rules below says less. Each
// rule holds for every value of the marked bits, so marks err only towards too many.
// Async-signal-safe; nothing here fails or allocates.
#ifndef COMMON_X86_64_INFLUENCE_H
#define COMMON_X86_64_INFLUENCE_H

#include "common/x86_64/registers.h"

enum fpe_rule {
  FPE_RULE_SPREAD,
  FPE_RULE_COPY,     // each bit is a copy of another, or 0, so the instruction can move the marks
  FPE_RULE_LOGIC,    // each bit is a function of the same bit of each source
  FPE_RULE_ELEMENTS, // each element is a function of the same element of each source
  FPE_RULE_PAIRS,    // each element is a function of two neighbours in one source
  FPE_RULE_X87,      // as the first, on a stack of registers
};

enum fpe_place_kind {
  FPE_PLACE_GENERAL,
  FPE_PLACE_VECTOR,
  FPE_PLACE_MASK,
  FPE_PLACE_X87,
  FPE_PLACE_MEMORY,
  FPE_PLACE_IMMEDIATE,
};

// What an operand of a copy does.
enum fpe_role {
  FPE_ROLE_DATA,
  FPE_ROLE_CHOICE, // each element chooses between two sources for that element of the result
  FPE_ROLE_INDEX,  // it steers in any other way, as a shift count does
};

// The columns of a truth table, for the last two sources.
enum { FPE_BITS_B = 0xcc, FPE_BITS_C = 0xaa };

enum { FPE_MAX_PLACES = 6, FPE_CARRY_FLAG = 1, FPE_ARITHMETIC_FLAGS = 0x8d5 };

// One operand.
struct fpe_place {
  int16_t offsets[4]; // of each 16 bytes, in struct fpe_registers
  uint8_t kind;       // enum fpe_place_kind
  uint8_t role;       // enum fpe_role
  uint8_t width;      // in bytes, of what the instruction names
  uint8_t size;       // of all that writing it replaces: eax clears the rest of rax
  uint8_t element;    // in bytes; in a mask register an element is one bit
  bool is_read, is_written;
  bool is_broadcast;
};

struct fpe_influence {
  fpe_code *code;
  int64_t immediate;
  uint8_t rule; // enum fpe_rule
  uint8_t place_count;
  uint8_t source_count;        // the last places, for logic, elements and pairs
  uint8_t element_count;       // that are computed
  uint8_t upper_source;        // for a scalar, the place that gives the rest of the low 16 bytes
  uint8_t table, carry_table;  // for logic: of the result, and of what the carry flag tests
  bool is_scalar, mask_zeroes; // what the write mask leaves out is 0, and not kept
  bool is_boolean;             // its result is 0 or 1
  bool copies_to_carry;        // as `bt` does
  bool swaps, replaces_top;    // on the x87; the second when it also pushes
  bool reads_x87_codes, involves_x87_stack;
  uint16_t x87_codes; // the condition codes that it computes
  int16_t mask;       // where the write mask is, or 0
  uint16_t read_flags, computed_flags, replaced_flags;
  struct fpe_place places[FPE_MAX_PLACES]; // the first is the result
};

// The contents of a place.
union fpe_contents {
  uint8_t bytes[FPE_VECTOR_SIZE];
  uint64_t words[FPE_VECTOR_SIZE / 8];
};

union fpe_contents fpe_place_get(const struct fpe_place *place, const struct fpe_registers *from);
void fpe_place_put(const struct fpe_place *place, struct fpe_registers *to,
                   const union fpe_contents *contents);

// What the rules may rely on: the registers before the instruction, but for their doubtful bits.
struct fpe_knowledge {
  const struct fpe_registers *values;
  const struct fpe_registers *doubts; // NULL if there are none
  struct fpe_registers *scratch;      // holds any valid registers, and is overwritten
};

// Updates `marks` as running the instruction would, but does not run it on the values. Returns
// whether it touched a mark.
bool fpe_influence_apply(const struct fpe_influence *influence, const struct fpe_knowledge *known,
                         struct fpe_registers *marks);

// The same for an instruction of the x87. If it `faults`, its results are marked in any case.
void fpe_influence_apply_x87(const struct fpe_influence *influence,
                             const struct fpe_knowledge *known, bool faults,
                             struct fpe_registers *marks);

// The elements of the result that raise one of `trapped`, a bit for each; all if they cannot be
// told apart. `sources` are the contents of the places, and `mask` that of the write mask.
uint64_t fpe_influence_find_faults(const struct fpe_influence *influence,
                                   const union fpe_contents *sources, uint64_t mask, unsigned mxcsr,
                                   unsigned trapped, struct fpe_registers *scratch);

// Adds marks to those elements of the result, and to the flags that it computes.
void fpe_influence_mark(const struct fpe_influence *influence, uint64_t elements,
                        struct fpe_registers *marks);

#endif
