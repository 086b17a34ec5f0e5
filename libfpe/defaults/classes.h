// Which programs and modules are the user's. A name only says what evidence to look for: whatever
// lacks that evidence is the user's, and is watched in full. Async-signal-safe.
#ifndef LIBFPE_DEFAULTS_CLASSES_H
#define LIBFPE_DEFAULTS_CLASSES_H

#include <link.h>
#include <stdbool.h>

enum program_class {
  PROGRAM_PLAIN,
  PROGRAM_TOOL,        // runs none of the user's native code, so it is left alone
  PROGRAM_INTERPRETER, // only the native code that it loads for the user is watched
};

enum module_class {
  MODULE_USERS,       // an exception here is a finding
  MODULE_SYSTEM,      // it depends on the caller
  MODULE_INTERPRETER, // an exception here is passed over
};

enum program_class class_of_this_program(void);

bool this_program_is_julia(void);

// Whether it is a launcher such as srun, `fpe` itself, or a utility such as mkdir: a program that a
// batch script runs whether or not the job is watched. Only for start-up; it reads no file.
bool this_program_only_assists(void);

// Whether a file is a tool, wherever it is installed. If it has a tool's name, it may be read
// whole.
bool program_is_tool(const char *path);

// The first call for a module may read files. Later ones give the remembered answer.
enum module_class class_of_module(const struct dl_phdr_info *module);

// Whether any module of the class MODULE_USERS is loaded, or was at an earlier call.
bool process_has_users_code(void);

#endif
