/* Each finding has a reporter of its own, and inflating large debug information takes seconds. So
 * the first reporter leaves an unpacked copy in TMPDIR/fpe-UID/.unpacked, for the others to map. */
#ifndef SYMBOLIZE_UNPACKED_H
#define SYMBOLIZE_UNPACKED_H

#include <elfutils/libdw.h>

/* Until this is called, no copy on disk is made or used. Copies belong to the `job` of that name,
 * so that one which ends does not take them from another. Outside `fpe run` it is "". */
void unpacked_enable(const char *job);

/* The debug information of the file at `path`, from its copy, for unpacked_close(). Without one,
 * it is from a copy in memory if libdw cannot unpack it. Else NULL: the caller reads the file. */
Dwarf *unpacked_open(const char *path);
void unpacked_close(Dwarf *dwarf); /* or NULL */

/* Removes the copies of this job, and those that have long been unused. */
void unpacked_remove(const char *job);

#endif
