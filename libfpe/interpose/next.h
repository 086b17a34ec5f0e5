// The definitions that ours hide.
#ifndef LIBFPE_INTERPOSE_NEXT_H
#define LIBFPE_INTERPOSE_NEXT_H

// Those that may be called in a signal handler or after vfork(), and so are looked up at start-up.
// clang-format off
#define NEXT_LIBC(X) \
  X(__libc_start_main) X(_exit) X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) \
  X(system) X(popen) X(pthread_create) X(thrd_create) X(pthread_sigmask) X(writev) \
  X(dlopen) X(dlclose) X(madvise) X(fwrite) X(exit) X(sigtimedwait) \
  X(setcontext) X(swapcontext) X(dlmopen) X(_Fork) X(syscall) X(__sigsetjmp) \
  X(siglongjmp) X(longjmp) X(_longjmp) X(__longjmp_chk)
// clang-format on

#define NEXT_DECLARE(name) extern void *next_##name;
NEXT_LIBC(NEXT_DECLARE)

void next_resolve_libc(void);

typedef void *symbol_finder(void *library, const char *name);
symbol_finder *next_dlsym(void);

// Finds `name` even in a library that was loaded with RTLD_LOCAL, and keeps it in `*cache`.
// Ends the process if there is none.
void *next_find(void **cache, const char *name);

#define NEXT_IN(cache, name) ((__typeof__(name) *)((cache) ? (cache) : next_find(&(cache), #name)))
#define NEXT(name) NEXT_IN(next_##name, name)

#endif
