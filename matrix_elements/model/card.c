#include "matrix_elements/model/card.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fpe/robust.h"
#include "matrix_elements/model/slha.h"
#include "matrix_elements/model/standard_model.h"

typedef struct card_reading {
  line_reader lines;
  fpe_me_model *model;
  bool is_restriction, has_entry;
  slha_signs signs;
  slha_entry entries[]; /* [quantity] */
} card_reading;

/* ---- Reading ---- */

/* How many indices the model's entries of a block have, or -1 if it has no such block. */
static int count_indices(const fpe_me_model *model, const char *block) {
  for (size_t i = 0; i < model->ufo->quantities.count; i++) {
    const address *at = &model->ufo->quantities.items[i].address;
    if (at->block && strcmp(at->block, block) == 0)
      return at->count;
  }
  return model->is_built_in && standard_model_knows_block(block) ? 1 : -1;
}

static fpe_me_code zero_read(card_reading *card, const char *label, const char *text,
                             fpe_me_error *error) {
  slha_entry entry = {0};
  fpe_me_code code = slha_read_value(&card->lines, label, text, &entry, error);
  card->has_entry = true;
  if (code || entry.value == 0)
    return code;
  line_reader_fail(&card->lines, error, "%s is %g, but this model keeps it at zero", label,
                   entry.value);
  return FPE_ME_UNSUPPORTED;
}

/* As in MadGraph, it passes over what is derived or tied. */
static fpe_me_code entry_read(void *context, const char *block, const char *text,
                              fpe_me_error *error) {
  card_reading *card = context;
  const ufo *u = card->model->ufo;
  address at = {.block = block, count_indices(card->model, block)};
  if (at.count < 0)
    return FPE_ME_OK;
  for (int i = 0; i < at.count; i++) {
    fpe_me_code code = slha_read_index(&card->lines, block, &text, &at.indices[i], error);
    if (code)
      return code;
  }
  const address_text label = address_spell(&at);
  int found = ufo_find(u, &at);
  if (found == NO_QUANTITY)
    return card->model->is_built_in && standard_model_keeps_zero(card->model, &at)
               ? zero_read(card, label.text, text, error)
               : FPE_ME_OK;
  card->has_entry = true;
  if (u->quantities.items[found].is_tied)
    return FPE_ME_OK;
  if (card->is_restriction && strcmp(block, "decay") == 0 && text_after(text, "auto")) {
    card->entries[found] =
        (slha_entry){fpe_from_bits(0x7ff8000000000000U) /* NaN */, card->lines.number};
    return FPE_ME_OK;
  }
  return slha_read_value(&card->lines, label.text, text, &card->entries[found], error);
}

/* ---- Whole cards ---- */

/* MadGraph has its own default for the scale of loops. The built-in model also takes the cards of
 * sm's restrictions and of other models, so it needs only the widths, which MadGraph writes last.
 */
static bool is_needed(const card_reading *card, int index) {
  const ufo *u = card->model->ufo;
  const quantity *q = &u->quantities.items[index];
  if (!quantity_is_free(q) || strcmp(q->address.block, "loop") == 0)
    return false;
  if (u->has_free_w_mass && index == u->electroweak.w_mass)
    return !card->entries[u->electroweak.fermi].line;
  return !card->model->is_built_in || strcmp(q->address.block, "decay") == 0;
}

/* A restriction has every parameter, as has a card that a program wrote. Others may have a few. */
static fpe_me_code whole_check(const card_reading *card, fpe_me_error *error) {
  if (!card->is_restriction && !card->signs.heading)
    return FPE_ME_OK;
  const ufo *u = card->model->ufo;
  const quantity *lacking = NULL, *broken = NULL;
  size_t count = 0;
  for (int i = (int)u->quantities.count; i-- > 0;) {
    const size_t line = card->entries[i].line;
    if (line && line == card->signs.broken_line)
      broken = &u->quantities.items[i];
    if (!line && is_needed(card, i)) {
      lacking = &u->quantities.items[i];
      count++;
    }
  }
  if (broken)
    return line_reader_fail(&card->lines, error,
                            "the card seems cut short in the value of %s (%s): if that is whole, "
                            "end its line",
                            address_spell(&broken->address).text, broken->name);
  if (!lacking)
    return FPE_ME_OK;
  char more[64] = "", cure[128] = "a model's own card must give every parameter";
  if (count > 1)
    snprintf(more, sizeof more, " and %zu more", count - 1);
  if (!card->is_restriction)
    snprintf(cure, sizeof cure, "to take the defaults instead, delete its heading in line %zu",
             card->signs.heading);
  return fpe_me_fail(
      error, FPE_ME_BAD_ARGUMENT, "%s lacks %s (%s)%s, so it is cut short or for another model: %s",
      card->lines.name, address_spell(&lacking->address).text, lacking->name, more, cure);
}

