/* Takes madevent's calls of its matrix routines, through the linker's --wrap, to libfpe's engine.
 * Where that cannot be loaded they go on to the Fortran, so a gridpack runs wherever it would have.
 *
 * hook.mk compiles it with LEGS, IS_VECTOR, the LISTS and HELICITIES of GOODHEL, and ROUTINES: an
 * X(number, file, edited) for each. */
#include "hook.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
#define WEAK __attribute__((weak))

extern WEAK double to_amps_[], strong_[], to_polarization_[], narrow_width_[];
extern WEAK char to_helicity_[];
extern WEAK int block_goodhel_[], to_determine_zero_hel_[], to_sub_diag_[], to_mconfigs_[];
extern WEAK struct madevent_sums to_matrix_;
extern WEAK struct madevent_strategy to_channel_strat_;
WEAK double get_channel_cut_(const double *, const int *);
WEAK void select_color_(const double *, const double *, const int *, const int *, int *,
                        const int *);

/* The check of a chosen helicity needs the number that the Fortran chose it by. */
static double last_random;
void __real_ranmar_(double *random), __wrap_ranmar_(double *random);
float __real_xran1_(int *seed), __wrap_xran1_(int *seed);

void __wrap_ranmar_(double *random) {
  __real_ranmar_(random);
  last_random = *random;
}

float __wrap_xran1_(int *seed) {
  return (float)(last_random = __real_xran1_(seed));
}

static const madevent_program program = {.amplitudes = to_amps_,
                                         .helicity_text = to_helicity_,
                                         .good_helicities = block_goodhel_,
                                         .helicity_lists = LISTS,
                                         .finds_helicities = to_determine_zero_hel_,
                                         .couplings = strong_,
                                         .polarisations = to_polarization_,
                                         .least_width = narrow_width_,
                                         .diagrams = to_sub_diag_,
                                         .configurations = to_mconfigs_,
                                         .sums = &to_matrix_,
                                         .strategy = &to_channel_strat_,
                                         .random_draw = __real_ranmar_,
                                         .last_random = &last_random,
                                         .channel_cut = get_channel_cut_,
                                         .flow_select = select_color_};

static void fortran_evaluate(const madevent_program *unused, const madevent_call *call) {
  (void)unused;
  for (size_t i = 0; i < call->count; i++)
    madevent_fortran_call(call, i);
}

static madevent_entry *entry_find(void) {
  static const char name[] = "/" ATTACHED_FOLDER "/" ATTACHED_LIBRARY;
  char path[PATH_MAX + sizeof name];
  if (!realpath("/proc/self/exe", path))
    memcpy(path, "../", sizeof "../");
  memcpy(strrchr(path, '/'), name, sizeof name);
  void *library = dlopen(path, RTLD_NOW);
  madevent_entry *entry = library ? (madevent_entry *)dlsym(library, MADEVENT_ENTRY_NAME) : NULL;
  if (!entry)
    fprintf(stderr, "libfpeme: every subprocess stays with the Fortran: %s\n", dlerror());
  return entry ? entry : fortran_evaluate;
}

/* A helicity whose diagrams cancel is left out of the Fortran's channel weights, but not out of the
 * engine's. All jobs must weigh alike, or the channels do not add up: so every helicity counts as
 * good, also in a job that cannot have the engine. */
static void helicities_mark(void) {
  for (int i = 0; i < LISTS * HELICITIES; i++)
    block_goodhel_[LISTS + i] = 1;
}

static void events_evaluate(const madevent_call *call) {
  static madevent_entry *entry;
  if (!entry) {
    helicities_mark();
    entry = entry_find();
  }
  entry(&program, call);
}

#if IS_VECTOR

/* SMATRIXn_MULTI tells cudacpp's timer how many events it has, and then loops over its arrays. So
 * the call for the first event can do them all. */
static size_t announced, done;
WEAK void __real_counters_smatrix1multi_start_(const int *kind, const int *count);
void __wrap_counters_smatrix1multi_start_(const int *kind, const int *count);

void __wrap_counters_smatrix1multi_start_(const int *kind, const int *count) {
  const int fortran_kind = -1;
  announced = *kind == fortran_kind ? (size_t)*count : 0;
  __real_counters_smatrix1multi_start_(kind, count);
}

static void vector_evaluate(madevent_call *call) {
  if (done) {
    done--;
    return;
  }
  call->count = announced ? announced : 1;
  done = call->count - 1;
  announced = 0;
  events_evaluate(call);
}

#define X(n, file, edited)                                                                         \
  madevent_routine __real_smatrix##n##_, __wrap_smatrix##n##_;                                     \
  void __wrap_smatrix##n##_(const double *p, double *rhel, const double *rcol, const int *channel, \
                            const int *ivec, double *ans, int *ihel, int *icol) {                  \
    vector_evaluate(&(madevent_call){n, file, edited, __real_smatrix##n##_, LEGS, 1, *ivec, p,     \
                                     rcol, rhel, ans, channel, ihel, icol});                       \
  }

#else

#define X(n, file, edited)                                                                         \
  madevent_routine __real_smatrix##n##_;                                                           \
  void __wrap_smatrix##n##_(const double *p, double *ans);                                         \
  void __wrap_smatrix##n##_(const double *p, double *ans) {                                        \
    events_evaluate(&(madevent_call){n + 0, file, edited, __real_smatrix##n##_, LEGS, 1,           \
                                     .momenta = p, .values = ans});                                \
  }

#endif

ROUTINES
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
