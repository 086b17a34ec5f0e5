/* The variables that a frame's code can name. Lists live in `memory`, and their names as long as
 * the module. */
#ifndef SYMBOLIZE_VALUES_VISIBLE_H
#define SYMBOLIZE_VALUES_VISIBLE_H

#include "symbolize/values/location.h"

typedef struct visible_variable {
  Dwarf_Die die;
  const char *name;  /* as the frame knows it: `use` can rename */
  const char *owner; /* the module or namespace, or NULL */
} visible_variable;

typedef LIST(visible_variable) visible_list;

/* A frame is the scopes `outermost` to `innermost` of a call's chain. */
typedef struct frame_scope {
  const activation *call;
  scope_chain chain;
  int outermost, innermost;
  const visible_list *statics; /* once they have been sought */
} frame_scope;

/* Arguments, locals from the outermost block inwards, and common blocks. */
visible_list visible_locals(frame_scope *scope, arena *memory);

/* Those with fixed addresses: of the modules that it uses, of its host, and of its file. */
visible_list visible_statics(frame_scope *scope, arena *memory);

/* For Fortran, those of all modules in the frame's binary: gfortran does not record what one module
 * uses of another file's. The list lives as long as the module. */
visible_list visible_in_any_module(frame_scope *scope);

/* The variable that holds an address of the process, whichever file of the frame's binary defines
 * it. This reads the debug information of them all, if a symbol says that there is one. */
bool visible_static_at(frame_scope *scope, uint64_t address, visible_variable *found);

evaluation visible_evaluation(frame_scope *scope);

/* False if it is optimised out. */
bool visible_locate(evaluation at, visible_variable *declared, location *where);

#endif
