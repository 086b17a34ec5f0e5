/* The planner's steps, in order. */
#include "matrix_elements/plan/plan.h"

#include "matrix_elements/plan/factors.h"
#include "matrix_elements/plan/mirror.h"
#include "matrix_elements/plan/range.h"
#include "matrix_elements/plan/rows.h"
#include "matrix_elements/plan/strategy.h"
#include "matrix_elements/plan/windows.h"
#include "matrix_elements/plan/zeros.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The least scale of an event, in GeV, if no line has a mass. */
static const double least_mass_unit = 0x1p-40;

static double count_initial_states(const skeleton *s, int colours) {
  double count = 1;
  for (int leg = 0; leg < s->incoming; leg++) {
    const particle *p = skeleton_leg(s, leg);
    int states = p->colour == OCTET ? colours * colours - 1 : p->colour == TRIPLET ? colours : 1;
    count *= states * skeleton_states(s, leg);
  }
  return count;
}

static int count_polarised_beams(pool *p, const skeleton *s) {
  int count = 0;
  for (int beam = 0; beam < 2; beam++) {
    if (s->model->polarisation[beam] == 0)
      continue;
    if (beam >= s->incoming || particle_states(skeleton_leg(s, beam)) != 2)
      pool_fail(p, FPE_ME_BAD_ARGUMENT,
                "beam %d is polarised, but is not an incoming leg with two helicities", beam + 1);
    count++;
  }
  return count;
}

static void describe(const skeleton *s, const reaction *r, int colours, plan *out) {
  fpe_me_info *info = &out->info;
  info->legs = s->legs;
  info->incoming = s->incoming;
  for (int leg = 0; leg < s->legs; leg++) {
    info->pdg[leg] = s->model->particles[r->particles[leg]].pdg;
    info->mass[leg] = skeleton_leg(s, leg)->mass;
  }
  for (int part = 1; part < r->part_count; part++)
    info->decay_legs[part - 1] = r->parts[part].legs;
  info->denominator = count_initial_states(s, colours) * r->symmetry;
  info->default_gs = s->model->gs;
  out->qcd = s->least_qcd;
  out->has_gauge_cancellations = s->has_gauge_cancellations;
  out->mass_unit = s->heaviest >= least_mass_unit ? ldexp(2, ilogb(s->heaviest)) : least_mass_unit;
}

static void keep_numbering(pool *p, const numbering *n, plan *out) {
  out->allowed_flows = pool_move(p, &out->memory, n->allowed);
  if (n->flow_count < 32) {
    int32_t *masks = pool_take(p, 1 + n->channel_count, sizeof *masks);
    for (size_t i = 0; i < (1 + n->channel_count) * n->flow_count; i++)
      masks[i / n->flow_count] |= (n->allowed[i] != 0) << i % n->flow_count;
    out->flow_masks = pool_move(p, &out->memory, masks);
  }
  out->info.numbering = (fpe_me_numbering){
      .helicity_count = n->helicity_count,
      .helicities = pool_move(p, &out->memory, n->helicities),
      .flow_count = n->flow_count,
      .flows = pool_move(p, &out->memory, n->tags),
      .channel_count = n->channel_count,
      .channels = pool_move(p, &out->memory, n->propagators),
      .allowed_flows = n->channel_count ? out->allowed_flows + n->flow_count : NULL};
}

static void keep_schedule(pool *p, const schedule *s, plan *out) {
  float *rounded = pool_take(p, s->constants.count, sizeof *rounded);
  for (size_t i = 0; i < s->constants.count; i++) {
    /* If one is too large, the guards rule out these precisions. */
    double constant = s->constants.items[i];
    if (fabs(constant) < FLT_MIN || fabs(constant) > FLT_MAX)
      constant = 0;
    FPE_BARRIER(constant);
    rounded[i] = (float)constant;
  }
  out->operations = pool_move(p, &out->memory, s->operations.items);
  out->operation_count = s->operations.count;
  out->tables = pool_move(p, &out->memory, s->tables.items);
  out->table_length = s->tables.count;
  out->constants = pool_move(p, &out->memory, s->constants.items);
  out->float_constants = pool_move(p, &out->memory, rounded);
  out->constant_count = s->constants.count;
  out->buffers = pool_move(p, &out->memory, s->buffers.items);
  out->buffer_count = s->buffers.count;
  out->info.flops = s->flops;
  out->info.currents = s->currents;
}

