/* The files that come with the running program, and the folders that it makes for itself. */
#ifndef COMMON_INSTALLED_H
#define COMMON_INSTALLED_H

#include "common/arena.h"

/* "share/libfpe" gives that folder beside the program's bin/, in a build tree or an install. */
const char *installed_path(arena *memory, const char *relative);

/* Removes a folder and all that is in it. Symbolic links are not followed. */
void folder_remove(const char *path);

#endif
