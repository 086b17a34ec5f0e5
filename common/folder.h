// The folder of records, as the library and `fpe run` both know it. Async-signal-safe.
#ifndef COMMON_FOLDER_H
#define COMMON_FOLDER_H

#include "common/text.h"

#include <sys/socket.h>
#include <sys/un.h>

// Empty files that `fpe run` makes and the library removes, which works even on a full disk.
#define FOLDER_MARK_INTACT "intact"       // until something cannot be stored, or the run ends
#define FOLDER_MARK_UNMATCHED "unmatched" // until a program matches `only`
#define FOLDER_MARK_NO_ENGINE "no-engine" // until a process uses the engine
// What the first becomes when something cannot be stored.
#define FOLDER_MARK_LOST "lost.notice"
// A gap that `fpe env` makes. The first program of the job that is watched removes it.
#define FOLDER_MARK_NOTHING_WATCHED "nothing-watched.gap"

// Adds the path of this user's default folder, TMPDIR/fpe-UID. `tmpdir` may be NULL.
void folder_add_default(struct text *path, const char *tmpdir);

// Makes the folder and its parents, for this user alone, and opens it. Refuses one that another
// user could have planted in a shared place such as /tmp. Returns -1 with errno set on failure.
int folder_open(const char *path);

// Marks the folder as one that lacks something, making it if need be. That needs no space, inode or
// descriptor, but only the folder's owner can do it.
void folder_mark_lost(const char *path);
bool folder_is_marked_lost(const char *path);

// The abstract socket on which `fpe run` hears of a loss in this folder from a process that cannot
// reach it, being another user's or in another mount namespace.
struct sockaddr_un folder_alarm_address(const char *path);

// Adds what tells this process's standard error from other files. False if that is closed.
bool folder_add_console(struct text *identity);

#endif
