/* What the machine code says about calls. Addresses are those of the ELF file. */
#ifndef SYMBOLIZE_X86_64_CALLS_H
#define SYMBOLIZE_X86_64_CALLS_H

#include "symbolize/module.h"

/* Where a call or jump goes. Both are empty if it goes through a pointer. */
typedef struct callee {
  const char *import; /* the dynamic symbol, if it goes through the linker's tables */
  uint64_t address;   /* otherwise, in the same module */
} callee;

typedef struct tail_call {
  uint64_t address; /* of the jump */
  callee target;
} tail_call;

typedef LIST(tail_call) tail_call_list;

/* Whether a call instruction ends at this address, and if so where it goes. */
bool call_find_before(module *code, uint64_t return_address, callee *target);

/* Whether an instruction starts here, as far as can be told. */
bool instruction_starts_at(module *code, uint64_t address);

/* The jumps by which the function that starts at `address` leaves for another. */
tail_call_list tail_calls_find(module *code, uint64_t address, arena *memory);

#endif
