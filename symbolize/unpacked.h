/* Each finding has a reporter of its own, and inflating large debug information takes seconds. So
 * the first reporter leaves an unpacked copy in TMPDIR/fpe-UID/.unpacked, for the others to map. */
#ifndef SYMBOLIZE_UNPACKED_H
#define SYMBOLIZE_UNPACKED_H

#include <elfutils/libdw.h>

/* Until this is called, no copy on disk is made or used. */
void unpacked_enable(void);

/* The debug information of the file at `path`, from its copy, for unpacked_close(). Without one,
 * it is from a copy in memory if libdw cannot unpack it. Else NULL: the caller reads the file. */
Dwarf *unpacked_open(const char *path);
void unpacked_close(Dwarf *dwarf); /* or NULL */

/* Removes the copies. Those that are open stay readable, and another job makes its own again. */
void unpacked_remove_all(void);

#endif
