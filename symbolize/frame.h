/* A stack frame as the user reads it. A string that is not known is NULL, a number 0. */
#ifndef SYMBOLIZE_FRAME_H
#define SYMBOLIZE_FRAME_H

#include "common/arena.h"
#include "common/origin.h"

#include <stdbool.h>
#include <stdint.h>

#define OPTIMISED_OUT "<optimised out>"

#define GENERATED_MODULE "[generated]" /* of code that was compiled at run time */

typedef struct variable {
  const char *name;
  const char *value;
  bool argument;
  const char *warning; /* a sentence, if the value looks as if it was never set */
  bool is_absent;      /* a Fortran argument whose address is null */
  bool is_unallocated; /* a Fortran array that has no storage; not stored */
  bool is_complex;     /* or it holds such numbers; not stored */
  /* If they were sought: its most telling NaN or infinity, and the part that has it. Not stored. */
  struct fpe_special special;
  const char *special_name;
} variable;

typedef struct frame {
  const char *function; /* readable, without parameter types: "mg5amcCpu::sigmaKin" */
  const char *file;     /* absolute, if the debug information allows */
  int64_t line;
  int64_t column;
  int64_t function_line; /* where the function starts, if in the same file */
  const char *module;
  const char *build_id;
  uint64_t offset;        /* the address in the module's file, as addr2line takes it */
  uint64_t symbol_offset; /* from the start of the symbol */
  bool is_return_address; /* `offset` is the instruction after a call */
  bool inlined;           /* into the next frame */
  bool tail_call;         /* it left the stack by a jump, and was inferred from the code */
  bool runtime;          /* of the language: libc, libm, libgfortran, the compiler's headers, ... */
  bool system;           /* a library's or an interpreter's, so hardly the user's own code */
  bool is_script;        /* a call in Python, with no machine code of its own */
  bool has_fortran_name; /* its symbol is as a Fortran compiler writes it */
  /* Why a frame has no file. With none of these, its module was built without -g. */
  bool stripped;        /* the module has no symbol table either */
  bool has_debug_info;  /* the module has some, but not for this address */
  bool unread;          /* the module, or the debug information that it has, cannot be read */
  const char *unit;     /* the file that was compiled, where `file` may be a header */
  const char *compiler; /* with its flags, as recorded in the debug information */
  size_t result_size;   /* of the number or pointer that the function returns, in bytes */
  bool result_is_float;
  bool returns_nothing; /* for certain */
  LIST(variable) variables;
  const struct activation *call; /* these two lead to the process, while it is stopped */
  struct frame_scope *scope;
} frame;

typedef LIST(frame) frame_list;

typedef enum mention { MENTION_NONE, MENTION_NEARBY, MENTION_ON_LINE } mention;

/* Says whether a frame's line of source, or one beside it, reads a variable or member. */
typedef struct source_words {
  mention (*mentions)(const void *context, const char *name);
  const void *context;
} source_words;

#endif
