#include "matrix_elements/model/card.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/model/slha.h"
#include "matrix_elements/model/ufo/ufo.h"

/* ---- The built-in model ---- */

typedef enum block { MASS, DECAY, YUKAWA, SMINPUTS, WOLFENSTEIN, OTHER_BLOCK } block;
static const char *const block_names[] = {"mass", "decay", "yukawa", "sminputs", "wolfenstein"};

enum { W_BOSON = 24, INDEX_LIMIT = 26 }; /* no parameter has a higher index than the Higgs boson */

typedef struct card_reading {
  line_reader lines;
  const fpe_me_model *model;
  slha_entry entries[OTHER_BLOCK][INDEX_LIMIT];
} card_reading;

/* Whether an entry could change a result. SLHA's own sminputs 4 and up repeat masses. */
static bool entry_matters(const fpe_me_model *model, block in, int index) {
  if (index < 1 || index >= INDEX_LIMIT || (in == MASS && index == W_BOSON))
    return false;
  if (in == SMINPUTS)
    return index <= 3;
  return in == WOLFENSTEIN ? index == 1 : fpe_me_model_particle_name(model, index) != NULL;
}

static fpe_me_code entry_read(void *context, const char *name, const char *text,
                              fpe_me_error *error) {
  card_reading *card = context;
  block in = MASS;
  while (in < OTHER_BLOCK && strcmp(name, block_names[in]) != 0)
    in++;
  if (in == OTHER_BLOCK)
    return FPE_ME_OK;
  int index;
  fpe_me_code code = slha_read_index(&card->lines, name, &text, &index, error);
  if (code || !entry_matters(card->model, in, index))
    return code;
  char label[32];
  snprintf(label, sizeof label, "%s %d", block_names[in], index);
  return slha_read_value(&card->lines, label, text, &card->entries[in][index], error);
}

static fpe_me_code entry_apply(card_reading *card, fpe_me_model *model, block in, int index,
                               fpe_me_error *error) {
  double value = card->entries[in][index].value;
  card->lines.number = card->entries[in][index].line;
  fpe_me_error cause;
  fpe_me_code code = fpe_me_model_set(model, block_names[in], index, value, &cause);
  if (code == FPE_ME_UNSUPPORTED && value != 0) {
    line_reader_fail(&card->lines, error, "%s %d is %g, but this model keeps it at zero",
                     block_names[in], index, value);
    return code;
  }
  if (code && code != FPE_ME_UNSUPPORTED)
    return line_reader_fail(&card->lines, error, "%s", cause.message);
  /* The cards of MadGraph's sm-no_b_mass and its like leave out the coupling to the Higgs boson. */
  if (in == MASS && value == 0 && !card->entries[YUKAWA][index].line)
    fpe_me_model_restrict(model, "yukawa", index, NULL);
  return FPE_ME_OK;
}

static fpe_me_code card_read(card_reading *card, fpe_me_model *model, fpe_me_error *error) {
  fpe_me_code code = slha_read(&card->lines, entry_read, card, error);
  if (code)
    return code;

  /* A lower Z mass may fit only the card's own couplings, so a first pass sets what it can. */
  bool empty = true;
  for (int pass = 0; pass < 2; pass++)
    for (block in = MASS; in < OTHER_BLOCK; in++)
      for (int index = 0; index < INDEX_LIMIT; index++) {
        if (!card->entries[in][index].line)
          continue;
        empty = false;
        if ((code = entry_apply(card, model, in, index, pass ? error : NULL)) && pass)
          return code;
      }
  return empty ? slha_fail_empty(&card->lines, error) : FPE_ME_OK;
}

/* ---- Any model ---- */

fpe_me_code fpe_me_model_read_card_stream(fpe_me_model *model, FILE *file, const char *name,
                                          fpe_me_error *error) {
  if (model->ufo)
    return ufo_read_card(model, file, name, false, error);
  card_reading *card = calloc(1, sizeof *card);
  if (!card)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  line_reader_start(&card->lines, file, name);
  card->model = model;
  const fpe_me_model before = *model;
  fpe_me_code code = card_read(card, model, error);
  if (code)
    *model = before;
  free(card);
  return code;
}

fpe_me_code fpe_me_model_read_card(fpe_me_model *model, const char *path, fpe_me_error *error) {
  if (!model || !path)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model or the path is NULL");
  FILE *file = fopen(path, "re");
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", path, strerror(errno));
  fpe_me_code code = fpe_me_model_read_card_stream(model, file, path, error);
  fclose(file);
  return code;
}
