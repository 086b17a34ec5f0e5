#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/base/lines.h"
#include "matrix_elements/hosts/madevent/flavours.h"
#include "matrix_elements/hosts/madevent/likeness.h"
#include "matrix_elements/hosts/madevent/proc_card.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

/* MadGraph's restrictions of its sm that leave the built-in model. Their cards still
 * list what they fix at zero, but MadGraph ignores those entries. */
static const struct restriction {
  const char *name;
  int massless[3], stable[5]; /* PDG codes, ended by 0 */
} restrictions[] = {
    {.name = "sm"},
    {.name = "sm-default"},
    {.name = "sm-no_b_mass", .massless = {5}},
    {.name = "sm-no_tau_mass", .massless = {15}},
    {.name = "sm-no_masses", .massless = {5, 15}},
    {.name = "sm-no_widths", .stable = {6, 23, 24, 25}},
};

/* False if the path is too long or names nothing. */
static bool path_find(char path[PATH_MAX], const char *directory, const char *name) {
  errno = ENAMETOOLONG;
  return snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX && access(path, F_OK) == 0;
}

FILE *subprocess_file_open(const void *directory, const char *name) {
  char path[PATH_MAX];
  return path_find(path, directory, name) ? fopen(path, "re") : NULL;
}

fpe_me_code subprocess_locate(char directory[PATH_MAX], bool *is_running, fpe_me_error *error) {
  *is_running = false;
  const char *given = getenv("FPE_ME_SUBPROCESS");
  if (given && *given) {
    snprintf(directory, PATH_MAX, "%s", given);
    return FPE_ME_OK;
  }
  /* The executable may be in a build folder below it, and bin/generate_events runs in one too. */
  char program[PATH_MAX] = ".", path[PATH_MAX];
  if (realpath("/proc/self/exe", path))
    snprintf(program, sizeof program, "%.*s", (int)(strrchr(path, '/') - path), path);
  const char *starts[] = {program, "."}, *steps[] = {".", ".."};
  for (int i = 0; i < 4; i++)
    if (path_find(directory, starts[i / 2], steps[i % 2]) &&
        path_find(path, directory, "leshouche.inc")) {
      *is_running = i < 2;
      return FPE_ME_OK;
    }
  return fpe_me_fail(error, FPE_ME_SYSTEM,
                     "there is no leshouche.inc beside or above the program or the working "
                     "directory (FPE_ME_SUBPROCESS can name the P* directory)");
}

/* The built-in model where that will do, since it needs no Python. Otherwise the directory's own
 * copy, where MadGraph has made the restriction the default one. */
static fpe_me_code model_open(const proc_card *card, const char *directory, fpe_me_model **model,
                              const struct restriction **found, fpe_me_error *error) {
  if (!text_after(card->gauge, "unitary"))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the gauge is %s, not unitary", card->gauge);
  fpe_me_masses masses =
      strchr("FfNn0", *card->complex_masses) ? FPE_ME_REAL_MASSES : FPE_ME_COMPLEX_MASSES;
  for (size_t i = 0; i < sizeof restrictions / sizeof *restrictions; i++)
    if (strcmp(card->model, restrictions[i].name) == 0 &&
        (masses == FPE_ME_REAL_MASSES || !*restrictions[i].stable)) {
      *found = &restrictions[i];
      return fpe_me_model_open(NULL, masses, model, error);
    }
  char path[PATH_MAX];
  if (strcmp(card->model, "customized") == 0 || strstr(card->model, " (v4)"))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the model %s is not supported", card->model);
  if (!path_find(path, directory, "../../bin/internal/ufomodel"))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the model %s is not in bin/internal/ufomodel",
                       card->model);
  return fpe_me_model_open(path, masses, model, error);
}

/* In cudacpp's order, so that both read the same card. */
static fpe_me_code cudacpp_card_read(const void *unused, const char *directory, fpe_me_model *model,
                                     fpe_me_error *error) {
  (void)unused;
  const char *places[][2] = {{"../Cards", "param_card.dat"},
                             {"../../Cards", "param_card.dat"},
                             {"../../../Cards", "param_card.dat"},
                             {getenv("MG5AMC_CARD_PATH"), "param_card.dat"},
                             {directory, "../../Cards/param_card.dat"}};
  char path[PATH_MAX];
  for (size_t i = 0; i < sizeof places / sizeof *places; i++)
    if (places[i][0] && path_find(path, places[i][0], places[i][1]))
      break;
  return fpe_me_model_read_card(model, path, error);
}

static void restriction_apply(const struct restriction *restriction, fpe_me_model *model) {
  for (const int *pdg = restriction->massless; *pdg; pdg++) {
    fpe_me_model_restrict(model, "mass", *pdg, NULL);
    fpe_me_model_restrict(model, "yukawa", *pdg, NULL);
  }
  for (const int *pdg = restriction->stable; *pdg; pdg++)
    fpe_me_model_set(model, "decay", *pdg, 0, NULL);
}

