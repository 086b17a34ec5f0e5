/* A plan: the list of operations that takes one event's momenta to its weights by helicity, colour
 * flow and channel. It suits every back end and precision.
 *
 * Each result has a buffer of its own: a run of slots that nothing else uses. A back end decides
 * where buffers lie in memory, and which of them take turns there. */
#ifndef FPE_ME_PLAN_PLAN_H
#define FPE_ME_PLAN_PLAN_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/plan/operations.h"

enum { PRECISION_COUNT = FPE_ME_EXTENDED + 1, PLAN_MAX_FLOWS = 5040, PLAN_MAX_COLOURS = 1000 };

typedef struct buffer {
  uint32_t first, size;
} buffer;

typedef struct plan {
  fpe_me_info info; /* a back end fills in the fields that depend on it */

  operation *operations;
  size_t operation_count;
  size_t amplitude_operations; /* the first so many do all but the channel weights */
  uint32_t *tables;
  size_t table_length;
  const double *constants;
  const float *float_constants; /* the same, rounded */
  size_t constant_count;
  const buffer *buffers; /* in the order of their slots; the first holds the inputs */
  size_t buffer_count;
  uint32_t slots; /* of the CPU's workspace, once it has packed the buffers */

  /* Where the results are. */
  uint32_t helicity_weights;    /* [info.nonzero_helicities], in the order of the helicity table */
  uint32_t flow_weights;        /* [info.numbering.flow_count] */
  uint32_t channel_weights;     /* [info.numbering.channel_count] */
  const int32_t *helicity_rows; /* each helicity weight's row in the table, from 1 */
  bool has_signs;               /* a helicity's weight may be negative */
  /* [1 + channel_count][flow_count]: a row of ones, then the flows that each channel allows. */
  const uint8_t *allowed_flows;
  const int32_t *flow_masks;    /* each of those rows as bits, or NULL if they do not fit */
  const struct window *windows; /* see windows.h */

  double mass_unit; /* a power of two, in GeV */
  int qcd;          /* the least power of g_s in any diagram */
  /* Its diagrams grow with the energy and cancel, so it loses fewer digits if they are summed
   * early. */
  bool has_gauge_cancellations;
  size_t planning_bytes; /* which also measure the time that it took */
  guard guards[PRECISION_COUNT];

  pool memory;
} plan;

/* The plan owns all that it points to. Destroy it unless this fails. */
fpe_me_code plan_create(const fpe_me_model *model, const char *text, const fpe_me_options *options,
                        plan **out, fpe_me_error *error);
void plan_destroy(plan *p);

/* A copy that shares all that `p` points to, and owns only what is then put in its `memory`. */
plan plan_view(const plan *p);

/* The index of the buffer that holds a slot. */
int32_t plan_buffer_of(const plan *p, uint32_t slot);

#endif
