// Where a file on this machine came from, by what is in it. Async-signal-safe.
#ifndef COMMON_PROVENANCE_H
#define COMMON_PROVENANCE_H

#include <stdbool.h>

// Whether an ELF file lies in a folder of the system, and was stripped as distributions do it. What
// a user builds and installs there was not. False if it cannot be read.
bool file_came_with_system(const char *path);

// Whether these bytes are anywhere in a regular file. False if it cannot be read.
bool file_holds_text(const char *path, const char *text);

#endif
