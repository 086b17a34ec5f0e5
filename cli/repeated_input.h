// Gives each run of `fpe run --repeat` the same standard input.
#ifndef CLI_REPEATED_INPUT_H
#define CLI_REPEATED_INPUT_H

#include <stdbool.h>
#include <sys/types.h>

// A file is rewound. A pipe or a terminal is copied as far as it is read, so it need never end.
struct repeated_input {
  off_t start; // or -1 if it cannot be rewound
  int copy;    // or -1 if none is needed
  pid_t feeder;
};

// `copy_path` is made only if it is needed. Returns false with errno set.
bool repeated_input_open(struct repeated_input *input, const char *copy_path);

// Gives a descriptor for the next run's standard input, or -1 with errno set.
int repeated_input_begin(struct repeated_input *input);

// Returns false if the copy could not be written.
bool repeated_input_end(struct repeated_input *input);

#endif
