// What libfpe.so calls in the parts that are linked into it. Each is weak, so may be absent.
//
// Code in libfpe.so that calls sigaction(), sigprocmask() or <fenv.h> by name reaches the
// interposed versions, which keep the program's view; a system call reaches the real state.
#ifndef LIBFPE_HOOKS_H
#define LIBFPE_HOOKS_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define FPE_HOOK __attribute__((weak, visibility("hidden")))

// Answers a replay request, in the signal handler of the faulting thread, on a stack of our own
// with 200 KB to spare and every signal blocked. `context` is the kernel's signal frame, which only
// a forked copy may change. Returns the size of the answer.
FPE_HOOK size_t fpe_replay_serve(ucontext_t *context, const void *plan, size_t plan_size,
                                 void *answer, size_t capacity);

// With the poison option only: called once at start-up, after our signal handlers are in place.
FPE_HOOK void fpe_poison_start(void);

// With the poison option only: offered each SIGTRAP first. Returns whether it was its own.
FPE_HOOK bool fpe_poison_claim_trap(const siginfo_t *info, ucontext_t *context);

// The rest are in libfpe_poison.so only.

// Called in each new thread, before the program's routine.
FPE_HOOK void fpe_poison_start_thread(void);

// Called before the constructors of the module that has this address.
FPE_HOOK void fpe_poison_start_module(uintptr_t address);

// Called before a thread switches to this context.
FPE_HOOK void fpe_poison_enter_context(const ucontext_t *context);

// Lifts every breakpoint that is set now.
FPE_HOOK void fpe_poison_stop(void);

// Puts the program's own code back over the breakpoints in `bytes`, a copy of memory at `address`.
FPE_HOOK void fpe_poison_hide(uintptr_t address, void *bytes, size_t size);

// The payloads of FPE_SECTION_POISON and FPE_SECTION_POISON_IDS. Returns the length of each.
struct fpe_poison_origin;
FPE_HOOK size_t fpe_poison_origins(const struct fpe_poison_origin **each, const uint64_t **all_ids);

// With the poison option only: called for every module, under the loader's lock, once it has been
// relocated and before its code runs.
struct dl_phdr_info;
FPE_HOOK void fpe_poison_meet_module(const struct dl_phdr_info *module);

#endif
