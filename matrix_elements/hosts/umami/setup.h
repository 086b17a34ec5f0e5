/* What a copy of libfpeme_umami.so computes.
 *
 * UMAMI has no way to name a process: it asks a library for its counts before anything else. So
 * `fpe-me umami` copies the library, finds this structure in the copy by its marker, and fills it
 * in. Such a file needs no other but the engine's, and may be moved or renamed. */
#ifndef FPE_ME_HOSTS_UMAMI_SETUP_H
#define FPE_ME_HOSTS_UMAMI_SETUP_H

#include "fpe/me.h"

#include <limits.h>

#define SETUP_MARKER "libfpeme_umami " FPE_VERSION " is set up from here"

enum { SETUP_TEXT_BYTES = 1 << 17 };

typedef struct umami_setup {
  char marker[64];
  int flavour_count; /* 0 in the installed library */
  int legs, diagram_count, helicity_count, flow_count;
  double masses[FPE_ME_MAX_LEGS];
  uint64_t digest; /* the family's, which the written description fits */

  int colours;
  fpe_me_precision precision;
  fpe_me_isa isa;
  fpe_me_device device;
  bool complex_masses, t_channel_widths;
  double polarisations[2], bwcutoff;
  char model[PATH_MAX];         /* empty for the built-in one */
  char texts[SETUP_TEXT_BYTES]; /* each flavour's process, and a null character */
} umami_setup;

#endif
