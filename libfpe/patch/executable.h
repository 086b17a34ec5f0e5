// The one owner of the executable memory that we make, and of writing to the program's code.
// Async-signal-safe. All but executable_lock() itself needs that lock.
#ifndef LIBFPE_PATCH_EXECUTABLE_H
#define LIBFPE_PATCH_EXECUTABLE_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Blocks every signal meanwhile. A thread may take it again, and a child of fork() finds it free.
void executable_lock(sigset_t *mask);
void executable_unlock(const sigset_t *mask);

// Around fork() in the parent, with signals blocked, so that the child inherits no half of a patch.
// Others wait for that no longer than FORK_PATIENCE_MS.
void executable_hold_for_fork(void);
void executable_end_fork(void);

// The addresses at which something may start, both included.
struct window {
  uint64_t low, high;
};

// From where a 32-bit distance reaches `target`; anywhere if that is 0.
struct window window_around(uint64_t target);

// Up to a page that can be written and run, and is never freed. NULL if the window has no room, or
// the system forbids such memory.
void *executable_allocate(size_t size, struct window window);

// Whether any executable memory is neither ours nor a module's, as generated code is. Needs no
// lock.
bool executable_has_strangers(void);

// Lets the bytes be written, and then puts their protection back. They can be run throughout.
// Openings do not nest.
bool code_open(void *start, size_t size);
void code_close(void);

// Returns once no thread can run an older version of any code that has been written.
void code_publish(void);

#endif
