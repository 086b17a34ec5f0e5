#include "matrix_elements/fpe-me/xsec/vegas.h"

#include <math.h>

#include "fpe/robust.h"

enum { HITS_NEEDED = 20 * VEGAS_BINS };

void vegas_start(vegas *grid, vegas_axis *axes, int dimensions) {
  *grid = (vegas){axes, dimensions, 0};
  for (int axis = 0; axis < dimensions; axis++) {
    axes[axis] = (vegas_axis){0};
    for (int bin = 0; bin <= VEGAS_BINS; bin++)
      axes[axis].edges[bin] = (double)bin / VEGAS_BINS;
  }
}

double vegas_draw(const vegas *grid, fpe_me_random *random, double *point, uint8_t *bins) {
  double jacobian = 1;
  for (int axis = 0; axis < grid->dimensions; axis++) {
    double position = fpe_me_random_uniform(random) * VEGAS_BINS;
    int bin = (int)position;
    const double *edges = grid->axes[axis].edges + bin;
    point[axis] = edges[0] + (position - bin) * (edges[1] - edges[0]);
    jacobian *= VEGAS_BINS * (edges[1] - edges[0]);
    bins[axis] = (uint8_t)bin;
  }
  return jacobian;
}

void vegas_learn(vegas *grid, const uint8_t *bins, double weight) {
  grid->hits++;
  for (int axis = 0; axis < grid->dimensions; axis++)
    grid->axes[axis].squares[bins[axis]] += weight * weight;
}

/* Smooths and damps the bins' shares, then gives every new bin an equal part of them. No bin's
 * share is zero, so a region that seemed empty is still visited. */
static void axis_refine(vegas_axis *axis) {
  double shares[VEGAS_BINS], total = 0, share_sum = 0;
  for (int bin = 0; bin < VEGAS_BINS; bin++) {
    const double *own = axis->squares + bin;
    shares[bin] = own[-(bin > 0)] + 2 * own[0] + own[bin < VEGAS_BINS - 1];
    total += shares[bin];
  }
  for (int bin = 0; bin < VEGAS_BINS; bin++) {
    double share = fmax(fpe_safe_div(shares[bin], total, 0), 1e-6);
    shares[bin] = fpe_safe_div(share - 1, log(share), 1);
    share_sum += shares[bin];
  }
  vegas_axis refined = {.edges[VEGAS_BINS] = 1};
  double passed = 0;
  for (int edge = 1, bin = 0; edge < VEGAS_BINS; edge++) {
    double wanted = share_sum * edge / VEGAS_BINS;
    while (bin < VEGAS_BINS - 1 && passed + shares[bin] < wanted)
      passed += shares[bin++];
    refined.edges[edge] = axis->edges[bin] + fpe_safe_div(wanted - passed, shares[bin], 0) *
                                                 (axis->edges[bin + 1] - axis->edges[bin]);
  }
  *axis = refined;
}

void vegas_refine(vegas *grid) {
  if (grid->hits < HITS_NEEDED)
    return;
  grid->hits = 0;
  for (int axis = 0; axis < grid->dimensions; axis++)
    axis_refine(&grid->axes[axis]);
}