/* ---- Applying ---- */

/* With complex masses, a card that has G_F but no W mass gives that too. */
static fpe_me_code w_mass_derive(card_reading *card, fpe_me_error *error) {
  ufo *u = card->model->ufo;
  const electroweak *e = &u->electroweak;
  if (!u->has_free_w_mass || !card->entries[e->fermi].line || card->entries[e->w_mass].line)
    return FPE_ME_OK;
  ufo_derive(card->model);
  quantity *all = u->quantities.items;
  double mass = ufo_w_mass(all[e->alpha].value, all[e->fermi].input, all[e->z_mass].value);
  all[e->w_mass].input = mass;
  card->lines.number = card->entries[e->fermi].line;
  return mass > 0 ? FPE_ME_OK : line_reader_fail(&card->lines, error, "Gf gives no real W mass");
}

static fpe_me_code built_in_check(card_reading *card, int index, fpe_me_error *error) {
  ufo *u = card->model->ufo;
  const quantity *q = &u->quantities.items[index];
  fpe_me_error cause;
  card->lines.number = card->entries[index].line;
  if (standard_model_check(u, index, &cause))
    return line_reader_fail(&card->lines, error, "%s", cause.message);
  /* The cards of MadGraph's sm-no_b_mass and its like leave out the coupling to the Higgs boson. */
  int yukawa = ufo_find(u, &(address){"yukawa", 1, {q->address.indices[0]}});
  if (strcmp(q->address.block, "mass") == 0 && q->input == 0 && yukawa != NO_QUANTITY &&
      !card->entries[yukawa].line && quantity_is_free(&u->quantities.items[yukawa])) {
    u->quantities.items[yukawa].input = 0;
    u->quantities.items[yukawa].is_restricted = true;
  }
  return FPE_ME_OK;
}

static fpe_me_code card_apply(card_reading *card, fpe_me_error *error) {
  ufo *u = card->model->ufo;
  for (size_t i = 0; i < u->quantities.count; i++)
    if (card->entries[i].line) {
      u->quantities.items[i].input = card->entries[i].value;
      u->quantities.items[i].is_restricted = false;
      if (!fpe_isfinite(card->entries[i].value))
        snprintf(u->auto_card, sizeof u->auto_card, "%s", card->lines.name);
    }
  fpe_me_code code = FPE_ME_OK;
  for (size_t i = 0; i < u->quantities.count && card->model->is_built_in && !code; i++)
    if (card->entries[i].line)
      code = built_in_check(card, (int)i, error);
  return code ? code : w_mass_derive(card, error);
}

static fpe_me_code card_read(fpe_me_model *model, FILE *file, const char *name, bool is_restriction,
                             fpe_me_error *error) {
  ufo *u = model->ufo;
  size_t size = u->quantities.count * sizeof(quantity);
  card_reading *card = calloc(1, sizeof *card + u->quantities.count * sizeof(slha_entry));
  quantity *before = malloc(size + 1);
  fpe_me_code code = FPE_ME_SYSTEM;
  if (card && before) {
    card->model = model;
    card->is_restriction = is_restriction;
    line_reader_start(&card->lines, file, name);
    memcpy(before, u->quantities.items, size);
    if (!(code = slha_read(&card->lines, entry_read, card, &card->signs, error)) &&
        !(code = whole_check(card, error)))
      code = card->has_entry ? card_apply(card, error) : slha_fail_empty(&card->lines, error);
    if (code)
      memcpy(u->quantities.items, before, size);
    ufo_derive(model);
  } else {
    fpe_me_fail(error, code, "out of memory");
  }
  free(before);
  free(card);
  return code;
}

fpe_me_code card_read_restriction(fpe_me_model *model, FILE *file, const char *name,
                                  fpe_me_error *error) {
  return card_read(model, file, name, true, error);
}

fpe_me_code fpe_me_model_read_card_stream(fpe_me_model *model, FILE *file, const char *name,
                                          fpe_me_error *error) {
  return card_read(model, file, name, false, error);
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
