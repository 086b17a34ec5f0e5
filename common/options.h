// The one table of run options. `fpe run --keep-going` and FPE_OPTIONS=keep_going=1 are the same
// row. Nothing here allocates or needs libc to have started.
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include "common/text.h"

#include <limits.h>

#define OPTIONS_VARIABLE "FPE_OPTIONS"
#define BRIDGE_LIBRARY "libfpeme_bridge.so" // what `engine` preloads

enum { OPTIONS_MAX_TEXT = 10 * PATH_MAX, OPTIONS_MAX_MESSAGE = 512, OPTIONS_MAX_VALUE = 64 };

struct options {
  unsigned traps;                           // enum trap
  unsigned repeat, timeout, poison_entries; // 0 if not given
  bool keep_going, origins, poison, poison_floats, strict, quiet, engine;
  char console[48];
  char deadline[24]; // in milliseconds since the epoch
  char out[PATH_MAX], suppressions[PATH_MAX], only[PATH_MAX];
  char library[PATH_MAX]; // folders, with colons between them
};

enum option_type {
  OPTION_SWITCH,
  OPTION_COUNT,
  OPTION_TRAPS,
  OPTION_TEXT,
  OPTION_PATH,
  OPTION_PATHS
};

enum option_scope {
  OPTION_EVERYWHERE,
  OPTION_COMMAND_ONLY,  // `fpe run` carries it out itself
  OPTION_VARIABLE_ONLY, // `fpe run` sets it for the library
  OPTION_PASSED_ON,     // `fpe run` carries it out, and tells the library after `console`
};

struct option_row {
  const char *name;            // in FPE_OPTIONS
  const char *flag, *argument; // of `fpe run`, without the dashes: "out", "DIR"
  enum option_type type;
  enum option_scope scope;
  bool is_reproduced;  // it decides whether a program gets to a finding, and stops there
  size_t offset, size; // of its field in struct options
  const char *help;    // lines for `fpe run --help`
};

// Ends with a NULL name.
extern const struct option_row option_rows[];

// A NaN can only be followed if the program runs on with it.
static inline bool options_keep_going(const struct options *options) {
  return options->keep_going || options->origins;
}

void options_reset(struct options *options);

// These three return false and add a sentence to `error` if the input is bad.

bool options_set(struct options *options, const struct option_row *row, const char *value,
                 struct text *error);

// Applies "name=value:name=value". A backslash protects the next character.
bool options_parse(struct options *options, const char *text, struct text *error);

// Makes the paths absolute, so that they hold when the program changes directory.
bool options_anchor(struct options *options, bool *changed, struct text *error);

// The value as options_set() takes it, in `buffer` or in `options`. NULL if it is the default.
const char *options_get(const struct options *options, const struct option_row *row,
                        char buffer[OPTIONS_MAX_VALUE]);

// Writes what options_parse() reads, leaving out defaults.
void options_format(const struct options *options, struct text *text);

// Writes one value so.
void options_add_escaped(struct text *text, const char *value);

// Whether `only` selects the program at `path`.
bool options_select(const struct options *options, const char *path);

// The name of the first exception in a set that is not empty.
const char *options_trap_name(unsigned traps);

#endif
