/* Readable names of functions, and whose code a name or path is. */
#ifndef SYMBOLIZE_NAMES_H
#define SYMBOLIZE_NAMES_H

#include "common/libraries.h"
#include "common/path.h"
#include "symbolize/frame.h"

#include <elfutils/libdw.h>

/* "_ZN2ns1fEd.isra.0" gives "ns::f", "__mod_MOD_f" gives "mod::f", and "rotxxx_" gives "rotxxx". */
const char *name_from_symbol(arena *memory, const char *linker_name);

/* "Box<double>::volume" gives "Box::volume". `bare` has room for the name. */
char *name_without_templates(const char *name, char *bare);

bool symbol_is_fortran(arena *memory, const char *linker_name);

bool symbols_name_one_function(const char *a, const char *b);

/* The readable name, from a function's or an inlined call's DIE. NULL if it has none. */
const char *name_from_die(arena *memory, Dwarf_Die *function);

/* Sets `runtime` and `system` from the module, file and function. */
void frame_classify(frame *place);

#endif
