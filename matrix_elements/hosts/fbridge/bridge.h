/* One of madevent's bridges, while the engine has it. */
#ifndef FPE_ME_HOSTS_FBRIDGE_BRIDGE_H
#define FPE_ME_HOSTS_FBRIDGE_BRIDGE_H

#include "matrix_elements/hosts/bad_events.h"
#include "matrix_elements/hosts/fbridge/library.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

/* The process of one flavour: the only one, unless flavours are grouped. */
typedef struct variant {
  subprocess sub;
  fpe_me_process *process; /* NULL until an event has that flavour */
  bool announced;
} variant;

typedef struct bridge {
  struct bridge *next; /* for its owner's list */
  int32_t events, legs, components;
  char directory[PATH_MAX];
  physics physics;
  physics *wanted; /* that, or NULL to do as cudacpp does */
  fpe_me_options options;
  variant first, *others;            /* the first has no process if the engine could not start */
  fpe_me_error failure;              /* why it could not start, or go on */
  int32_t *channels, *flow_channels; /* this batch's, in the engine's numbers */
  uint8_t *statuses;
  size_t flagged_count;
  bad_event_log bad_events;

  const fbridge_library *replaced; /* NULL if there is none */
  void *replaced_handle;           /* for the check; NULL until then */
  bool checks;
} bridge;

/* Sets up a zeroed bridge for the running program's P* directory. `sizes` are the pointers that
 * fbridgecreate_ gets after the handle; they are read only if the directory's form is known. False,
 * with `failure` set, if the engine cannot run it. Call bridge_finish either way. */
bool bridge_start(bridge *self, const fbridge_library *replaced, void *const sizes[3]);
void bridge_finish(bridge *self);

/* Evaluates a batch, and checks the first events of each flavour. False, with `failure` set, if it
 * cannot be trusted. */
bool bridge_evaluate(bridge *self, const fbridge_events *events);

/* Whether the replaced library would give what the directory's Fortran gives. */
static inline bool bridge_may_hand_over(const bridge *self) {
  return self->replaced && !*self->physics.difference && !*self->physics.obstacle;
}

#endif
