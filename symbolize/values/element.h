/* Names what lies at an address as the source would: `o%h(37,12)`, `grid->volume[41][17]`. */
#ifndef SYMBOLIZE_VALUES_ELEMENT_H
#define SYMBOLIZE_VALUES_ELEMENT_H

#include "symbolize/frame.h"

enum { MAX_ACCESSES = 24, MAX_BASES = 24 };

/* A read of memory. Its address was reached by adding to each of the bases. */
typedef struct memory_access {
  uint64_t address;
  uint64_t bases[MAX_BASES];
  int base_count;
} memory_access;

/* The read of a number, then the reads of the pointers that led to it. */
typedef struct access_path {
  memory_access accesses[MAX_ACCESSES];
  int count;
  size_t size; /* of the number */
  bool is_float;
} access_path;

typedef struct element_name {
  const char *text;  /* NULL if there is none */
  mention mentioned; /* the least of its variable's and its members' */
  bool is_static;    /* it starts from a module or global variable */
  bool has_subscripts;
  bool is_counted; /* "element 587 of h", where the bounds are not in the debug information */
} element_name;

/* The best name for the number among a frame's variables. An array with known bounds must hold it.
 * A pointer, or an array with an open end, must be a base of its address. With no `line`, only
 * an element with its subscripts will do. A frame without a `scope` has no names. */
element_name element_find(const frame *place, const access_path *path, const source_words *line,
                          arena *memory);

/* The variable that the line reads and that lives in a register, which has DWARF's number. */
const char *element_in_register(const frame *place, unsigned number, size_t size,
                                const source_words *line, arena *memory);

#endif
