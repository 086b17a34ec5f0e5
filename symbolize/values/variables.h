/* Reads a frame's variables from the stopped process, and formats them. */
#ifndef SYMBOLIZE_VALUES_VARIABLES_H
#define SYMBOLIZE_VALUES_VARIABLES_H

#include "symbolize/frame.h"

/* Adds the arguments, locals and common blocks of a frame that has a `scope`. A local that is
 * optimised out is left out; such an argument has the value OPTIMISED_OUT. */
void variables_collect(frame *place, arena *memory);

/* Adds the module and global variables that its line reads. Does nothing without a `scope`. */
void variables_add_statics(frame *place, const source_words *line, arena *memory);

/* Adds those with fixed addresses that hold a NaN or an infinity, if such are sought. */
void variables_add_special_statics(frame *place, arena *memory);

#endif
