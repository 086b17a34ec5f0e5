/* Copies of the sources of matrix elements as MadGraph wrote them, by which make tells an edit.
 * A gridpack without its sources reads the process from them. */
#ifndef FPE_ME_ATTACH_ORIGINALS_H
#define FPE_ME_ATTACH_ORIGINALS_H

#include <stdbool.h>

/* From a P* directory, the patterns of the sources that all its matrix routines depend on. */
const char *shared_sources(bool is_vector);

/* Makes the copies, unless an earlier attach did. It dies on failure. */
void originals_keep(void);

/* The first file that matches one of some patterns, and is not like its copy; or NULL. */
const char *edited_find(const char *folder, const char *patterns);

#endif
