/* The cards as madevent is compiled with them: Source/run_card.inc and Source/param_card.inc. */
#ifndef FPE_ME_HOSTS_MADEVENT_COMPILED_H
#define FPE_ME_HOSTS_MADEVENT_COMPILED_H

#include "fpe/me.h"

enum { VARIABLE_LIMIT = 1 << 14, NAME_SIZE = 48 };

typedef struct variable {
  char name[NAME_SIZE]; /* in upper case */
  bool is_number, is_eva;
  double value;
} variable;

/* It starts as zeros. */
typedef struct compiled_cards {
  size_t count;
  bool is_cut; /* there are more than fit */
  variable variables[VARIABLE_LIMIT];
} compiled_cards;

/* Takes a file's statements in turn: a statement_taker. */
void compiled_take(void *cards, const char *statement);

/* The last assignment counts. NULL if there is none. */
const variable *compiled_find(const compiled_cards *cards, const char *name);

/* Whether beam 0 or 1 has the effective vector approximation, whose density has a helicity. */
bool compiled_has_eva(const compiled_cards *cards, int beam);

/* Gives the model the compiled parameters, which MadGraph has rounded to seven digits, and which
 * stay when param_card.dat is changed for the next run. `directory` is the P* directory. */
fpe_me_code compiled_apply(const compiled_cards *cards, const char *directory, fpe_me_model *model,
                           fpe_me_error *error);

#endif
