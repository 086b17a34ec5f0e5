// The processes of a job that are still there when its command has ended. They are found by their
// presence (common/presence.h), and in /proc by their environment, which also covers the time from
// an exec to the library's start. Adopting orphans would change what getppid() tells them.
#ifndef CLI_STRAGGLERS_H
#define CLI_STRAGGLERS_H

#include "cli/child.h"
#include "common/arena.h"
#include "common/options.h"

#include <sys/types.h>

// Waits up to `patience_ms` for them. Names one that is left then and that `only` selects, or gives
// NULL.
const char *stragglers_wait(const struct child *child, const struct options *options,
                            int patience_ms, arena *memory);

// Sends a signal to each of them that /proc shows, but for `spared`.
void stragglers_signal(const struct child *child, int number, pid_t spared);

#endif
