/* Eigen's dense matrices and arrays, whose members would tell the user nothing. */
#ifndef SYMBOLIZE_VALUES_EIGEN_H
#define SYMBOLIZE_VALUES_EIGEN_H

#include "symbolize/values/types.h"

typedef struct eigen_matrix {
  Dwarf_Die element;
  uint64_t element_size, data;
  shape layout; /* the rows, then the columns; a vector has one dimension */
} eigen_matrix;

/* False unless a Matrix or an Array lies `offset` bytes into `where`, in memory. */
bool eigen_read(evaluation at, Dwarf_Die *type, const location *where, uint64_t offset,
                eigen_matrix *found);

#endif
