/* Between the hook, which is linked into an attached madevent, and the library that it loads.
 *
 * `fpe-me attach` copies this file and the library together. Everything here is the program's. */
#ifndef FPE_ME_HOSTS_ATTACHED_HOOK_H
#define FPE_ME_HOSTS_ATTACHED_HOOK_H

#include <stddef.h>

/* madevent's COMMON blocks and routines. What a version of MadGraph lacks is NULL. */
typedef struct madevent_program {
  double *amplitudes;          /* AMP2(MAXAMPS), JAMP2(0:MAXFLOW) */
  char *helicity_text;         /* the chosen helicities, in five columns each */
  int *good_helicities;        /* NTRY(lists), GOODHEL(NCOMB, lists) */
  int helicity_lists;          /* 0 if the engine took no routine of this program */
  int *finds_helicities;       /* INIT_MODE: the run is for helicity recycling */
  const double *couplings;     /* G, then ALL_G(VECSIZE_MEMMAX) */
  const double *polarisations; /* POL(2) */
  const double *least_width;
  const int *diagrams;       /* SUBDIAG(MAXSPROC) */
  const int *configurations; /* MAPCONFIG(0:LMAXCONFIGS), ICONFIG */
  struct madevent_sums {
    int samples_helicities, weighs_channels;
  } * sums;
  const struct madevent_strategy {
    double least_t;
    int number; /* 1: a channel's weight is its diagram's, and 2: its denominators' */
  } * strategy;
  void (*random_draw)(double *random);
  const double *last_random; /* that the program drew */
  double (*channel_cut)(const double *momenta, const int *configuration);
  void (*flow_select)(const double *random, const double *weights, const int *configuration,
                      const int *routine, int *flow, const int *place);
} madevent_program;

/* SMATRIX, in any form: all arguments are pointers, and a few too many do no harm. */
typedef void madevent_routine(const double *momenta, double *value_or_helicity_random,
                              const double *flow_random, const int *diagram, const int *place,
                              double *value, int *helicity, int *flow);

/* The events of one call. The scalar forms have only `momenta` and `values`. */
typedef struct madevent_call {
  int number;         /* of the routine; 0 where subprocesses are not grouped */
  const char *file;   /* its matrix file */
  const char *edited; /* a source of it that is not as MadGraph wrote it, or "" */
  madevent_routine *fortran;
  int legs;
  size_t count;
  int place; /* of the first event in madevent's vectors, from 1; 0 in the scalar forms */
  const double *momenta, *flow_randoms;
  double *helicity_randoms, *values;
  const int *diagrams;
  int *helicities, *flows;
} madevent_call;

/* Evaluates the events, by the engine or by their Fortran. The name changes with these types. */
typedef void madevent_entry(const madevent_program *program, const madevent_call *call);
#define MADEVENT_ENTRY fpe_me_attached_2
#define MADEVENT_ENTRY_NAME "fpe_me_attached_2"

/* From a P* directory. */
#define ATTACHED_FOLDER "../../lib/fpe-engine"
#define ATTACHED_LIBRARY "libfpeme_bridge.so.0"

static inline void madevent_fortran_call(const madevent_call *call, size_t event) {
  const int place = call->place + (int)event;
  if (call->place)
    call->fortran(call->momenta + 4 * (size_t)call->legs * event, call->helicity_randoms + event,
                  call->flow_randoms + event, call->diagrams + event, &place, call->values + event,
                  call->helicities + event, call->flows + event);
  else
    call->fortran(call->momenta, call->values, NULL, NULL, NULL, NULL, NULL, NULL);
}

#endif
