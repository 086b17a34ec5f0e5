#include "matrix_elements/hosts/fbridge/check.h"

#include <fenv.h>

#include "fpe/robust.h"

typedef struct sample {
  double momenta[CHECK_EVENTS * FPE_ME_MAX_LEGS * 4];
  double gs[CHECK_EVENTS], helicity_random[CHECK_EVENTS], flow_random[CHECK_EVENTS];
  int32_t channels[CHECK_EVENTS], igraph[CHECK_EVENTS], flavours[CHECK_EVENTS];
} sample;

/* A shorter batch is repeated, which keeps each SIMD vector on one channel as cudacpp demands. */
static void sample_fill(sample *to, const fbridge_events *batch, size_t count, size_t legs) {
  for (size_t i = 0; i < CHECK_EVENTS; i++) {
    size_t from = i % count;
    memcpy(to->momenta + i * legs * 4, batch->momenta + from * legs * 4, legs * 4 * sizeof(double));
    to->gs[i] = batch->gs[from];
    to->helicity_random[i] = batch->helicity_random[from];
    to->flow_random[i] = batch->flow_random[from];
    to->channels[i] = batch->channels ? batch->channels[from] : 0;
    to->igraph[i] = batch->igraph ? batch->igraph[from] : 0;
    to->flavours[i] = batch->flavours ? batch->flavours[from] : 0;
  }
}

/* The library does not tell its precision. A float build's values end in 29 zero bits; any other
 * may be the mixed one. */
static fpe_me_precision precision_guess(const double *values) {
  for (int i = 0; i < CHECK_EVENTS; i++)
    if (fpe_to_bits(values[i]) << 35)
      return FPE_ME_MIXED;
  return FPE_ME_FLOAT;
}

void check_ask(check_sample *theirs, const fbridge_library *library, void **handle,
               const subprocess *sub, const fbridge_events *batch, size_t count) {
  *theirs = (check_sample){.count = count < CHECK_EVENTS ? count : CHECK_EVENTS};
  check_results *results = &theirs->results;
  sample given;
  sample_fill(&given, batch, count, (size_t)sub->legs);
  /* cudacpp's GPU kernel reads igraph where it lies, in the host's memory, unless it is NULL. */
  const bool is_gpu = strstr(library->name, "_cuda.so") || strstr(library->name, "_hip.so");
  fbridge_events events = {given.momenta,
                           given.gs,
                           given.helicity_random,
                           given.flow_random,
                           batch->channels ? given.channels : NULL,
                           is_gpu ? NULL : given.igraph,
                           results->values,
                           results->helicities,
                           results->flows,
                           batch->flavours ? given.flavours : NULL};
  fenv_t environment;
  feholdexcept(&environment);
  fbridge_library_evaluate(library, handle, sub->has_igraph, &events);
  if (sub->shares_channels && events.channels) {
    check_results unused;
    events.channels = NULL;
    events.helicities = unused.helicities;
    events.flows = unused.flows;
    fbridge_library_evaluate(library, handle, sub->has_igraph, &events);
  }
  fesetenv(&environment);
  for (size_t i = 0; is_gpu && i < CHECK_EVENTS; i++)
    results->flows[i] = given.igraph[i] ? 0 : results->flows[i];
}

agreement check_compare(const check_sample *theirs, fpe_me_precision precision,
                        const fbridge_events *ours) {
  const check_results *r = &theirs->results;
  agreement tally = {.precision =
                         precision == FPE_ME_FLOAT ? FPE_ME_FLOAT : precision_guess(r->values)};
  for (size_t i = 0; i < theirs->count; i++) {
    if (!fpe_isfinite(r->values[i]))
      continue;
    /* cudacpp makes no choice where all weights are zero. */
    bool same_helicity = !r->helicities[i] || r->helicities[i] == ours->helicities[i];
    bool same_flow = !r->flows[i] || r->flows[i] == ours->flows[i];
    agreement_add(&tally, ours->values[i], r->values[i],
                  r->values[i] == 0 || (same_helicity && same_flow));
  }
  return tally;
}
