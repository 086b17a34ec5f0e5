#include <math.h>
#include <string.h>

#include "matrix_elements/tests/oracle/forest.h"

enum { FLOW_LIMIT = 1024 };

typedef struct diagram {
  tree *root;
  int sign;
  double complex *colour, *leading_colour; /* by flow */
  double square;                           /* summed over helicities */
} diagram;

struct oracle {
  theory model;
  forest process;
  int colours, diagram_count, flow_count, helicity_count;
  diagram *diagrams;
  flow flows[FLOW_LIMIT];
  double *colour_matrix, *helicity_squares, flow_squares[FLOW_LIMIT];
  line legs[FPE_ME_MAX_LEGS];
  unsigned long step;
};

static int states_of(const oracle *self, int leg) {
  int pdg = self->process.pdg[leg];
  return pdg == HIGGS ? 1 : pdg == Z_BOSON || abs(pdg) == W_BOSON ? 3 : 2;
}

static int flow_find(const oracle *self, const flow *wanted) {
  int index = 0;
  while (index < self->flow_count && memcmp(&self->flows[index], wanted, sizeof *wanted) != 0)
    index++;
  return index;
}

static void colour_term_take(void *context, const flow *term, double complex coefficient,
                             bool leading) {
  oracle *self = context;
  int index = flow_find(self, term);
  if (index == FLOW_LIMIT)
    abort();
  self->flows[index] = *term;
  self->flow_count += index == self->flow_count;
  diagram *current = &self->diagrams[self->diagram_count];
  current->colour[index] += coefficient;
  current->leading_colour[index] += leading ? coefficient : 0;
}

oracle *oracle_create(const char *text, int colours, const oracle_parameters *parameters) {
  oracle *self = calloc(1, sizeof *self);
  self->model = theory_derive(parameters);
  self->colours = colours;
  tree *roots = forest_grow(&self->process, &self->model, text);
  int legs = self->process.legs;
  size_t count = 0;
  for (tree *root = roots; root; root = root->next)
    count++;
  if (!count) {
    oracle_destroy(self);
    return NULL;
  }
  self->diagrams = calloc(count, sizeof *self->diagrams);
  for (tree *root = roots; root; root = root->next, self->diagram_count++) {
    double complex *colour = calloc(2, FLOW_LIMIT * sizeof *colour);
    self->diagrams[self->diagram_count] =
        (diagram){root, diagram_sign(root, legs), colour, colour + FLOW_LIMIT, 0};
    colour_expand(root, legs, colours, colour_term_take, self);
  }
  int flows = self->flow_count;
  self->colour_matrix = calloc((size_t)flows * flows + 1, sizeof(double));
  for (int i = 0; i < flows * flows; i++)
    self->colour_matrix[i] =
        colour_product(&self->flows[i / flows], &self->flows[i % flows], legs, colours);
  self->helicity_count = 1;
  for (int leg = 0; leg < legs; leg++)
    self->helicity_count *= states_of(self, leg);
  self->helicity_squares = calloc((size_t)self->helicity_count, sizeof(double));
  return self;
}

void oracle_destroy(oracle *self) {
  for (int i = 0; i < self->diagram_count; i++)
    free(self->diagrams[i].colour);
  forest_free(&self->process);
  free(self->diagrams);
  free(self->colour_matrix);
  free(self->helicity_squares);
  free(self);
}

size_t oracle_diagram_count(const oracle *self) {
  size_t count = 0;
  for (int i = 0; i < self->diagram_count; i++)
    count += !self->diagrams[i].root->is_later_term;
  return count;
}

size_t oracle_channel_count(const oracle *self) {
  size_t count = 0;
  for (int i = 0; i < self->diagram_count; i++)
    count += !self->diagrams[i].root->has_quartic;
  return count;
}

/* ---- Evaluation ---- */

static line tree_evaluate(oracle *self, tree *node);

