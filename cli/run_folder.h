// The folder of one run, as `fpe run` keeps it. From its opening to its closing a mark in it says
// that the run is not over, so that a folder which was abandoned never passes. A function that
// gives NULL or false has printed why.
#ifndef CLI_RUN_FOLDER_H
#define CLI_RUN_FOLDER_H

#include "common/arena.h"

#include <stdbool.h>

struct run_folder {
  arena *memory;
  const char *path;
  int alarm;                       // the socket of folder_alarm_address(), or -1
  bool has_match, has_used_engine; // once it is collected
  bool has_loss;                   // once it is closed
};

// Makes a folder with a new name in `parent`, or in the default folder if that is "". Each job has
// its own, so that it is judged by its own records.
const char *run_folder_make_unique(arena *memory, const char *parent);

// For a job that no `fpe run` waits for: keeps `out`, or the default folder if that is "", from
// passing until a program is watched with it, or a run's folder is made in it.
bool run_folder_await_job(arena *memory, const char *out);

bool run_folder_open(struct run_folder *folder, arena *memory, const char *path);

// Stores a sentence as the library does, so that a later `fpe report` has it too. `name` ends in
// FPE_NOTICE_SUFFIX or FPE_GAP_SUFFIX. If that fails, prints it and marks the folder.
void run_folder_tell(struct run_folder *folder, const char *name, const char *sentence);

// Takes up the marks that say what the job's processes did.
void run_folder_collect(struct run_folder *folder);

// Ends the run. The folder is made again if the job has removed it.
void run_folder_close(struct run_folder *folder);

#endif
