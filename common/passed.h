// A count of what was passed over: neither reported, nor a failure. Each host, reason and module
// has one file beside the records, FOLDER/HOST-HASH.passed, in which all processes count through a
// shared mapping. So the count survives SIGKILL, and the folder does not grow with the job.
#ifndef COMMON_PASSED_H
#define COMMON_PASSED_H

#include <limits.h>
#include <stdint.h>

#define PASSED_SUFFIX ".passed"
#define PASSED_MAGIC "FPEPASS"

// The numbers are stored.
enum passed_reason {
  PASSED_INTERPRETER, // an exception in an interpreter's own code
  PASSED_GENERATED,   // one in code that an interpreter compiled as it ran
  PASSED_DELIBERATE,  // a library made an infinity or a NaN on purpose
  PASSED_INNER,       // an inner step of a math function, which is no error of the call
  PASSED_HELD,        // raised while the program held its traps off
  PASSED_TOOL,        // not an exception: a run of a program that is not watched
  PASSED_UNFINISHED,  // a fault whose handler, the program's own, was not seen to end
  PASSED_REASONS
};

struct passed_file {
  uint64_t count;
  uint64_t is_partial; // 1 if a thread stopped counting
  // Every process writes the rest, with the same bytes.
  char magic[8];
  uint64_t reason;     // enum passed_reason
  char path[PATH_MAX]; // of the module; the file ends with its NUL
};

#endif
