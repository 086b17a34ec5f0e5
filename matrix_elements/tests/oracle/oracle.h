/* A slow evaluator that shares nothing with the engine: it lists Feynman diagrams, takes their
 * rules from the Standard Model's Lagrangian, and reduces their SU(N) colour with the Fierz
 * identity. Momenta must be on shell. It aborts on what it does not understand. */
#ifndef FPE_ME_TESTS_ORACLE_H
#define FPE_ME_TESTS_ORACLE_H

#include "fpe/me.h"

/* Arrays are indexed by PDG code. The W mass follows from the rest. */
typedef struct oracle_parameters {
  double inverse_alpha, fermi, mass[26], width[26], yukawa[26];
  bool t_channel_widths;
  double polarisation[2];
} oracle_parameters;

extern const oracle_parameters oracle_defaults;

typedef struct oracle oracle;

/* `text` is like "u u~ > t t~ g QED<=2 / h z". NULL if the process has no diagram. */
oracle *oracle_create(const char *text, int colours, const oracle_parameters *parameters);
void oracle_destroy(oracle *self);

/* Diagrams, counting a four-gluon vertex once, and those of them with only three-point vertices. */
size_t oracle_diagram_count(const oracle *self);
size_t oracle_channel_count(const oracle *self);

/* Evaluates an event, and returns its summed and averaged square. */
double oracle_evaluate(oracle *self, const double *momenta, double gs);

/* For the last event, in the given numbering. Channels, helicities and flows count from 1. */
double oracle_channel_weight(const oracle *self, const fpe_me_numbering *numbering, int channel);
int oracle_helicity_choose(const oracle *self, const fpe_me_numbering *numbering, double random);
int oracle_flow_choose(const oracle *self, const fpe_me_numbering *numbering, int channel,
                       double random);

/* Whether a channel's diagram has a flow at leading colour: what ICOLAMP says. */
bool oracle_flow_leads(const oracle *self, const fpe_me_numbering *numbering, int channel, int row);

#endif
