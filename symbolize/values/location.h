/* Evaluates DWARF's location expressions, which libdw only parses. */
#ifndef SYMBOLIZE_VALUES_LOCATION_H
#define SYMBOLIZE_VALUES_LOCATION_H

#include "symbolize/activation.h"
#include "symbolize/module.h"

enum { LOCATION_BYTES = 128 };

/* Where a value is: in memory, or gathered here from registers and constants. */
typedef struct location {
  bool in_memory;
  uint64_t address;
  uint8_t bytes[LOCATION_BYTES];
  bool known[LOCATION_BYTES];
} location;

typedef struct evaluation {
  const activation *call;
  scope_chain *chain;
  uint64_t object; /* the address of the Fortran array descriptor being read */
  int depth;
} evaluation;

/* A variable's DW_AT_location or DW_AT_const_value. False if it is optimised out here. */
bool location_of_variable(evaluation at, Dwarf_Die *declaration, location *where);

/* Whether the whole of a variable is in the register with this number. */
bool location_is_register(evaluation at, Dwarf_Die *declaration, uint64_t number);

/* What a general register held when the call began, if its caller's debug information says. */
bool location_on_entry(const activation *call, uint64_t number, uint64_t *value);

/* An attribute that is a constant, an expression or a variable, such as an array's bound. */
bool location_number(evaluation at, Dwarf_Die *die, unsigned name, int64_t *number);

bool location_read(const machine *process, const location *where, uint64_t offset, void *buffer,
                   size_t size);

#endif
