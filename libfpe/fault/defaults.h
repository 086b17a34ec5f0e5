// Safe defaults: the programs and libraries for which a NaN or an overflow is an ordinary value.
// Async-signal-safe.
#ifndef LIBFPE_FAULT_DEFAULTS_H
#define LIBFPE_FAULT_DEFAULTS_H

#include "libfpe/fault/passed.h"
#include "libfpe/fault/unwind.h"

enum program_class {
  PROGRAM_PLAIN,
  PROGRAM_TOOL,        // runs none of the user's native code, so it is left alone
  PROGRAM_INTERPRETER, // only the native code that it loads for the user is watched
};

enum module_class {
  MODULE_USERS,       // an exception here is a finding
  MODULE_SYSTEM,      // it depends on the caller
  MODULE_INTERPRETER, // an exception here is tolerated
};

enum program_class defaults_class_of_program(const char *path);
enum module_class defaults_class_of_module(const char *path);

// The count in which to put an exception that is passed over, or NULL if it is a finding. The
// callers of an interpreter's own code are then dropped from the stack.
struct passed_file *defaults_find_excuse(const struct fault *fault, struct stack *stack);

// Counts the first hit of an exception that the reporter has found deliberate. Gives that count.
struct passed_file *defaults_count_deliberate(const struct fault *fault);

#endif
