/* What a run passed over, by reason and module. It is listed, and never fails the run. */
#ifndef REPORT_PASSED_H
#define REPORT_PASSED_H

#include "common/arena.h"
#include "common/passed.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* By enum passed_reason: its name in JSON, what is counted, and the words that follow that. */
typedef struct passed_kind {
  const char *name, *unit, *phrase;
} passed_kind;
extern const passed_kind passed_kinds[PASSED_REASONS];

typedef struct passed_count {
  const char *reason; /* a name in passed.c, or one from a later release */
  const char *module;
  int64_t count;
  bool is_partial; /* there were at least so many */
} passed_count;

typedef LIST(passed_count) passed_list;

static inline int64_t add_counts(int64_t a, int64_t b) {
  return __builtin_add_overflow(a, b, &a) ? INT64_MAX : a;
}

/* Merges a count into the list, which stays in order: by reason, and the largest first. Its strings
 * must live in `memory`. One that lacks a reason, a module or a positive count is dropped. */
void passed_merge(passed_list *list, passed_count added, arena *memory);

/* Merges the bytes of a file that common/passed.h describes. Gives NULL, or what is wrong. */
const char *passed_merge_file(passed_list *list, const void *bytes, size_t size, arena *memory);

#endif
