#include "matrix_elements/interface/veto.h"

#include "matrix_elements/plan/windows.h"

#include <fpe/robust.h>

/* The event has a value, so its components are far too small for their squares to overflow. */
static bool is_inside(const window *w, const event_batch *b, size_t legs, size_t event) {
  double mass2 = 0;
  for (size_t mu = 0; mu < 4; mu++) {
    double sum = 0;
    for (unsigned rest = w->legs; rest; rest &= rest - 1)
      sum += *batch_component(b, legs, event, 4 * (size_t)__builtin_ctz(rest) + mu);
    mass2 += mu ? -sum * sum : sum * sum;
  }
  return w->least < mass2 && mass2 < w->most;
}

static bool is_vetoed(const plan *p, const event_batch *b, size_t event, size_t channel) {
  const size_t legs = (size_t)p->info.legs, row = legs - 3;
  for (size_t i = 0; i < row; i++)
    if (is_inside(&p->windows[channel * row + i], b, legs, event))
      return true;
  return false;
}

void veto_apply(const plan *p, const event_batch *b) {
  for (size_t event = 0; event < b->count; event++) {
    if (!fpe_isfinite(b->values[event]))
      continue;
    if (b->channels && is_vetoed(p, b, event, (size_t)b->channels[event] + b->shift - 1))
      b->values[event] = 0;
    for (size_t channel = 0; b->shares && channel < p->info.numbering.channel_count; channel++)
      if (is_vetoed(p, b, event, channel))
        b->shares[channel * b->share_stride + event] = 0;
  }
}
