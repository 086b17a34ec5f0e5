/* What `fpe run` and `fpe env` share: the run options, and the libraries that they preload. Each
 * function prints why it failed. Strings are in `memory`. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include "cli/commands.h"
#include "common/arena.h"
#include "common/options.h"

#include <getopt.h>

enum { GO_ON = -1 };

typedef struct launch_syntax {
  const command *command;
  const char *help_ending;       /* if not NULL, the help lists the run options, and then this */
  struct option own_switches[2]; /* those that set their `flag`, then zeros */
} launch_syntax;

/* Reads FPE_OPTIONS, then the arguments up to `optind`, and checks the suppressions. Gives GO_ON,
 * or an exit status. */
int launch_options_read(arena *memory, const launch_syntax *syntax, int argc, char **argv,
                        struct options *options);

/* Each gives the folder, which then exists, or NULL. */
const char *folder_make(const char *path);
const char *default_folder_make(arena *memory);

/* The path of the trap's library, in a form that LD_PRELOAD can hold, or NULL. That may take a
 * link, which goes in `link_folder`, or in the default folder if that is "" or no better. */
const char *preload_find(arena *memory, const struct options *options, const char *link_folder);

/* Sets LD_PRELOAD and ASAN_OPTIONS in this process, keeping what else they hold. */
bool preload_set(arena *memory, const struct options *options, const char *link_folder);

#endif
