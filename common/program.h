// What can be known of a program before it runs. Safe between vfork() and exec.
#ifndef COMMON_PROGRAM_H
#define COMMON_PROGRAM_H

#include "common/text.h"

// Adds the file that execvp() would run for `name`, given PATH (which may be NULL).
bool program_find(const char *name, const char *search_path, struct text *found);

// Why the dynamic linker will not preload into the program, to follow its name; or NULL.
const char *program_obstacle(const char *path);

// Whether it came with the system, as ldconfig does, and leaves our variables to what it starts, as
// sudo does not.
bool program_is_system_utility(const char *path);

#endif
