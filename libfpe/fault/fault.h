// A fault while it is being handled.
#ifndef LIBFPE_FAULT_FAULT_H
#define LIBFPE_FAULT_FAULT_H

#include "common/record.h"

#include <signal.h>
#include <ucontext.h>

// The calls that a thread was in at an earlier time.
enum { PAST_STACK_DEPTH = 48 };
struct past_stack {
  size_t count;
  uint64_t return_addresses[PAST_STACK_DEPTH];
  uint64_t python_place; // as from python_find_place()
  char python[2048];     // as from python_add_stack()
};

struct fault {
  enum fpe_raw_event event;
  siginfo_t *info;     // NULL if there is no signal
  ucontext_t *context; // with no signal, only the general registers are valid
  uint64_t pc;
  unsigned raised;     // the exceptions of a floating-point trap; 0 for any other fault
  bool can_resume;     // it is ours to step over, if the options or a suppression say so
  bool is_flag_only;   // the exception is known by its flag, and `pc` is only a place
  int exit_status;     // of FPE_EVENT_FORTRAN_EXIT
  const char *message; // or NULL
  const struct fpe_raw_number *printed; // of FPE_EVENT_PRINTED, and otherwise NULL
  const struct past_stack *past;        // to blame in place of the present one, or NULL
};

#endif
