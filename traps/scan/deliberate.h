/* Arithmetic that is written to make an infinity or a NaN, such as `zero = 0; inf = 1 / zero`. */
#ifndef TRAPS_SCAN_DELIBERATE_H
#define TRAPS_SCAN_DELIBERATE_H

#include <stdbool.h>
#include <stdint.h>

/* Whether the code of an ELF file shows that the instruction at `address` computes on constants
 * alone, and that no input of its function leads to it. False if the file cannot be read. */
bool scan_is_deliberate(const char *path, uint64_t address);

#endif
