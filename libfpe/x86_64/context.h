// The registers of a stopped thread, under names that any processor has. Async-signal-safe.
#ifndef LIBFPE_X86_64_CONTEXT_H
#define LIBFPE_X86_64_CONTEXT_H

#include "common/x86_64/registers.h"

#include <ucontext.h>

enum { CONTEXT_ARCHITECTURE = FPE_ARCHITECTURE_X86_64 };

static inline uint64_t context_pc(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RIP];
}
static inline void context_set_pc(ucontext_t *context, uint64_t pc) {
  context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}
static inline uint64_t context_sp(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RSP];
}

static inline uint64_t context_fp(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RBP];
}

// Of the running thread. gcc has __builtin_thread_pointer() here only from version 11 on.
static inline uint64_t thread_pointer(void) {
  uint64_t pointer;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

// Fills in the members of `raw` that depend on the processor.
void context_describe(const ucontext_t *context, struct fpe_raw_fault *raw);

// Copies a signal frame's floating-point state, which takes up to 12 KB, and gives its size. Of the
// sticky flags, the copy has only those in `raised`. Graver exceptions, which have records of
// their own, are masked in it.
size_t context_copy_floats(const ucontext_t *context, unsigned raised, void *copy);

// Copies all of a signal frame's registers. `raw` has been through context_describe() before, for
// any thread, and is brought up to date.
void context_load(const ucontext_t *context, struct fpe_raw_fault *raw, struct fpe_registers *copy);

// Whether subnormal numbers are flushed to zero in a signal frame's thread.
bool context_flushes(const ucontext_t *context);

// Whether a floating-point instruction converts between float and double.
bool code_converts_precision(uint64_t pc);

// Calls `function` on the stack that ends at `top`.
void stack_switch(void *argument, void (*function)(void *), char *top);

// Not memcpy(), whose sanitizer interceptors would object to what is read.
static inline void bytes_copy_unseen(void *to, uint64_t from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

#endif
