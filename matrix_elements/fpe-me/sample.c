#include "matrix_elements/fpe-me/sample.h"

#include <stdlib.h>

#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/kinematics/momenta.h"

sample sample_create(const fpe_me_info *process, size_t count) {
  size_t event_size = 4 * (size_t)process->legs;
  sample events = {.count = count,
                   .event_size = event_size,
                   .momenta = allocate(count, event_size * sizeof(double)),
                   .gs = allocate(count, sizeof(double)),
                   .helicity_random = allocate(count, sizeof(double)),
                   .flow_random = allocate(count, sizeof(double)),
                   .values = allocate(count, sizeof(double)),
                   .channels = allocate(count, sizeof(int32_t)),
                   .helicities = allocate(count, sizeof(int32_t)),
                   .flows = allocate(count, sizeof(int32_t)),
                   .statuses = allocate(count, sizeof(uint8_t))};
  for (size_t i = 0; i < count; i++)
    events.gs[i] = process->default_gs;
  return events;
}

void sample_free(sample *events) {
  void *arrays[] = {events->momenta,     events->gs,     events->helicity_random,
                    events->flow_random, events->values, events->channels,
                    events->helicities,  events->flows,  events->statuses};
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
    free(arrays[i]);
}

void sample_draw(sample *events, fpe_me_random *random, const fpe_me_info *process,
                 size_t channel_run) {
  double energy = fmax(1500, 2 * process_threshold(process));
  double channel_count = (double)process->numbering.channel_count;
  int32_t channel = 0;
  for (size_t i = 0; i < events->count; i++) {
    fpe_me_rambo(random, process, energy, sample_event(events, i));
    events->gs[i] = 1 + 0.4 * fpe_me_random_uniform(random);
    events->helicity_random[i] = fpe_me_random_uniform(random);
    events->flow_random[i] = fpe_me_random_uniform(random);
    if (i % channel_run == 0)
      channel = (int32_t)ceil(fpe_me_random_uniform(random) * channel_count);
    events->channels[i] = channel;
  }
}

fpe_me_batch sample_batch(const sample *events, size_t first, size_t count) {
  return (fpe_me_batch){.count = count,
                        .momenta = sample_event(events, first),
                        .gs = events->gs + first,
                        .values = events->values + first,
                        .statuses = events->statuses + first};
}

fpe_me_batch sample_full_batch(const sample *events, size_t first, size_t count) {
  fpe_me_batch batch = sample_batch(events, first, count);
  batch.channels = events->channels[first] ? events->channels + first : NULL;
  batch.helicity_random = events->helicity_random + first;
  batch.flow_random = events->flow_random + first;
  batch.helicities = events->helicities + first;
  batch.flows = events->flows + first;
  return batch;
}