static double complex vertex_evaluate(oracle *self, const tree *node, line last) {
  line lines[4];
  for (int i = 0; i < node->child_count; i++)
    lines[i] = tree_evaluate(self, node->children[i]);
  lines[node->child_count] = last;
  return vertex_value(&self->model, lines, node->child_count + 1, node->term);
}

static line tree_evaluate(oracle *self, tree *node) {
  if (!node->child_count)
    return self->legs[__builtin_ctz(node->legs)];
  if (node->evaluated_at == self->step)
    return node->value;
  line result = {.pdg = node->pdg}, probe = {.pdg = antiparticle(node->pdg)};
  for (int leg = 0; leg < self->process.legs; leg++)
    for (int mu = 0; mu < 4 && node->legs >> leg & 1; mu++) {
      result.p[mu] += self->legs[leg].p[mu];
      probe.p[mu] -= self->legs[leg].p[mu];
    }
  for (int i = 0; i < (node->pdg == HIGGS ? 1 : 4); i++) {
    probe.wave[i] = 1;
    result.wave[i] = vertex_evaluate(self, node, probe);
    probe.wave[i] = 0;
  }
  bool parts_beams = self->process.incoming == 2 && (node->legs & 1) != (node->legs >> 1 & 1);
  line_propagate(&self->model, &result, !parts_beams || self->model.given.t_channel_widths);
  node->evaluated_at = self->step;
  return node->value = result;
}

static double square(double complex z) {
  return creal(z) * creal(z) + cimag(z) * cimag(z);
}

/* Combinations count in mixed radix, first leg fastest, each leg from -1 up. */
static double helicity_evaluate(oracle *self, const double *momenta, int combination) {
  const forest *process = &self->process;
  double beams = 1;
  for (int leg = 0; leg < process->legs; leg++) {
    int states = states_of(self, leg), state = combination % states;
    combination /= states;
    if (leg < 2)
      beams *= 1 + (state ? 1 : -1) * self->model.given.polarisation[leg];
    self->legs[leg] =
        line_external(&self->model, process->pdg[leg], leg < process->incoming,
                      momenta + (size_t)4 * leg, states == 2 ? 2 * state - 1 : state - 1);
  }
  self->step++;
  int flows = self->flow_count;
  double complex amplitudes[FLOW_LIMIT];
  memset(amplitudes, 0, (size_t)flows * sizeof *amplitudes);
  for (diagram *each = self->diagrams; each < self->diagrams + self->diagram_count; each++) {
    double complex value =
        each->sign * vertex_evaluate(self, each->root, self->legs[process->legs - 1]);
    each->square += square(value);
    for (int i = 0; i < flows; i++)
      amplitudes[i] += each->colour[i] * value;
  }
  double sum = 0;
  for (int i = 0; i < flows; i++) {
    self->flow_squares[i] += square(amplitudes[i]);
    for (int j = 0; j < flows; j++)
      sum += self->colour_matrix[i * flows + j] * creal(amplitudes[i] * conj(amplitudes[j]));
  }
  return beams * sum;
}

static double states_averaged(const oracle *self) {
  const forest *process = &self->process;
  double states = 1, n = self->colours;
  for (int leg = 0; leg < process->incoming; leg++) {
    int pdg = process->pdg[leg];
    states *= states_of(self, leg) * (pdg == GLUON ? n * n - 1 : abs(pdg) <= 6 ? n : 1);
  }
  for (int leg = process->incoming; leg < process->legs; leg++) {
    int alike = 1;
    for (int earlier = process->incoming; earlier < leg; earlier++)
      alike += process->pdg[earlier] == process->pdg[leg];
    states *= alike;
  }
  return states;
}

double oracle_evaluate(oracle *self, const double *momenta, double gs) {
  self->model.gs = gs;
  memset(self->flow_squares, 0, sizeof self->flow_squares);
  for (int i = 0; i < self->diagram_count; i++)
    self->diagrams[i].square = 0;
  double sum = 0;
  for (int i = 0; i < self->helicity_count; i++)
    sum += self->helicity_squares[i] = helicity_evaluate(self, momenta, i);
  return sum / states_averaged(self);
}

