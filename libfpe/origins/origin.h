// The option `origins`, for the calls through which numbers enter and leave a program. These may
// be called from any thread, with any of the program's locks held. They neither allocate nor
// fail, and keep errno and the floating-point flags. The stack that they note is the caller's, less
// this library's own frames.
#ifndef LIBFPE_ORIGINS_ORIGIN_H
#define LIBFPE_ORIGINS_ORIGIN_H

#include "common/origin.h"
#include "libfpe/fault/fault.h"
#include "libfpe/process.h"

// If not, the rest do nothing.
static inline bool origins_are_followed(void) {
  return process.options.origins && process.watching;
}

// For each module as it is loaded.
void origins_meet_module(const struct dl_phdr_info *module);

// Numbers of a type that is known for certain. They need no alignment.
struct numbers {
  enum fpe_float_type type;
  void *first;
  size_t count;     // of elements
  ptrdiff_t stride; // in bytes from one element to the next; 0 if they follow one another
  bool is_complex;  // an element is two numbers
};

// The call that has brought numbers in. The texts are copied, and each may be NULL. Every distinct
// entrance and stack is an origin, of which a job has room for LEDGER_ORIGINS.
struct entrance {
  enum fpe_origin_source source; // FPE_ORIGIN_PARSED, FPE_ORIGIN_RECEIVED or FPE_ORIGIN_READ
  const char *file, *variable;
  int rank; // of FPE_ORIGIN_RECEIVED: the sender's in MPI_COMM_WORLD, or -1 if it is not one
};

// Whether origin_tag() would change any. It is quick, so ask before looking up a name.
bool origin_is_wanted(const struct numbers *numbers);

// Gives this origin to each quiet NaN that has no payload, or the tag of another job. Signs stay,
// and so do this job's tags, poison, and payloads that the program may have put there.
void origin_tag(const struct numbers *numbers, const struct entrance *entrance);

// Makes a finding of each NaN or infinity among numbers that are being printed: one for each stack
// and origin, whose later hits are counted. `destination` is "standard output", a path, or NULL.
void origin_note_printed(const struct numbers *numbers, const char *destination);

// The same for one NaN or infinity, and with the stack on which it was formatted, unless NULL.
void origin_note_printed_at(const struct fpe_raw_number *printed, const struct past_stack *past,
                            const char *destination);

#endif
