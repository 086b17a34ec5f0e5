#include "matrix_elements/fpe-me/xsec/cuts.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "matrix_elements/fpe-me/command.h"

static uint32_t legs_named(const fpe_me_info *process, const fpe_me_model *model,
                           const char *list) {
  uint32_t legs = 0;
  do {
    list += strspn(list, ", ");
    char word[16], number[16];
    size_t length = strcspn(list, ", ");
    snprintf(word, sizeof word, "%.*s", (int)length, list);
    uint32_t named = 0;
    for (int leg = process->incoming; leg < process->legs; leg++) {
      snprintf(number, sizeof number, "%d", leg + 1);
      const char *name = fpe_me_model_particle_name(model, process->pdg[leg]);
      named |= (uint32_t)(strcmp(word, number) == 0 || strcasecmp(word, name) == 0) << leg;
    }
    if (!named)
      die(EXIT_USAGE, "--legs: '%s' is not the number or the name of an outgoing leg", word);
    legs |= named;
    list += length;
  } while (list[strspn(list, ", ")]);
  return legs;
}

static uint32_t legs_by_default(const fpe_me_info *process) {
  uint32_t massless = 0, massive = 0;
  for (int leg = process->incoming; leg < process->legs; leg++) {
    int pdg = abs(process->pdg[leg]);
    if (pdg != 12 && pdg != 14 && pdg != 16)
      *(process->mass[leg] == 0 ? &massless : &massive) |= 1U << leg;
  }
  return massless ? massless : massive;
}

void cuts_legs_choose(cuts *self, const fpe_me_info *process, const fpe_me_model *model,
                      const char *list) {
  uint32_t legs = list ? legs_named(process, model, list) : legs_by_default(process);
  for (; legs; legs &= legs - 1)
    self->legs[self->leg_count++] = __builtin_ctz(legs);
}

bool cuts_apply_to(const cuts *self, int leg) {
  bool applies = false;
  for (int i = 0; i < self->leg_count; i++)
    applies |= self->legs[i] == leg;
  return applies;
}

bool cuts_any(const cuts *self) {
  return self->leg_count && (self->pt > 0 || self->eta > 0 || self->distance > 0 || self->mass > 0);
}

static bool pair_passes(const cuts *self, const momentum p, const momentum q, double eta_gap) {
  double transverse = p[1] * q[1] + p[2] * q[2];
  const momentum sum = {p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3]};
  if (self->mass > 0 && sum[0] * sum[0] - momentum_length_squared(sum) < self->mass * self->mass)
    return false;
  if (fabs(eta_gap) >= self->distance)
    return true;
  double phi_gap = atan2(p[1] * q[2] - p[2] * q[1], transverse);
  return eta_gap * eta_gap + phi_gap * phi_gap >= self->distance * self->distance;
}

bool cuts_pass(const cuts *self, const momentum *p) {
  double pt[FPE_ME_MAX_LEGS], eta[FPE_ME_MAX_LEGS] = {0};
  for (int i = 0; i < self->leg_count; i++) {
    const double *q = p[self->legs[i]];
    pt[i] = fpe_safe_sqrt(q[1] * q[1] + q[2] * q[2]);
    if (pt[i] < self->pt)
      return false;
  }
  for (int i = 0; i < self->leg_count; i++) {
    const double *q = p[self->legs[i]];
    if (self->eta > 0 || (self->distance > 0 && self->leg_count > 1))
      eta[i] = asinh(fpe_safe_div(q[3], pt[i], 1e30));
    if (self->eta > 0 && fabs(eta[i]) > self->eta)
      return false;
    for (int j = 0; j < i; j++)
      if (!pair_passes(self, q, p[self->legs[j]], eta[i] - eta[j]))
        return false;
  }
  return true;
}

void cuts_print(const cuts *self) {
  if (!cuts_any(self)) {
    puts("no cuts");
    return;
  }
  printf("cuts on leg%s", self->leg_count > 1 ? "s" : "");
  for (int i = 0; i < self->leg_count; i++)
    printf(" %d", self->legs[i] + 1);
  putchar(':');
  if (self->pt > 0)
    printf("  pT > %g GeV", self->pt);
  if (self->eta > 0)
    printf("  |eta| < %g", self->eta);
  if (self->distance > 0)
    printf("  delta R > %g", self->distance);
  if (self->mass > 0)
    printf("  pair mass > %g GeV", self->mass);
  putchar('\n');
}
