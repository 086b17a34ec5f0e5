/* What MadGraph's scripts and process cards have around their processes.
 *
 * A command changes nothing here. One that would change the values in MadGraph must agree with the
 * model, and is refused otherwise. A failure leaves through the pool: see base/pool.h. */
#ifndef FPE_ME_PROCESS_COMMANDS_H
#define FPE_ME_PROCESS_COMMANDS_H

#include "matrix_elements/model/model.h"
#include "matrix_elements/process/tokens.h"

/* The last word on each subject, which is the one that counts. It starts as zeros. */
typedef struct commands {
  const char *model;
  const char *settings[5];
} commands;

/* Reads a command for which token_is_command holds, to its end. */
void commands_read(pool *p, commands *self, tokens *at);

/* Fails unless those so far ask for this model, with its settings. */
void commands_check(pool *p, const commands *self, const fpe_me_model *model);

/* Reads what a process has in square brackets, which must leave it at tree level. */
void brackets_read(pool *p, tokens *at);

#endif
