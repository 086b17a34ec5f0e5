#include "matrix_elements/bridge/check.h"

#include <fenv.h>

#include "fpe/robust.h"

typedef struct sample {
  double momenta[CHECK_EVENTS * FPE_ME_MAX_LEGS * 4];
  double gs[CHECK_EVENTS], helicity_random[CHECK_EVENTS], flow_random[CHECK_EVENTS];
  int32_t channels[CHECK_EVENTS], igraph[CHECK_EVENTS];
  double values[CHECK_EVENTS];
  int32_t helicities[CHECK_EVENTS], flows[CHECK_EVENTS];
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

agreement check_run(const fbridge_library *library, void **handle, const subprocess *sub,
                    fpe_me_precision precision, const fbridge_events *batch, size_t count) {
  sample theirs = {0};
  sample_fill(&theirs, batch, count, (size_t)sub->legs);
  fbridge_events events = {theirs.momenta,
                           theirs.gs,
                           theirs.helicity_random,
                           theirs.flow_random,
                           batch->channels ? theirs.channels : NULL,
                           theirs.igraph,
                           theirs.values,
                           theirs.helicities,
                           theirs.flows};
  fenv_t environment;
  feholdexcept(&environment);
  fbridge_library_evaluate(library, handle, sub->has_igraph, &events);
  fesetenv(&environment);

  agreement tally = {.precision =
                         precision == FPE_ME_FLOAT ? FPE_ME_FLOAT : precision_guess(theirs.values)};
  for (size_t i = 0; i < CHECK_EVENTS && i < count; i++) {
    if (!fpe_isfinite(theirs.values[i]) || !fpe_isfinite(batch->values[i]))
      continue;
    /* cudacpp makes no choice where all weights are zero. */
    bool same_helicity = !theirs.helicities[i] || theirs.helicities[i] == batch->helicities[i];
    bool same_flow = !theirs.flows[i] || theirs.flows[i] == batch->flows[i];
    agreement_add(&tally, batch->values[i], theirs.values[i], same_helicity && same_flow);
  }
  return tally;
}
