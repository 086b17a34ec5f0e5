/* What a madevent P* directory says about its process, and the plan that follows from it. */
#ifndef FPE_ME_HOSTS_MADEVENT_SUBPROCESS_H
#define FPE_ME_HOSTS_MADEVENT_SUBPROCESS_H

#include <limits.h>
#include <stdio.h>

#include "matrix_elements/hosts/madevent/matrix_file.h"
#include "matrix_elements/hosts/madevent/physics.h"

/* An array that grows as a file names its rows. Rows that it skips are zero. */
typedef struct row_table {
  void *rows;
  size_t count, capacity;
} row_table;

typedef struct subprocess {
  char text[PROCESS_TEXT_SIZE]; /* the process, in MadGraph's syntax */
  bool has_igraph;              /* the sequence calls take MLM graphs, as from cudacpp 1.01.02 */
  bool has_flavours;            /* they take a flavour for each event: see flavours.h */
  bool shares_channels; /* a configuration has several diagrams: fpe_me_model_set_shared_channels */
  int legs, denominator;
  int32_t pdg[FPE_ME_MAX_LEGS];

  /* The engine's channels are the configurations that own a diagram here, in order. */
  row_table helicities, flows, propagators, allowed_flows; /* as in fpe_me_numbering */
  row_table diagram_of_channel, channel_of_diagram, channel_of_configuration; /* int32_t; 0: none */
  row_table particle_rows, flavours; /* with flavours: IDUP and FLAVOR, int32_t[FPE_ME_MAX_LEGS] */
} subprocess;

/* The entry of one of the three tables above for a number that counts from 1. */
static inline int32_t table_look_up(const row_table *numbers, int32_t number) {
  return (size_t)number - 1 < numbers->count ? ((const int32_t *)numbers->rows)[number - 1] : 0;
}

/* Opens a file of the directory by name, or fails with errno set. */
typedef FILE *subprocess_opener(const void *directory, const char *name);

/* The opener for a directory on disk, given by its path. */
FILE *subprocess_file_open(const void *directory, const char *name);

/* Fills a zeroed subprocess. Free it whether or not this succeeds. */
fpe_me_code subprocess_read(subprocess *sub, subprocess_opener *open, const void *directory,
                            fpe_me_error *error);

/* One of the matrix routines of a directory whose Fortran calls the engine. */
typedef struct routine_source {
  int number;             /* of the routine; 0 where subprocesses are not grouped */
  const char *file;       /* its matrix file, from the P* directory */
  bool needs_propagators; /* they take long to read */
} routine_source;

/* Likewise for such a routine, without the allowed flows. */
fpe_me_code subprocess_read_routine(subprocess *sub, const char *directory, routine_source source,
                                    fpe_me_error *error);
void subprocess_free(subprocess *sub);

/* Finds the running program's P* directory: $FPE_ME_SUBPROCESS, or the one with a leshouche.inc
 * among the executable's directory, the working directory, and their parents.
 * `is_running` says that it was found from the executable. */
fpe_me_code subprocess_locate(char directory[PATH_MAX], bool *is_running, fpe_me_error *error);

/* The directory's model, with the parameters that `card_read` sets, or its own if that is NULL. */
typedef fpe_me_code card_reader(const void *context, const char *directory, fpe_me_model *model,
                                fpe_me_error *error);
fpe_me_code subprocess_model_open(const char *directory, card_reader *card_read,
                                  const void *context, fpe_me_model **model, fpe_me_error *error);

/* Plans what has been read, with its numbering. Without allowed flows the channels keep the
 * engine's numbers, and are planned only if the options ask for them. */
fpe_me_code subprocess_create_process(const subprocess *sub, const fpe_me_model *model,
                                      fpe_me_options options, fpe_me_process **process,
                                      fpe_me_error *error);

/* Reads the directory, its model and the parameter card that cudacpp would read, and plans the
 * process with MadGraph's numbering, and with the given physics, or cudacpp's if that is NULL.
 * Free `sub` whether or not this succeeds. Where flavours are grouped it plans the first. */
fpe_me_code subprocess_plan(subprocess *sub, const char *directory, physics *wanted,
                            fpe_me_options options, fpe_me_process **process, fpe_me_error *error);

/* Likewise for any flavour, from 1. */
fpe_me_code subprocess_plan_flavour(subprocess *sub, const char *directory, int flavour,
                                    physics *wanted, fpe_me_options options,
                                    fpe_me_process **process, fpe_me_error *error);

#endif
