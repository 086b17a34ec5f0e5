/* NaNs and infinities in the variables of the stopped process. */
#ifndef SYMBOLIZE_VALUES_SPECIALS_H
#define SYMBOLIZE_VALUES_SPECIALS_H

#include "symbolize/values/types.h"

/* How much a number tells of where things went wrong, from the least. */
typedef enum special_rank {
  SPECIAL_NONE,
  SPECIAL_INFINITY,
  SPECIAL_STRANGE_NAN, /* its payload is not ours */
  SPECIAL_BLANK_NAN,
  SPECIAL_POISON,
  SPECIAL_TAGGED_NAN
} special_rank;
special_rank special_interest(struct fpe_special special);

/* Of a floating-point type's numbers, which have `size` bytes. */
enum fpe_float_type float_type(Dwarf_Die *type, size_t size);

typedef struct special_search {
  const machine *process;
  Dwarf_Die type; /* of an element */
  const shape *array;
  const location *where;
  uint64_t offset; /* of the first element */
} special_search;

/* The first element from `position` on, in the order of storage, that may hold a number which tells
 * more than `known`. A structure always may. Gives -1 if there is none, or once the process's
 * `search_budget` is spent. */
int64_t specials_find(special_search search, int64_t position, struct fpe_special known);

#endif
