/* A library that exports madevent's fbridge symbols, seen from the caller's side.
 *
 * The library must stay loaded while its symbols are in use. Its calls report no failure. */
#ifndef FPE_ME_HOSTS_FBRIDGE_LIBRARY_H
#define FPE_ME_HOSTS_FBRIDGE_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

/* Up to cudacpp 1.01.01 the arguments after `gs` are the two random numbers, channels, values,
 * helicities, flows and the flag helicities_only. From 1.01.02, igraph comes after the channels,
 * and with flavour grouping the flavours come first. All are pointers, and neither x86-64 nor
 * AArch64 minds a few too many, so this one type calls every form. */
typedef void fbridge_sequence(void **handle, const double *momenta, const double *gs, const void *,
                              const void *, const void *, const void *, const void *, const void *,
                              const void *, const void *, const void *);

typedef struct fbridge_library {
  void (*create)(void **handle, const int32_t *events, const int32_t *legs, const int32_t *four);
  void (*destroy)(void **handle);
  fbridge_sequence *sequence;
  const char *name; /* of its file, without the directory */
} fbridge_library;

/* Takes the symbols from a handle of dlopen's, or from RTLD_NEXT. False if one is missing. */
bool fbridge_library_find(fbridge_library *library, void *handle);

/* The arrays of one sequence call. `channels` holds diagram numbers, and may be NULL.
 * `flavours` is NULL unless the form has them. */
typedef struct fbridge_events {
  const double *momenta, *gs, *helicity_random, *flow_random;
  const int32_t *channels, *igraph;
  double *values;
  int32_t *helicities, *flows;
  const int32_t *flavours;
} fbridge_events;

void fbridge_library_evaluate(const fbridge_library *library, void **handle, bool has_igraph,
                              const fbridge_events *events);

#endif
