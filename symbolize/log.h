/* Gives functions and lines to the backtraces in a log that already exists. */
#ifndef SYMBOLIZE_LOG_H
#define SYMBOLIZE_LOG_H

#include "symbolize/symbolize.h"

#include <stdio.h>

/* Copies `in` to `out`. gfortran's "#3 0x55edd8ae6fd9 in ???" and glibc's "./prog(+0x1189)" gain a
 * function, file and line if they lie in one of the modules; no other byte changes. A frame that
 * cannot be placed with confidence stays as it is, and `messages` is told why. */
void log_symbolize(FILE *in, FILE *out, FILE *messages, module *const *modules, size_t count);

#endif
