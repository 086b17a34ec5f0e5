#include "matrix_elements/model/card.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/base/lines.h"
#include "matrix_elements/model/model.h"

typedef enum block { MASS, DECAY, YUKAWA, SMINPUTS, WOLFENSTEIN, OTHER_BLOCK } block;
static const char *const block_names[] = {"mass", "decay", "yukawa", "sminputs", "wolfenstein"};

enum { W_BOSON = 24, INDEX_LIMIT = 26 }; /* no parameter has a higher index than the Higgs boson */

typedef struct card_reading {
  line_reader lines;
  block block;
  struct {
    double value;
    size_t line; /* 0 if the card does not give it */
  } entries[OTHER_BLOCK][INDEX_LIMIT];
} card_reading;

static bool word_ends(const char *text) {
  return text && (!*text || text_is_blank(*text));
}

static block block_find(const char *name) {
  block found = MASS;
  while (found < OTHER_BLOCK && !word_ends(text_after(name, block_names[found])))
    found++;
  return found;
}

/* Whether an entry could change a result. SLHA's own sminputs 4 and up repeat masses. */
static bool entry_matters(const fpe_me_model *model, block in, int index) {
  if (index < 1 || index >= INDEX_LIMIT || (in == MASS && index == W_BOSON))
    return false;
  if (in == SMINPUTS)
    return index <= 3;
  return in == WOLFENSTEIN ? index == 1 : fpe_me_model_particle_name(model, index) != NULL;
}

/* Reads "INDEX VALUE". */
static fpe_me_code entry_read(card_reading *card, const fpe_me_model *model, block in,
                              const char *text, fpe_me_error *error) {
  const line_reader *lines = &card->lines;
  int index;
  const char *rest = integer_parse(text, &index);
  if (!word_ends(rest))
    return line_reader_fail(lines, error, "expected an index of %s, not '%.*s'", block_names[in],
                            text_word_length(text), text);
  if (!entry_matters(model, in, index))
    return FPE_ME_OK;

  double value;
  text = text_skip_blanks(rest);
  rest = number_parse(text, lines->end, &value);
  if (!rest || *text_skip_blanks(rest) || !fpe_isfinite(value))
    return line_reader_fail(lines, error, "%s %d is '%.40s', which is not a number%s",
                            block_names[in], index, text,
                            text_after(text, "auto") ? ": let MadGraph compute the width" : "");
  if (card->entries[in][index].line && card->entries[in][index].value != value)
    return line_reader_fail(lines, error, "%s %d has another value in line %zu", block_names[in],
                            index, card->entries[in][index].line);
  card->entries[in][index].value = value;
  card->entries[in][index].line = lines->number;
  return FPE_ME_OK;
}

static fpe_me_code line_read(card_reading *card, const fpe_me_model *model, fpe_me_error *error) {
  line_reader *lines = &card->lines;
  if (lines->cut || lines->text + strlen(lines->text) != lines->end)
    return line_reader_fail(lines, error, "this is not a line of UTF-8 text");
  lines->end = lines->text + strcspn(lines->text, "#");
  while (lines->end > lines->text && text_is_blank(lines->end[-1]))
    lines->end--;
  *lines->end = '\0';

  const char *text = text_skip_blanks(lines->text);
  const char *name = text_after(text, "block"), *width = text_after(text, "decay");
  if (word_ends(name)) {
    card->block = block_find(text_skip_blanks(name));
  } else if (word_ends(width)) {
    card->block = OTHER_BLOCK; /* branching ratios may follow */
    return entry_read(card, model, DECAY, text_skip_blanks(width), error);
  } else if (*text == '<' || word_ends(text_after(text, "xsection"))) {
    card->block = OTHER_BLOCK; /* the end of a banner's <slha>, or a table of cross sections */
  } else if (*text && card->block != OTHER_BLOCK) {
    return entry_read(card, model, card->block, text, error);
  }
  return FPE_ME_OK;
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
  fpe_me_code code = FPE_ME_OK;
  while (!code && line_reader_next(&card->lines))
    code = line_read(card, model, error);
  if (code || (code = line_reader_finish(&card->lines, error)))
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
  if (empty)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "%s is not a parameter card: it gives no mass, width or coupling",
                       card->lines.name);
  return FPE_ME_OK;
}

fpe_me_code fpe_me_model_read_card_stream(fpe_me_model *model, FILE *file, const char *name,
                                          fpe_me_error *error) {
  card_reading *card = calloc(1, sizeof *card);
  if (!card)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  line_reader_start(&card->lines, file, name);
  card->block = OTHER_BLOCK;
  fpe_me_model changed = *model;
  fpe_me_code code = card_read(card, &changed, error);
  if (!code)
    *model = changed;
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
