#include "matrix_elements/model/standard_model.h"

#include "standard_model_text.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { AEWM1, GF, AS, MB, MT, MTA, MZ, MH, YMB, YMT, YMTAU, WT, WZ, WW, WH, MW };

static const struct limit {
  enum { POSITIVE, NOT_NEGATIVE, ANY_SIGN } sign;
  double least, most; /* of the size */
} limits[] = {
    [AEWM1] = {POSITIVE, 1, 1e12},     [GF] = {POSITIVE, 1e-14, 1},
    [AS] = {NOT_NEGATIVE, 1e-12, 100}, [MB] = {NOT_NEGATIVE, 1e-6, 1e6},
    [MT] = {NOT_NEGATIVE, 1e-6, 1e6},  [MTA] = {NOT_NEGATIVE, 1e-6, 1e6},
    [MZ] = {POSITIVE, 1e-3, 1e6},      [MH] = {NOT_NEGATIVE, 1e-6, 1e6},
    [YMB] = {ANY_SIGN, 1e-6, 1e6},     [YMT] = {ANY_SIGN, 1e-6, 1e6},
    [YMTAU] = {ANY_SIGN, 1e-6, 1e6},   [WT] = {NOT_NEGATIVE, 1e-30, 1e6},
    [WZ] = {NOT_NEGATIVE, 1e-30, 1e6}, [WW] = {NOT_NEGATIVE, 1e-30, 1e6},
    [WH] = {NOT_NEGATIVE, 1e-30, 1e6}, [MW] = {POSITIVE, 1e-3, 1e6}, /* with complex masses */
};

/* The text cut into words, since fpe/me.h promises names that outlive the model. */
static char words[sizeof standard_source];

static void words_cut(void) {
  for (size_t i = 0; i < sizeof words; i++)
    words[i] = (char)(standard_source[i] == ' ' ? '\0' : standard_source[i]);
}

fpe_me_code standard_model_parse(fpe_me_model *model, fpe_me_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, words_cut);
  model->is_built_in = true;
  fpe_me_code code = ufo_parse(model, (const char *)standard_source, error);
  for (int i = 0; i < model->particle_count; i++)
    model->particles[i].name = words + (model->particles[i].name - model->ufo->words);
  return code;
}

static const struct limit *limit_of(int index) {
  return &limits[index < MW ? index : MW];
}

static bool is_in_range(const ufo *u, int index) {
  const struct limit *l = limit_of(index);
  double value = u->quantities.items[index].input, size = l->sign == ANY_SIGN ? fabs(value) : value;
  return (size >= l->least && size <= l->most) || (l->sign != POSITIVE && value == 0);
}

fpe_me_code standard_model_check(const ufo *u, int index, fpe_me_error *error) {
  const quantity *all = u->quantities.items, *q = &all[index];
  const struct limit *l = limit_of(index);
  if (!is_in_range(u, index))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s %d is %g, and must be %sfrom %g to %g%s",
                       q->address.block, q->address.indices[0], q->input,
                       l->sign != POSITIVE ? "0 or " : "", l->least, l->most,
                       l->sign == ANY_SIGN ? " in size" : "");
  bool sets_w_mass = quantity_is_free(&all[GF]) && (index == AEWM1 || index == GF || index == MZ);
  if (sets_w_mass && is_in_range(u, AEWM1) && is_in_range(u, GF) && is_in_range(u, MZ) &&
      ufo_w_mass(1 / all[AEWM1].input, all[GF].input, all[MZ].input) == 0)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "MZ = %g, Gf = %g and aEWM1 = %g give no real W mass", all[MZ].input,
                       all[GF].input, all[AEWM1].input);
  return FPE_ME_OK;
}

bool standard_model_knows_block(const char *block) {
  return strcmp(block, "wolfenstein") == 0;
}

bool standard_model_keeps_zero(const fpe_me_model *model, const address *at) {
  int index = at->indices[0];
  if (strcmp(at->block, "wolfenstein") == 0)
    return index == 1;
  /* SLHA's own sminputs 4 and up repeat masses. */
  if (strcmp(at->block, "sminputs") == 0 || (strcmp(at->block, "mass") == 0 && index == PDG_W))
    return false;
  return index > 0 && model_find_pdg(model, index) >= 0;
}
