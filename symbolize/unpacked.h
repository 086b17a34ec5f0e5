/* Each finding has a reporter of its own, and inflating large debug information takes seconds. So
 * the first reporter leaves an unpacked copy in TMPDIR/fpe-UID/.unpacked, for the others to map. */
#ifndef SYMBOLIZE_UNPACKED_H
#define SYMBOLIZE_UNPACKED_H

#include <elfutils/libdw.h>

/* Until this is called, no copy is made or used. */
void unpacked_enable(void);

/* The debug information of the file at `path`, from its copy, for unpacked_close(). NULL if it is
 * small or not compressed, or if no copy can be made: the caller then reads the file itself. */
Dwarf *unpacked_open(const char *path);
void unpacked_close(Dwarf *dwarf); /* or NULL */

/* Removes the copies. Those that are open stay readable, and another job makes its own again. */
void unpacked_remove_all(void);

#endif
