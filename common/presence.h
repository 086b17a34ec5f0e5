// How a process shows `fpe run` that it is still there, whatever it does to its environment, its
// threads or its privileges. It maps a page of /dev/zero and locks a byte of it, both at places
// that stand for the run. The mapping keeps the lock with no descriptor: fork passes it on, and the
// kernel drops it at exec and at exit. The run's own folder may be on a file system without locks.
#ifndef COMMON_PRESENCE_H
#define COMMON_PRESENCE_H

#include <stdbool.h>
#include <sys/types.h>

#define PRESENCE_FILE "/dev/zero"

// `folder` is the run's `out`, and `is_selected` says whether `only` selects the program.
void presence_show(const char *folder, bool is_selected);
bool presence_is_shown(const char *folder, bool is_selected);

// The offset that /proc/PID/maps gives for the page.
off_t presence_offset(const char *folder, bool is_selected);

#endif
