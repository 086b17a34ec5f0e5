#include "matrix_elements/hosts/madevent/compiled.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

void compiled_take(void *cards, const char *statement) {
  compiled_cards *self = cards;
  const char *value = strchr(statement, '=');
  if (!value || value - statement >= NAME_SIZE)
    return;
  self->is_cut = self->count == VARIABLE_LIMIT;
  if (self->is_cut)
    return;
  variable *next = &self->variables[self->count++];
  memcpy(next->name, statement, (size_t)(value++ - statement));
  const char *end = value + strlen(value);
  next->is_number = number_parse(value, end, &next->value) == end && fpe_isfinite(next->value) &&
                    fabs(next->value) < 1e100;
  next->is_eva = strcmp(value, "'EVA'") == 0;
}

const variable *compiled_find(const compiled_cards *cards, const char *name) {
  for (size_t i = cards->count; i-- > 0;)
    if (strcasecmp(cards->variables[i].name, name) == 0)
      return &cards->variables[i];
  return NULL;
}

bool compiled_has_eva(const compiled_cards *cards, int beam) {
  const variable *both = compiled_find(cards, "PDLABEL"),
                 *own = compiled_find(cards, beam ? "PDSUBLABEL(2)" : "PDSUBLABEL(1)");
  return (both && both->is_eva) || (own && own->is_eva);
}

/* Each line of ident_card.dat has a block, the indices and the variable: "mass 6 mdl_MT". */
static fpe_me_code card_write(const compiled_cards *cards, line_reader *names, int card,
                              fpe_me_error *error) {
  while (line_reader_next(names)) {
    while (names->end > names->text && text_is_blank(names->end[-1]))
      *--names->end = '\0';
    const char *block = text_skip_blanks(names->text), *indices = strchr(block, ' ');
    int first;
    if (!indices || !integer_parse(text_skip_blanks(indices), &first))
      continue;
    const char *name = strrchr(indices, ' ') + 1;
    const variable *found = compiled_find(cards, name);
    if (!found || !found->is_number)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "Source/param_card.inc has no value for %s",
                         name);
    const bool is_width = text_after(block, "decay ");
    char value[NUMBER_TEXT_SIZE + 1];
    /* madevent gives a width the sign of its Majorana fermion's mass. */
    *number_format(value, is_width ? fabs(found->value) : found->value) = '\0';
    if (!is_width)
      dprintf(card, "block %.*s\n", (int)(indices - block), block);
    dprintf(card, "%s%.*s%s\n", is_width ? "decay" : "", (int)(name - indices), indices, value);
  }
  return line_reader_finish(names, error);
}

fpe_me_code compiled_apply(const compiled_cards *cards, const char *directory, fpe_me_model *model,
                           fpe_me_error *error) {
  const char *name = "../../Cards/ident_card.dat";
  FILE *file = subprocess_file_open(directory, name);
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", name, strerror(errno));
  line_reader names;
  line_reader_start(&names, file, name);
  const int card = memfd_create("param_card", MFD_CLOEXEC);
  fpe_me_code code =
      card < 0 ? fpe_me_fail(error, FPE_ME_SYSTEM, "cannot make a card: %s", strerror(errno))
               : card_write(cards, &names, card, error);
  fclose(file);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", card);
  fpe_me_error cause;
  if (!code && (code = fpe_me_model_read_card(model, path, &cause)))
    fpe_me_fail(error, code, "the parameters cannot be used: %s", cause.message);
  if (card >= 0)
    close(card);
  return code;
}
