/* Stands in for cudacpp's library of P1_uux_ttxg, on top of the diagram-by-diagram evaluator. Its
 * tables repeat what that directory's files say. $STAND_IN_FAULT makes it go wrong in one way, and
 * $STAND_IN_BEAM1, $STAND_IN_BEAM2 and $STAND_IN_WIDTH make it compute as the Fortran would. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matrix_elements/tests/oracle/oracle.h"

#ifdef HAS_IGRAPH
#define GRAPHS(...) __VA_ARGS__,
#else
#define GRAPHS(...)
#endif
#ifdef HAS_FLAVOURS
#define FLAVOURS(...) __VA_ARGS__,
#else
#define FLAVOURS(...)
#endif
#define RESULTS double *values, int32_t *helicities, int32_t *flows, const bool *helicities_only
#define EVENTS                                                                                     \
  stand_in **handle, const double *momenta, const double *gs,                                      \
      FLAVOURS(const int32_t *flavours) const double *helicity_random, const double *flow_random

enum { LEGS = 5, HELICITIES = 32, SIGNATURE = 0x57a9d };

static const int32_t flow_tags[4][LEGS][2] = {{{1, 0}, {0, 2}, {3, 0}, {0, 2}, {1, 3}},
                                              {{1, 0}, {0, 1}, {2, 0}, {0, 3}, {3, 2}},
                                              {{1, 0}, {0, 2}, {1, 0}, {0, 3}, {3, 2}},
                                              {{1, 0}, {0, 2}, {3, 0}, {0, 3}, {1, 2}}};
/* By configuration. */
static const fpe_me_propagator propagators[6][2] = {
    {{0x0c, 21}, {0x03, 21}}, {{0x0c, 21}, {0x11, 2}}, {{0, 0}, {0, 0}},
    {{0x0c, 21}, {0x12, 2}},  {{0x14, 6}, {0x03, 21}}, {{0x18, 6}, {0x03, 21}}};
static const uint8_t allowed_flows[6][4] = {{1, 0, 1, 0}, {1, 0, 0, 1}, {0, 0, 0, 0},
                                            {0, 1, 1, 0}, {1, 0, 0, 0}, {0, 0, 1, 0}};
static const int configuration_of_diagram[] = {[7] = 1, [2] = 2, [1] = 4, [5] = 5, [4] = 6};

typedef struct stand_in {
  int signature, events, evaluated;
  oracle *slow;
  int8_t helicities[HELICITIES][LEGS];
} stand_in;

FPE_ME_API void fbridgecreate_(stand_in **handle, const int *events, const int *legs,
                               const int *components);
FPE_ME_API void fbridgedelete_(stand_in **handle);
FPE_ME_API void fbridgesequence_(EVENTS, const int32_t *channels,
                                 GRAPHS(const int32_t *igraph) RESULTS);
FPE_ME_API void fbridgesequence_nomultichannel_(EVENTS, GRAPHS(const int32_t *igraph) RESULTS);
FPE_ME_API void fbridgegetngoodhel_(stand_in **handle, int *good, int *total);

static bool fault_is(const char *name) {
  const char *fault = getenv("STAND_IN_FAULT");
  return fault && strcmp(fault, name) == 0;
}

static double setting(const char *name, double otherwise) {
  const char *text = getenv(name);
  return text ? strtod(text, NULL) : otherwise;
}

void fbridgecreate_(stand_in **handle, const int *events, const int *legs, const int *components) {
  if (*legs != LEGS || *components != 4)
    abort();
  oracle_parameters parameters = oracle_defaults;
  parameters.mass[6] = 165;
  parameters.width[6] = setting("STAND_IN_WIDTH", 2);
  parameters.polarisation[0] = setting("STAND_IN_BEAM1", 0);
  parameters.polarisation[1] = setting("STAND_IN_BEAM2", 0);
  stand_in *self = *handle = malloc(sizeof *self);
  *self = (stand_in){SIGNATURE, *events, .slow = oracle_create("u u~ > t t~ g", 3, &parameters)};
  for (int row = 0; row < HELICITIES; row++)
    for (int leg = 0; leg < LEGS; leg++)
      self->helicities[row][leg] = (int8_t)(row >> leg & 1 ? 1 : -1);
}

void fbridgedelete_(stand_in **handle) {
  fprintf(stderr, "stand-in: %d events\n", (*handle)->evaluated);
  oracle_destroy((*handle)->slow);
  free(*handle);
}

void fbridgesequence_(EVENTS, const int32_t *channels, GRAPHS(const int32_t *igraph) RESULTS) {
  stand_in *self = *handle;
  if (self->signature != SIGNATURE)
    abort();
#ifndef HAS_IGRAPH
  const int32_t *igraph = NULL;
#endif
  if (igraph && fault_is("gpu"))
    abort();
  const fpe_me_numbering tables = {HELICITIES,     self->helicities[0], 4, flow_tags[0][0], 6,
                                   propagators[0], allowed_flows[0]};
  for (int i = 0; i < self->events && !*helicities_only; i++, self->evaluated++) {
    int configuration = channels ? configuration_of_diagram[channels[i]] : 0;
#ifdef HAS_FLAVOURS
    if (flavours[i] < 1 || flavours[i] > 3)
      abort();
#endif
    double p[LEGS * 4];
    memcpy(p, momenta + (size_t)i * LEGS * 4, sizeof p);
    p[0] = fault_is("finite") || fault_is("finite-float") ? fabs(p[0]) : p[0];
    values[i] = oracle_evaluate(self->slow, p, gs[i]);
    if (configuration)
      values[i] *= oracle_channel_weight(self->slow, &tables, configuration) *
                   (fault_is("weights") ? 0.9 : 1);
    helicities[i] = oracle_helicity_choose(self->slow, &tables, helicity_random[i]);
    configuration = igraph && igraph[i] ? igraph[i] : configuration;
    flows[i] =
        configuration ? oracle_flow_choose(self->slow, &tables, configuration, flow_random[i]) : 0;

    values[i] *= fault_is("scale") ? 1 + 2e-6 : fault_is("one-value") && i == 20 ? 1.001 : 1;
    values[i] =
        fault_is("float") || fault_is("finite-float") ? (float)(values[i] * (1 + 2e-4)) : values[i];
    helicities[i] += fault_is("helicity") && i == 3;
    flows[i] += fault_is("flow") && i == 3;
    volatile double zero = 0;
    if (fault_is("exception"))
      zero = 1 / zero;
  }
}

/* Through the dynamic linker, as in cudacpp: with the bridge preloaded, this call reaches it. */
void fbridgesequence_nomultichannel_(EVENTS, GRAPHS(const int32_t *igraph) RESULTS) {
  static __typeof__(fbridgesequence_) *volatile sequence = fbridgesequence_;
  sequence(handle, momenta, gs, FLAVOURS(flavours) helicity_random, flow_random, NULL,
           GRAPHS(igraph) values, helicities, flows, helicities_only);
}

void fbridgegetngoodhel_(stand_in **handle, int *good, int *total) {
  if ((*handle)->signature != SIGNATURE)
    abort();
  *good = HELICITIES / 2;
  *total = HELICITIES;
}