static void schedule_all(const recursion *r, const columns *c, const numbering *n,
                         const colour_matrix *m, plan *out) {
  schedule s;
  schedule_start(&s, r->feynman->graph);
  rows_schedule(&s, r->feynman->skeleton, c, n, m, out);
  out->amplitude_operations = s.operations.count;
  out->channel_weights = schedule_take(&s, n->channel_count);
  for (size_t i = 0; i < n->channel_count; i++)
    schedule_write(&s, n->weights[n->order[i]], out->channel_weights + (uint32_t)n->order[i], 1, 0);
  keep_schedule(s.graph->pool, &s, out);
}

typedef struct request {
  const fpe_me_model *model;
  const reaction *reaction;
  const fpe_me_options *options;
  strategy how;
  plan *out;
} request;

static void build(pool *p, void *argument) {
  const request *wanted = argument;
  plan *out = wanted->out;
  const reaction *written = wanted->reaction;
  const fpe_me_options *options = wanted->options;
  p->most_bytes = wanted->how.most_bytes;
  int colours = options->colours ? options->colours : 3;
  if (colours < 2 || colours > PLAN_MAX_COLOURS)
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "the number of colours is %d, and must be from 2 to %d",
              colours, PLAN_MAX_COLOURS);
  skeleton s = skeleton_build(p, wanted->model, written, wanted->how.balance);
  skeleton_survey(p, &s);
  if (s.cuts.count && flow_count_possible(&s.colour) > PLAN_MAX_FLOWS)
    pool_fail(p, FPE_ME_TOO_LARGE,
              "the process is too large: it has %.0f colour flows, and the limit is %d",
              flow_count_possible(&s.colour), PLAN_MAX_FLOWS);
  describe(&s, written, colours, out);
  int polarised = count_polarised_beams(p, &s);

  graph g;
  graph_start(&g, p, s.legs, s.incoming);
  feynman f = {.graph = &g, .skeleton = &s, .mass_unit = out->mass_unit, .colours = colours};
  recursion r;
  recursion_start(&r, &f, wanted->how.method);
  amplitudes a = amplitudes_build(&r);
  if (a.sums.count == 0)
    zeros_fill(&r, &a);
  if (a.flows.count == 0)
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "the process has no tree-level diagrams%s",
              written->orders_given ? " at these coupling orders" : "");
  if (a.flows.count > PLAN_MAX_FLOWS)
    pool_fail(p, FPE_ME_TOO_LARGE,
              "the process is too large: it has %zu colour flows, and the limit is %d",
              a.flows.count, PLAN_MAX_FLOWS);
  diagram_list diagrams = options->channels ? diagrams_build(&r) : (diagram_list){0};
  if (options->channels && diagrams.count == 0)
    pool_fail(
        p, FPE_ME_UNSUPPORTED,
        "the process has no channels: each of its diagrams has a vertex of four or more legs");

  if (wanted->how.method != SUM_CURRENTS)
    factors_take_out(&g, wanted->how.method, &a, &diagrams);
  numbering n = numbering_build(&r, &a, &diagrams, &options->numbering);
  columns c = columns_plain(&r, &a, &n);
  if (a.sums.count)
    (wanted->how.reflects ? mirror_reflect : mirror_halve)(&r, &a, &n, &c);
  colour_matrix m = colour_matrix_build(p, &s.colour, n.flows, n.flow_count, colours);
  /* Colour flows use generators that are sqrt(2) times the usual ones. */
  range_set_guards(&r, &c, &n, ldexp(m.norm, polarised - s.least_qcd) / out->info.denominator, out);
  schedule_all(&r, &c, &n, &m, out);
  out->windows = pool_move(p, &out->memory, windows_build(&r, &diagrams, &n));
  keep_numbering(p, &n, out);
  out->planning_bytes = p->bytes + out->memory.bytes;
}

fpe_me_code plan_build(const fpe_me_model *model, const reaction *r, const fpe_me_options *options,
                       strategy how, plan **out, fpe_me_error *error) {
  *out = calloc(1, sizeof **out);
  if (!*out) {
    fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
    return FPE_ME_SYSTEM;
  }
  fpe_me_code code = pool_run(build, &(request){model, r, options, how, *out}, error);
  if (code != FPE_ME_OK) {
    plan_destroy(*out);
    *out = NULL;
  }
  return code;
}

plan plan_view(const plan *p) {
  plan view = *p;
  view.memory = (pool){0};
  return view;
}

int32_t plan_buffer_of(const plan *p, uint32_t slot) {
  size_t low = 0;
  for (size_t count = p->buffer_count; count > 1; count -= count / 2)
    low += p->buffers[low + count / 2].first <= slot ? count / 2 : 0;
  return (int32_t)low;
}

void plan_destroy(plan *p) {
  if (p)
    pool_close(&p->memory);
  free(p);
}