/* ---- A caller's numbering ---- */

static bool propagators_match(const tree *node, const fpe_me_propagator *wanted, int legs) {
  for (int i = 0; i < node->child_count; i++) {
    const tree *child = node->children[i];
    bool found = !child->child_count;
    for (const fpe_me_propagator *each = wanted; each < wanted + legs - 3; each++)
      found |= abs(each->pdg) == abs(child->pdg) &&
               (each->legs == child->legs || each->legs == (child->legs ^ ((1U << legs) - 1)));
    if (!found || !propagators_match(child, wanted, legs))
      return false;
  }
  return true;
}

static const diagram *channel_find(const oracle *self, const fpe_me_numbering *numbering,
                                   int channel) {
  int legs = self->process.legs;
  for (const diagram *each = self->diagrams; each < self->diagrams + self->diagram_count; each++)
    if (!each->root->has_quartic &&
        propagators_match(each->root, numbering->channels + (size_t)(channel - 1) * (legs - 3),
                          legs))
      return each;
  abort();
}

double oracle_channel_weight(const oracle *self, const fpe_me_numbering *numbering, int channel) {
  double sum = 0;
  for (int i = 0; i < self->diagram_count; i++)
    sum += self->diagrams[i].root->has_quartic ? 0 : self->diagrams[i].square;
  return channel_find(self, numbering, channel)->square / sum;
}

static int weighted_choose(const double *weights, size_t count, double random) {
  double total = 0, sum = 0;
  for (size_t i = 0; i < count; i++)
    total += weights[i];
  for (size_t i = 0; i < count && total > 0; i++)
    if ((sum += weights[i]) > random * total)
      return (int)i + 1;
  return 0;
}

int oracle_helicity_choose(const oracle *self, const fpe_me_numbering *numbering, double random) {
  double weights[numbering->helicity_count];
  for (size_t row = 0; row < numbering->helicity_count; row++) {
    int combination = 0;
    for (int leg = self->process.legs - 1; leg >= 0; leg--) {
      int states = states_of(self, leg);
      int above_lowest = numbering->helicities[row * self->process.legs + leg] + 1;
      combination = combination * states + above_lowest * (states - 1) / 2;
    }
    weights[row] = self->helicity_squares[combination];
  }
  return weighted_choose(weights, numbering->helicity_count, random);
}

/* An outgoing leg's anticolour is colour that enters the diagram. A flow that no diagram has gets
 * the index past the last, where all weights are zero. */
static int flow_of_tags(const oracle *self, const fpe_me_numbering *numbering, size_t row) {
  int legs = self->process.legs, incoming = self->process.incoming;
  const int32_t(*tags)[2] = (const int32_t(*)[2])numbering->flows + row * legs;
  flow wanted;
  memset(&wanted, -1, sizeof wanted);
  for (int source = 0; source < legs; source++)
    for (int sink = 0; sink < legs; sink++)
      if (tags[sink][sink < incoming] &&
          tags[sink][sink < incoming] == tags[source][source >= incoming])
        wanted.sink[source] = (signed char)sink;
  return flow_find(self, &wanted);
}

int oracle_flow_choose(const oracle *self, const fpe_me_numbering *numbering, int channel,
                       double random) {
  size_t count = numbering->flow_count;
  double weights[count];
  for (size_t row = 0; row < count; row++)
    weights[row] = !channel || numbering->allowed_flows[(size_t)(channel - 1) * count + row]
                       ? self->flow_squares[flow_of_tags(self, numbering, row)]
                       : 0;
  int chosen = weighted_choose(weights, count, random);
  return chosen || !channel ? chosen : oracle_flow_choose(self, numbering, 0, random);
}

bool oracle_flow_leads(const oracle *self, const fpe_me_numbering *numbering, int channel,
                       int row) {
  const diagram *found = channel_find(self, numbering, channel);
  return found->leading_colour[flow_of_tags(self, numbering, (size_t)row - 1)] != 0;
}
