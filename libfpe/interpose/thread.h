// What the library keeps for each thread, and the stack on which it works.
#ifndef LIBFPE_INTERPOSE_THREAD_H
#define LIBFPE_INTERPOSE_THREAD_H

#include "libfpe/x86_64/state.h"

#include <signal.h>
#include <stdint.h>

enum { THREAD_STACK_SIZE = 1 << 20, THREAD_CACHE_SIZE = 320 << 10, THREAD_MAX_LABEL = 96 };

struct thread {
  trap_set own;               // the traps that the program itself asked for
  trap_set before_pause;      // what was being watched at the outermost fpe_pause()
  trap_set hidden_for_access; // what is being watched, during a patched access to the masks
  unsigned pause_depth;       // of fpe_pause()
  unsigned tolerated_hits;    // exceptions that were passed over
  bool busy;         // in our own code, whose calls go straight through the interposed ones
  bool is_unwinding; // from inside malloc(), where no lock may be taken
  bool is_dying;     // its fault has been reported, and libgfortran will raise the signal again
  bool is_resting;   // traps are off because of too many tolerated hits
  uint64_t hidden_blocked; // signals that the program believes blocked, but that we must get
  char *stack; // THREAD_STACK_SIZE bytes, then THREAD_CACHE_SIZE for poison/heap.c; or NULL
  struct delivery *delivery; // the innermost fault being handled by the program's own handler
  struct site *guessed_site; // where the instruction being resumed was counted
  bool label_has_number;
  int64_t label_number;
  char label[THREAD_MAX_LABEL];
};
extern _Thread_local struct thread thread;

// Gives the first thread its alternate signal stack. pthread_create() does so for the others.
void thread_start_main(void);

// Calls `function` on this thread's own large stack, with `busy` set. Async-signal-safe.
void thread_call(void (*function)(void *), void *argument);

// Calls `visit` for each of the process's other threads. Async-signal-safe.
void threads_each_other(void (*visit)(pid_t id));

#endif
