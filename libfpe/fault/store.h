// Where records and messages go: the folder of records, and standard error. Async-signal-safe.
#ifndef LIBFPE_FAULT_STORE_H
#define LIBFPE_FAULT_STORE_H

#include "common/record.h"
#include "common/text.h"

void store_start(void);

void store_add_folder(struct text *path);

// Makes that folder if need be. Gives a descriptor for the caller to close, or -1 with errno set.
int store_open_folder(void);

// Adds the path of this process's record that was made at `time_ns`.
void store_add_record_path(struct text *path, uint64_t time_ns);

// Writes the file whole or not at all, and gives a shared mapping of its first page. If that fails
// it says why on standard error, and gives NULL.
struct fpe_record_header *store_record(const char *path, const struct fpe_record_header *record);

// Tells the user "PROGRAM WHAT.": in the folder, and at once unless `fpe run` will.
void store_notice(const char *program, const char *what);

// The same for something that was not watched. `fpe run` and `fpe report` then fail with 125.
void store_gap(const char *program, const char *what);

// Leaves a gap that stands if the process ends without the second call. It prints nothing, and so
// is only for a job that has a folder. There is one at a time.
void store_gap_in_advance(const char *what);
void store_take_gap_back(void);

// For a record that the verdict on the job depends on: its path, or "" if it could not be stored.
// Keeps the job from passing if the record will not be read.
void store_account_for(const char *path);

// At exit: the same if the job has emptied the folder since, or if there may be room for a mark
// now.
void store_finish(void);

void store_remove_mark(const char *name);

// Takes back the gap that `fpe env` leaves in the folder. Once that is gone, one system call.
void store_note_watched(void);

// Whether `fpe run` will print what is stored now: not if it has ended, or is on another host.
bool store_is_collected(void);

// Whether descriptor 2 is standard error, and not a file of the program's that a report would
// spoil.
bool store_can_print(void);

// Writes there if so, without ever causing a signal. The second adds "fpe: " and a newline.
void store_print(const char *bytes, size_t size);
void store_print_line(const char *line);

// Whether standard error is that of `fpe run`.
bool store_is_on_console(void);

#endif
