/* Builds a case in its faulty and fixed forms, and runs each under `fpe run`. */
#ifndef CASES_TRIAL_H
#define CASES_TRIAL_H

#include "cases/catalog.h"

typedef enum trial_status { TRIAL_SHOWN, TRIAL_SKIPPED, TRIAL_FAILED, TRIAL_STATUSES } trial_status;

typedef struct trial_result {
  trial_status status;
  const char *summary;    /* what was seen, or why not */
  const char *transcript; /* the commands, and what they printed */
} trial_result;

/* Works in a new folder of the case's name under `root`, which is absolute. Trials of different
 * cases can run in threads, each with its own arena. */
trial_result trial_run(const catalog_case *entry, const char *root, arena *memory);

#endif
