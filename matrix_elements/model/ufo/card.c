#include "matrix_elements/model/slha.h"
#include "matrix_elements/model/ufo/ufo.h"

#include <fpe/robust.h>
#include <stdlib.h>
#include <string.h>

typedef struct card_reading {
  line_reader lines;
  const ufo *ufo;
  bool takes_auto, has_entry;
  slha_entry entries[]; /* [quantity] */
} card_reading;

/* How many indices the model's entries of a block have, or -1 if it has no such block. */
static int count_indices(const ufo *u, const char *block) {
  for (size_t i = 0; i < u->quantities.count; i++) {
    const address *at = &u->quantities.items[i].address;
    if (at->block && strcmp(at->block, block) == 0)
      return at->count;
  }
  return -1;
}

static fpe_me_code entry_read(void *context, const char *block, const char *text,
                              fpe_me_error *error) {
  card_reading *card = context;
  address at = {.block = block, count_indices(card->ufo, block)};
  if (at.count < 0)
    return FPE_ME_OK;
  char label[128];
  snprintf(label, sizeof label, "%.60s", block);
  for (int i = 0; i < at.count; i++) {
    fpe_me_code code = slha_read_index(&card->lines, block, &text, &at.indices[i], error);
    if (code)
      return code;
    snprintf(label + strlen(label), sizeof label - strlen(label), " %d", at.indices[i]);
  }
  int found = ufo_find(card->ufo, &at);
  card->has_entry |= found != NO_QUANTITY;
  if (found == NO_QUANTITY || card->ufo->quantities.items[found].is_tied)
    return FPE_ME_OK;
  if (card->takes_auto && text_after(text, "auto")) {
    card->entries[found] =
        (slha_entry){fpe_from_bits(0x7ff8000000000000U) /* NaN */, card->lines.number};
    return FPE_ME_OK;
  }
  return slha_read_value(&card->lines, label, text, &card->entries[found], error);
}

fpe_me_code ufo_read_card(fpe_me_model *model, FILE *file, const char *name, bool takes_auto,
                          fpe_me_error *error) {
  ufo *u = model->ufo;
  card_reading *card = calloc(1, sizeof *card + u->quantities.count * sizeof(slha_entry));
  if (!card)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  card->ufo = u;
  card->takes_auto = takes_auto;
  line_reader_start(&card->lines, file, name);
  fpe_me_code code = slha_read(&card->lines, entry_read, card, error);
  if (!code && !card->has_entry)
    code = slha_fail_empty(&card->lines, error);
  for (size_t i = 0; i < u->quantities.count && !code; i++)
    if (card->entries[i].line)
      u->quantities.items[i].input = card->entries[i].value;
  free(card);
  ufo_derive(model);
  return code;
}
