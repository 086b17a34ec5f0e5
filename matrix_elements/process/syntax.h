/* MadGraph's process syntax, without decays: "g u > t t~ u QED<=2 / z".
 *
 * A reaction holds no memory. After a failure it is not to be used. */
#ifndef FPE_ME_PROCESS_SYNTAX_H
#define FPE_ME_PROCESS_SYNTAX_H

#include "matrix_elements/process/reaction.h"

enum { REACTION_MAX_TEXT = 1024, LIMIT_MAX_REQUIRED = 8 };

fpe_me_code reaction_parse(const fpe_me_model *model, const char *text, reaction *out,
                           fpe_me_error *error);

/* Adds a limit, as the last one. False if there are too many. */
bool reaction_limit(reaction *r, int order, int least, int most);

#endif
