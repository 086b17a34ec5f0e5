/* The words for precisions, instruction sets and devices, in options and in the environment.
 *
 * The words are static. After a failure the option is not to be used. */
#ifndef FPE_ME_HOSTS_OPTION_WORDS_H
#define FPE_ME_HOSTS_OPTION_WORDS_H

#include "fpe/me.h"

/* Indexed by the enumeration, and ended by NULL. */
extern const char *const precision_names[], *const isa_names[], *const device_names[];

/* Sets the option "precision", "isa", "device", "threads" or "nc" from text. A message starts with
 * `label`, the name under which the user gave it. */
fpe_me_code option_set(fpe_me_options *options, const char *name, const char *text,
                       const char *label, fpe_me_error *error);

#endif
