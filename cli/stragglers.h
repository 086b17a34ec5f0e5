// The processes of a job that are still there when its command has ended. They are found in /proc
// by their environment: adopting orphans would change what getppid() tells them.
#ifndef CLI_STRAGGLERS_H
#define CLI_STRAGGLERS_H

#include "common/arena.h"
#include "common/options.h"

#include <sys/types.h>

// Waits up to `patience_ms` for the processes whose FPE_OPTIONS name `folder`, and that `only`
// selects. Gives the program of one that is left then, or NULL.
const char *stragglers_wait(const char *folder, const struct options *options, int patience_ms,
                            arena *memory);

// Sends a signal to each process whose FPE_OPTIONS name `folder`, but for `spared`.
void stragglers_signal(const char *folder, int number, pid_t spared);

#endif
