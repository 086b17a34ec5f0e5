/* The arrays of a batch, owned and writable.
 *
 * Creating one dies without memory. A batch of it points into it. */
#ifndef FPE_ME_SAMPLE_H
#define FPE_ME_SAMPLE_H

#include "fpe/me_kinematics.h"

typedef struct sample {
  size_t count, event_size; /* doubles in one event's momenta */
  double *momenta, *gs, *helicity_random, *flow_random, *values;
  int32_t *channels, *helicities, *flows;
  uint8_t *statuses;
} sample;

/* Every g_s starts as the model's. */
sample sample_create(const fpe_me_info *process, size_t count);
void sample_free(sample *events);

static inline double *sample_event(const sample *events, size_t index) {
  return events->momenta + index * events->event_size;
}

/* Fresh RAMBO events, and for each a g_s, two random numbers and, if the process has any, a
 * channel. `channel_run` events in a row share one. The energy is 1500 GeV, as in cudacpp's tests,
 * or twice the threshold if that is more. */
void sample_draw(sample *events, fpe_me_random *random, const fpe_me_info *process,
                 size_t channel_run);

/* A batch of `count` events from `first` that asks for values and statuses. */
fpe_me_batch sample_batch(const sample *events, size_t first, size_t count);

/* One that also asks for what madevent does: channel weights, helicities and flows. */
fpe_me_batch sample_full_batch(const sample *events, size_t first, size_t count);

#endif
