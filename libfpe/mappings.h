// The mappings of this process, as the kernel lists them. Async-signal-safe.
#ifndef LIBFPE_MAPPINGS_H
#define LIBFPE_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
  uint64_t start, end;
  bool is_shared;
};

// `maps` is /proc/self/maps, opened. Calls `visit` on each mapping that has the `permission`, 'w'
// or 'x', until it returns false. Returns whether all were seen.
bool mappings_each(int maps, char permission, bool (*visit)(const struct mapping *, void *),
                   void *context);

#endif
