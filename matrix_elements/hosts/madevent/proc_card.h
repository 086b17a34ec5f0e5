/* The MadGraph commands that wrote a directory: Cards/proc_card_mg5.dat. */
#ifndef FPE_ME_HOSTS_MADEVENT_PROC_CARD_H
#define FPE_ME_HOSTS_MADEVENT_PROC_CARD_H

#include "fpe/me.h"

/* Each is the last word on that setting, or MadGraph's default. */
typedef struct proc_card {
  char model[48], gauge[48], complex_masses[48], zerowidth_tchannel[48];
} proc_card;

/* `directory` is the P* directory. On failure the card still holds the defaults. */
fpe_me_code proc_card_read(proc_card *card, const char *directory, fpe_me_error *error);

#endif
