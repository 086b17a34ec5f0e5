/* How DWARF's types are laid out in the stopped process. */
#ifndef SYMBOLIZE_VALUES_TYPES_H
#define SYMBOLIZE_VALUES_TYPES_H

#include "common/text.h"
#include "symbolize/values/location.h"

enum { MAX_RANK = 15, MAX_NAME_LENGTH = 256 };

typedef struct dimension {
  int64_t lower, extent, stride; /* the stride is in bytes */
} dimension;

typedef struct shape {
  dimension dimensions[MAX_RANK]; /* the one that varies fastest is first */
  int rank;
  bool has_brackets; /* a[i][j], and not a(j,i) */
  bool is_open;      /* an extent is unknown, as in Fortran's a(*), and is given as 1 */
  bool is_unsure;    /* a lower bound or a stride is unknown, so subscripts cannot be trusted */
} shape;

/* An array type's bounds. `at.object` is the address of its descriptor, if it has one. */
shape shape_read(evaluation at, Dwarf_Die *array, bool is_fortran, uint64_t element_size);

/* For the element at `position` in the order of storage: gives its steps from the first in each
 * dimension, and adds its place to `*offset`. False past the end. */
bool shape_locate(const shape *array, int64_t position, int64_t *steps, uint64_t *offset);

/* Adds "(37,12)" or "[11][36]", for the element that is `steps` from the first in each dimension.
 */
void shape_add_subscripts(const shape *array, const int64_t *steps, struct text *name);

/* In bytes, also of C's arrays of variable length. 0 if it is not known. */
uint64_t type_size(evaluation at, Dwarf_Die type);

/* For a data member or base class: gives its type, and adds its place to `*offset`. */
bool member_select(Dwarf_Die *member, Dwarf_Die *type, uint64_t *offset);

/* Whether a member of this name belongs to the insides of the standard library. */
bool member_is_internal(const char *name);

/* Whether it is the first of a std::vector's two pointers: to its start, and past its end. */
bool member_starts_vector(const char *name, Dwarf_Die *type);

#endif
