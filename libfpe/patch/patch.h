// Has an instruction of the program run in a stub, between two pieces of our code. Other threads
// may be running it meanwhile. Async-signal-safe, within thread_call().
#ifndef LIBFPE_PATCH_PATCH_H
#define LIBFPE_PATCH_PATCH_H

#include "common/search.h"
#include "libfpe/x86_64/stubs.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

// Machine code that works at any address. It is copied.
struct patch_code {
  const uint8_t *before, *after;
  size_t before_size, after_size;
  const uint8_t **start; // unless NULL, gets the stub's address before any thread can enter it
};

// The instruction may not be a branch. The way into the stub is a jump, or, where none fits, a
// breakpoint, which costs a signal each time. Returns whether the instruction is now patched: one
// that already was stays as it is.
bool patch_install(const struct located_instruction *instruction, const struct patch_code *code);

// Puts the instruction back. A thread that is in its stub finishes there.
void patch_remove(uint64_t address);

// Whether the instruction at `address` is patched.
bool patch_is_at(uint64_t address);

// Whether the way into the stub of the patch at `address` costs no signal.
static inline bool patch_is_jump(uint64_t address) {
  return *(const volatile uint8_t *)address != BREAKPOINT;
}

// Where a thread that is in a stub would be without it. All zeros if `pc` is in no stub.
struct patch_place {
  uint64_t address;    // of the instruction
  uint64_t resumption; // the same, or that of the next once the copy has run
};
struct patch_place patch_place_of(uint64_t pc);

// Offered each signal, and returns whether it was a patch's breakpoint. If the signal is for a bad
// address in a stub's copy of an instruction, moves `context` to the original and returns false.
bool patch_claim_signal(const siginfo_t *info, ucontext_t *context);

// Puts the program's own code back in `bytes`, a copy of the memory at `address`.
void patch_hide(uint64_t address, uint8_t *bytes, size_t size);

#endif
