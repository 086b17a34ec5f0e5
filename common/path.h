/* Paths as text: nothing here looks at the disk. Results live in `memory`, or point into `path`. */
#ifndef COMMON_PATH_H
#define COMMON_PATH_H

#include "common/arena.h"
#include "common/text.h"

#include <stdbool.h>

/* Joins a path to a folder unless it is absolute, and takes out "." and "name/..". */
const char *path_resolve(arena *memory, const char *folder, const char *path);

/* The part of a path below a folder, or else the path itself. Either may be NULL. */
const char *path_from(const char *folder, const char *path);

/* Whether the text, which may be NULL, matches one of a NULL-ended list of shell patterns. */
bool text_matches_any(const char *text, const char *const *patterns);

#endif
