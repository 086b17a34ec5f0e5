/* The package's engine links this in place of libgomp. Were the bundled libgomp a dependency, it
 * would be loaded into every program under the bridge, stand in for the program's own, and bind
 * the main thread to one core before that one counts the cores. So the runtime is chosen at the
 * first parallel loop: the program's if it has one, and else the bundled one, loaded privately.
 *
 * These are the calls that gcc makes for the engine's loops. The link fails if one is missing. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define BUNDLED_RUNTIME "fpe/libgomp-fpe.so.1"

typedef unsigned long long iteration;

void GOMP_parallel(void (*body)(void *), void *shared, unsigned threads, unsigned flags);
bool GOMP_loop_ull_nonmonotonic_dynamic_start(bool up, iteration start, iteration end,
                                              iteration step, iteration chunk, iteration *from,
                                              iteration *to);
bool GOMP_loop_ull_nonmonotonic_dynamic_next(iteration *from, iteration *to);
void GOMP_loop_end_nowait(void);

#define CALLS(X)                                                                                   \
  X(GOMP_parallel)                                                                                 \
  X(GOMP_loop_ull_nonmonotonic_dynamic_start)                                                      \
  X(GOMP_loop_ull_nonmonotonic_dynamic_next)                                                       \
  X(GOMP_loop_end_nowait)

static struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define MEMBER(name) __typeof__(name) *name;
  CALLS(MEMBER)
} runtime;

static bool runtime_take(void *library) {
  bool is_whole = library;
#define FIND(name) is_whole = is_whole && (*(void **)&runtime.name = dlsym(library, #name));
  CALLS(FIND)
  return is_whole;
}

/* A handle that keeps the library at `address` loaded, or NULL. */
static void *library_at(const void *address) {
  Dl_info found;
  return address && dladdr(address, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                                            : NULL;
}

static void runtime_choose(void) {
  if (runtime_take(library_at(dlsym(RTLD_DEFAULT, "GOMP_parallel"))))
    return;
  char folder[PATH_MAX] = "", path[PATH_MAX + sizeof BUNDLED_RUNTIME];
  void *engine = library_at(&runtime);
  if (engine)
    dlinfo(engine, RTLD_DI_ORIGIN, folder);
  snprintf(path, sizeof path, "%s/" BUNDLED_RUNTIME, folder);
  if (runtime_take(dlopen(path, RTLD_NOW | RTLD_LOCAL)))
    return;
  fprintf(stderr, "libfpeme: cannot start threads, because its package is incomplete: %s\n",
          dlerror());
  abort();
}

void GOMP_parallel(void (*body)(void *), void *shared, unsigned threads, unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, runtime_choose);
  runtime.GOMP_parallel(body, shared, threads, flags);
}

bool GOMP_loop_ull_nonmonotonic_dynamic_start(bool up, iteration start, iteration end,
                                              iteration step, iteration chunk, iteration *from,
                                              iteration *to) {
  return runtime.GOMP_loop_ull_nonmonotonic_dynamic_start(up, start, end, step, chunk, from, to);
}

bool GOMP_loop_ull_nonmonotonic_dynamic_next(iteration *from, iteration *to) {
  return runtime.GOMP_loop_ull_nonmonotonic_dynamic_next(from, to);
}

void GOMP_loop_end_nowait(void) {
  runtime.GOMP_loop_end_nowait();
}
