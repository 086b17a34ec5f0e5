/* madevent's fbridge symbols. A handle that is not one of the engine's belongs to the library that
 * these symbols hide, and a call with it goes there untouched, whatever its form. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "matrix_elements/hosts/fbridge/bridge.h"

/* Fortran passes only pointers, and neither x86-64 nor AArch64 minds a few too many. */
#define PARAMETERS                                                                                 \
  void **handle, void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i,  \
      void *j, void *k, void *l, void *m, void *n, void *o
#define ARGUMENTS handle, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o

typedef void any_symbol(PARAMETERS);
FPE_ME_API any_symbol fbridgecreate_, fbridgedelete_, fbridgesequence_,
    fbridgesequence_nomultichannel_, fbridgegetngoodhel_;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bridge *bridges;

static _Noreturn void stop(const char *cause) {
  fprintf(stderr, "libfpeme: error: %s, and no other library is loaded to take over\n", cause);
  exit(EXIT_FAILURE);
}

static const fbridge_library *replaced_find(void) {
  static fbridge_library library;
  static bool is_found;
  pthread_mutex_lock(&lock);
  const bool found = is_found = is_found || fbridge_library_find(&library, RTLD_NEXT);
  pthread_mutex_unlock(&lock);
  return found ? &library : NULL;
}

static any_symbol *hidden_find(any_symbol *_Atomic *known, const char *name) {
  any_symbol *symbol = *known;
  if (!symbol)
    *known = symbol = dlsym(RTLD_NEXT, name);
  if (!symbol)
    stop("a handle is not one of the engine's");
  return symbol;
}

/* Calls the symbol that the enclosing function hides. */
#define FORWARD()                                                                                  \
  do {                                                                                             \
    static any_symbol *_Atomic known;                                                              \
    hidden_find(&known, __func__)(ARGUMENTS);                                                      \
  } while (0)

/* The engine's bridge behind a handle, or NULL. */
static bridge *bridge_find(void *const *handle, bool unlinks) {
  pthread_mutex_lock(&lock);
  bridge **link = &bridges;
  while (*link && *link != *handle)
    link = &(*link)->next;
  bridge *found = *link;
  if (found && unlinks)
    *link = found->next;
  pthread_mutex_unlock(&lock);
  return found;
}

static void bridge_delete(void **handle) {
  bridge *self = bridge_find(handle, true);
  bridge_finish(self);
  free(self);
  *handle = NULL;
}

/* Frees the handle for the replaced library, or stops the job if that would change the physics. */
static void bridge_give_up(bridge *self, void **handle) {
  const char *cause = self->failure.message, *difference = self->physics.difference;
  if (!self->replaced)
    stop(cause);
  if (!bridge_may_hand_over(self)) {
    fprintf(stderr,
            "libfpeme: error: %s; and %s cannot take over, since it ignores %s. madevent's Fortran "
            "can run this job: set CUDACPP_RUNTIME_FBRIDGEMODE=0\n",
            *self->physics.obstacle ? self->physics.obstacle : cause, self->replaced->name,
            *self->physics.obstacle ? "that" : difference);
    exit(EXIT_FAILURE);
  }
  fprintf(stderr, "libfpeme: %s; handing every call to %s\n", cause, self->replaced->name);
  bridge_delete(handle);
}

void fbridgecreate_(PARAMETERS) {
  bridge *self = *handle = calloc(1, sizeof *self);
  if (!self)
    stop("out of memory");
  pthread_mutex_lock(&lock);
  self->next = bridges;
  bridges = self;
  pthread_mutex_unlock(&lock);
  if (bridge_start(self, replaced_find(), (void *[]){a, b, c}))
    return;
  /* madevent makes a bridge even if it will use only its Fortran, so the first use is refused. */
  if (self->replaced && !bridge_may_hand_over(self))
    return;
  bridge_give_up(self, handle);
  FORWARD();
}

void fbridgedelete_(PARAMETERS) {
  if (bridge_find(handle, false))
    bridge_delete(handle);
  else
    FORWARD();
}

/* Returns whether the engine has done the call. `tail` is what follows gs. */
static bool sequence_run(void **handle, fbridge_events events, bool has_channels,
                         void *const *tail) {
  bridge *self = bridge_find(handle, false);
  if (!self)
    return false;
  if (self->first.process) {
    events.flavours = self->first.sub.has_flavours ? *tail++ : NULL;
    events.helicity_random = *tail++;
    events.flow_random = *tail++;
    events.channels = has_channels ? *tail++ : NULL;
    events.igraph = self->first.sub.has_igraph ? *tail++ : NULL;
    events.values = tail[0];
    events.helicities = tail[1];
    events.flows = tail[2];
    const uint8_t *only_finds_helicities = tail[3]; /* which the plan already has */
    if (*only_finds_helicities || bridge_evaluate(self, &events))
      return true;
  }
  const int32_t sizes[] = {self->events, self->legs, self->components};
  const fbridge_library *replaced = self->replaced;
  bridge_give_up(self, handle);
  replaced->create(handle, &sizes[0], &sizes[1], &sizes[2]);
  return false;
}

void fbridgesequence_(PARAMETERS) {
  if (!sequence_run(handle, (fbridge_events){a, .gs = b}, true,
                    (void *[]){c, d, e, f, g, h, i, j, k}))
    FORWARD();
}

void fbridgesequence_nomultichannel_(PARAMETERS) {
  if (!sequence_run(handle, (fbridge_events){a, .gs = b}, false,
                    (void *[]){c, d, e, f, g, h, i, j}))
    FORWARD();
}

void fbridgegetngoodhel_(PARAMETERS) {
  bridge *self = bridge_find(handle, false);
  if (!self) {
    FORWARD();
  } else if (self->first.process) {
    const fpe_me_info *info = fpe_me_process_info(self->first.process);
    *(int32_t *)a = (int32_t)info->nonzero_helicities;
    *(int32_t *)b = (int32_t)info->numbering.helicity_count;
  } else {
    bridge_give_up(self, handle);
  }
}