fpe_me_code subprocess_model_open(const char *directory, card_reader *card_read,
                                  const void *context, fpe_me_model **model, fpe_me_error *error) {
  const struct restriction *restriction = restrictions;
  proc_card commands;
  fpe_me_code code;
  *model = NULL;
  if ((code = proc_card_read(&commands, directory, error)) ||
      (code = model_open(&commands, directory, model, &restriction, error)))
    return code;
  if (card_read && (code = card_read(context, directory, *model, error))) {
    fpe_me_model_destroy(*model);
    *model = NULL;
    return code;
  }
  restriction_apply(restriction, *model);
  return FPE_ME_OK;
}

fpe_me_code subprocess_create_process(const subprocess *sub, const fpe_me_model *model,
                                      fpe_me_options options, fpe_me_process **process,
                                      fpe_me_error *error) {
  static const fpe_me_propagator none; /* 2 -> 1 has a channel, but no propagator */
  options.numbering = (fpe_me_numbering){.helicity_count = sub->helicities.count,
                                         .helicities = sub->helicities.rows,
                                         .flow_count = sub->flows.count,
                                         .flows = sub->flows.rows};
  if (sub->allowed_flows.count) {
    options.channels = true;
    options.numbering.channel_count = sub->diagram_of_channel.count;
    options.numbering.channels = sub->legs > 3 ? sub->propagators.rows : &none;
    options.numbering.allowed_flows = sub->allowed_flows.rows;
  }
  /* The tables' rows have leshouche.inc's number of legs, so the engine must not see others. */
  if (process_text_legs(sub->text) == sub->legs) {
    const fpe_me_code code = fpe_me_process_create(model, sub->text, &options, process, error);
    if (code ||
        memcmp(fpe_me_process_info(*process)->pdg, sub->pdg, sub->legs * sizeof *sub->pdg) == 0)
      return code;
    fpe_me_process_destroy(*process);
  }
  *process = NULL;
  return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "'%s' has other legs than leshouche.inc",
                     sub->text);
}

/* A shared channel goes by any one of its diagrams, which need not be the one in configs.inc. */
static fpe_me_code channels_rename(subprocess *sub, const fpe_me_model *model,
                                   fpe_me_error *error) {
  const size_t count = sub->diagram_of_channel.count;
  fpe_me_process *planned;
  fpe_me_code code =
      fpe_me_process_create(model, sub->text, &(fpe_me_options){.channels = true}, &planned, error);
  if (code)
    return code;
  if (fpe_me_process_info(planned)->legs == sub->legs)
    code = channels_keep(sub, planned, model, error);
  fpe_me_process_destroy(planned);
  return code || sub->diagram_of_channel.count == count
             ? code
             : fpe_me_fail(error, FPE_ME_UNSUPPORTED, "a configuration is like no diagram");
}

/* Plans what has just been read, and changes its tables to those of the plan. */
static fpe_me_code tables_plan(subprocess *sub, int flavour, fpe_me_model *model,
                               fpe_me_options options, fpe_me_process **process,
                               fpe_me_error *error) {
  process_text_drop_cuts(sub->text);
  fpe_me_model_set_shared_channels(model, sub->shares_channels);
  const fpe_me_code code = sub->has_flavours      ? flavour_choose(sub, flavour, model, error)
                           : sub->shares_channels ? channels_rename(sub, model, error)
                                                  : FPE_ME_OK;
  return code ? code : subprocess_create_process(sub, model, options, process, error);
}

/* The files do not say whether a configuration has several diagrams. It seems so if the channels
 * fit only that way. */
static bool plans_shared(subprocess *sub, const char *directory, int flavour, fpe_me_model *model,
                         fpe_me_options options, fpe_me_process **process) {
  subprocess again = {.shares_channels = true};
  const bool fits = !subprocess_read(&again, subprocess_file_open, directory, NULL) &&
                    !tables_plan(&again, flavour, model, options, process, NULL);
  subprocess_free(fits ? sub : &again);
  if (fits)
    *sub = again;
  return fits;
}

fpe_me_code subprocess_plan(subprocess *sub, const char *directory, physics *wanted,
                            fpe_me_options options, fpe_me_process **process, fpe_me_error *error) {
  return subprocess_plan_flavour(sub, directory, 1, wanted, options, process, error);
}

fpe_me_code subprocess_plan_flavour(subprocess *sub, const char *directory, int flavour,
                                    physics *wanted, fpe_me_options options,
                                    fpe_me_process **process, fpe_me_error *error) {
  fpe_me_model *model;
  fpe_me_code code = subprocess_model_open(directory, cudacpp_card_read, NULL, &model, error);
  if (code)
    return code;
  fpe_me_model_set_t_channel_widths(model, true);
  if (!(code = subprocess_read(sub, subprocess_file_open, directory, error)) && wanted)
    code = physics_apply(wanted, directory, model, error);
  if (!code && (code = tables_plan(sub, flavour, model, options, process, error)) &&
      plans_shared(sub, directory, flavour, model, options, process))
    code = FPE_ME_OK;
  fpe_me_model_destroy(model);
  if (code)
    return code;

  double denominator = fpe_me_process_info(*process)->denominator;
  if (denominator == sub->denominator)
    return FPE_ME_OK;
  fpe_me_process_destroy(*process);
  *process = NULL;
  return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "matrix1.f averages over %d states, not %g",
                     sub->denominator, denominator);
}
