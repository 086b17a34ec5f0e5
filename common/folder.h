// The folder of records, as the library and `fpe run` both know it. Async-signal-safe.
#ifndef COMMON_FOLDER_H
#define COMMON_FOLDER_H

#include "common/text.h"

// Empty files that `fpe run` makes and the library removes, which works even on a full disk.
#define FOLDER_MARK_INTACT "intact"       // until a record cannot be stored, or the run ends
#define FOLDER_MARK_UNMATCHED "unmatched" // until a program matches `only`

// Adds the path of this user's default folder, TMPDIR/fpe-UID. `tmpdir` may be NULL.
void folder_add_default(struct text *path, const char *tmpdir);

// Makes the folder and its parents, for this user alone, and opens it. Refuses one that another
// user could have planted in a shared place such as /tmp. Returns -1 with errno set on failure.
int folder_open(const char *path);

// Adds what tells this process's standard error from other files. False if that is closed.
bool folder_add_console(struct text *identity);

#endif
