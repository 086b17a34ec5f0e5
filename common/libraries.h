// What a path says of whose code a file holds. Async-signal-safe: nothing here looks at the disk.
#ifndef COMMON_LIBRARIES_H
#define COMMON_LIBRARIES_H

#include <stdbool.h>

// Whether it names the runtime of a language or a sanitizer, which may lie anywhere.
bool path_is_runtime(const char *path);

// Some of those, by the name of the link or of the file. Each is false for NULL.
bool path_is_openmp(const char *path);
bool path_is_gfortran(const char *path);
bool path_is_libm(const char *path);
bool path_is_libmvec(const char *path);
bool path_is_loader(const char *path);

// Whether it lies where the system's own programs, libraries or headers do. False for NULL.
bool path_is_system(const char *path);

#endif
