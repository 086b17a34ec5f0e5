// Which traps are on in a thread: those that the program asked for, and those that we watch.
#ifndef LIBFPE_INTERPOSE_WATCH_H
#define LIBFPE_INTERPOSE_WATCH_H

#include "libfpe/x86_64/state.h"

// Takes our traps away, so that the registers are as the program believes. Returns them.
trap_set watch_leave(void);

// Takes what is on now as the program's own, and adds `watching` unless the thread is paused.
void watch_set(trap_set watching);

// Leaves a notice if an exception was raised in this thread while it could not trap.
void watch_check_at_exit(void);

#endif
