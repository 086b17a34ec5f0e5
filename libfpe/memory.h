// This process's memory, as a signal handler may look at it.
#ifndef LIBFPE_MEMORY_H
#define LIBFPE_MEMORY_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMORY_PAGE = 4096 };

bool memory_is_readable(uint64_t address);
bool memory_is_writable(uint64_t address);

// Copies as many leading bytes as are readable, and returns how many.
size_t memory_read(uint64_t address, void *buffer, size_t size);

// Calls `function`, and abandons it if it touches memory that is not there. Returns whether it
// finished. It must hold no lock meanwhile. Calls may nest, and then cost no system call.
bool memory_guard(void (*function)(void *), void *argument);

// Offered each signal first. Returns whether it arrived within a guard, and so is dealt with.
bool memory_guard_takes(const siginfo_t *info, ucontext_t *context);

#endif
