#include "matrix_elements/hosts/madevent/physics.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/madevent/compiled.h"
#include "matrix_elements/hosts/madevent/fortran.h"
#include "matrix_elements/hosts/madevent/proc_card.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

enum { CONFIGURATION_LIMIT = 1 << 16 };

typedef struct reading {
  physics *physics;
  const char *directory;
  matrix_traits matrix;
  bool has_t_channel_width;                /* a t-channel propagator's particle has a width */
  int longest_chain;                       /* of t-channel propagators in one configuration */
  char mass[NAME_SIZE];                    /* of the propagator that props.inc is at */
  uint32_t t_channel[CONFIGURATION_LIMIT]; /* bit k: branch -k */
  compiled_cards cards;
  fortran_reader fortran;
} reading;

/* Adds to a list in words, unless it is there. */
__attribute__((format(printf, 2, 3))) static void note(char *list, const char *format, ...) {
  char item[PHYSICS_TEXT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(item, sizeof item, format, arguments);
  va_end(arguments);
  size_t used = strlen(list);
  if (!strstr(list, item))
    snprintf(list + used, PHYSICS_TEXT_SIZE - used, "%s%s", used ? " and " : "", item);
}

/* Returns whether the file is there. */
static bool statements_read(reading *in, const char *name, statement_taker *take, void *context) {
  FILE *file = subprocess_file_open(in->directory, name);
  const bool is_there = file;
  fpe_me_error error;
  if (is_there && fortran_read(&in->fortran, file, name, take, context, &error))
    note(in->physics->obstacle, "%s", error.message);
  return is_there;
}

/* ---- The cards, as they were compiled ---- */

static bool card_read(reading *in, const char *name) {
  const bool is_there = statements_read(in, name, compiled_take, &in->cards);
  if (in->cards.is_cut)
    note(in->physics->obstacle, "the cards have more than %d entries", VARIABLE_LIMIT);
  return is_there;
}

static double number_of(const reading *in, const char *name, double otherwise) {
  const variable *found = compiled_find(&in->cards, name);
  if (found && !found->is_number)
    note(in->physics->obstacle, "the value of %s in Source/*_card.inc cannot be read", name);
  return found && found->is_number ? found->value : otherwise;
}

/* ---- The process ---- */

/* The bit of a branch in `t_channel`, or 0 if it has none. */
static uint32_t branch_bit(int branch, int configuration) {
  bool fits = branch < 0 && branch > -32 && (unsigned)configuration < CONFIGURATION_LIMIT;
  return fits ? 1U << -branch : 0;
}

static void configuration_take(void *context, const char *statement) {
  reading *in = context;
  (void)statement;
  fortran_data data;
  if (fortran_data_start(&data, &in->fortran, (const char *const[]){"TPRID", NULL}) < 0)
    return;
  while (fortran_data_next(&data)) {
    uint32_t bit = branch_bit(data.subscripts[0], data.subscripts[1]);
    if (!bit || !data.value)
      continue;
    /* The last branch of a chain is the other beam. */
    int chain = __builtin_popcount(in->t_channel[data.subscripts[1]] |= bit) - 1;
    in->longest_chain = chain > in->longest_chain ? chain : in->longest_chain;
  }
}

/* PRMASS(-1,2)=ABS(MDL_MZ), and then PRWIDTH(-1,2)=ABS(MDL_WZ). */
static void propagator_take(void *context, const char *statement) {
  reading *in = context;
  const double unknown_mass = 1000; /* GeV: no card has one that the model derives, such as MW */
  const char *name = strstr(statement, ")=ABS("), *at = text_after(statement, "PRWIDTH(");
  char word[NAME_SIZE] = "";
  if (name)
    snprintf(word, sizeof word, "%.*s", (int)strcspn(name + 6, ")"), name + 6);
  if (text_after(statement, "PRMASS("))
    memcpy(in->mass, word, sizeof word);
  int branch, configuration;
  if (!name || !at || !(at = integer_parse(at, &branch)) || *at != ',' ||
      !integer_parse(at + 1, &configuration))
    return;
  double width = fabs(number_of(in, word, 0));
  if (width > 0 && width < fabs(number_of(in, in->mass, unknown_mass)) * in->physics->least_width)
    note(in->physics->difference, "small_width_treatment");
  uint32_t bit = branch_bit(branch, configuration);
  in->has_t_channel_width |= width > 0 && (!bit || in->t_channel[configuration] & bit);
}

/* As madevent's setrun.f, where a beam of the effective vector approximation has its own formula.
 */
static void polarisation_settle(const reading *in, bool has_matrix) {
  physics *self = in->physics;
  for (int i = 0; i < 2; i++) {
    double percent = number_of(in, i ? "PB2" : "PB1", 0);
    bool has_eva = compiled_has_eva(&in->cards, i);
    if (has_matrix ? in->matrix.polarises[i] : !has_eva)
      self->polarisation[i] = has_eva ? -0.5 - percent / 200 : percent / 100;
  }
  if (self->polarisation[0] != 0 || self->polarisation[1] != 0)
    note(self->difference, "beam polarisation (%g%%, %g%%)", 100 * self->polarisation[0],
         100 * self->polarisation[1]);
}

static void files_read(reading *in) {
  physics *self = in->physics;
  bool has_run_card = card_read(in, "../../Source/run_card.inc");
  card_read(in, "../../Source/param_card.inc");
  self->least_width = fabs(number_of(in, "SMALL_WIDTH_TREATMENT", 1e-6));

  bool has_matrix = statements_read(in, "matrix1.f", matrix_traits_take, &in->matrix);
  self->drops_t_channel_widths = in->matrix.drops_t_channel_widths;
  if (in->matrix.selects_squared_orders)
    note(self->obstacle, "matrix1.f selects squared coupling orders");
  if (in->matrix.vetoes_resonance)
    note(self->obstacle, "matrix1.f vetoes a resonance ($)");
  polarisation_settle(in, has_matrix);
  if (!has_run_card && (in->matrix.polarises[0] || in->matrix.polarises[1]))
    note(self->obstacle, "the beams' polarisation is not known without Source/run_card.inc");
  statements_read(in, "configs.inc", configuration_take, in);
  statements_read(in, "props.inc", propagator_take, in);
  proc_card commands;
  if (!has_matrix && in->has_t_channel_width) { /* a gridpack */
    proc_card_read(&commands, in->directory, NULL);
    self->drops_t_channel_widths = !strchr("FfNn0", *commands.zerowidth_tchannel);
  }
  if (self->drops_t_channel_widths)
    note(self->difference, "zerowidth_tchannel");
  /* With sde_strategy 1, madevent computes this factor from a variable that it has not set. */
  if (number_of(in, "TMIN_FOR_CHANNEL", -1) != -1 && in->longest_chain >= 2)
    note(self->obstacle, "tmin_for_channel is not -1");
}

/* NULL, with an obstacle, if there is no memory. The caller frees it. */
static reading *reading_start(physics *self, const char *directory) {
  reading *in = calloc(1, sizeof *in);
  if (!in) {
    note(self->obstacle, "out of memory");
    return NULL;
  }
  in->physics = self;
  in->directory = directory;
  return in;
}

void physics_read(physics *self, const char *directory, bool is_running) {
  *self = (physics){.is_running = is_running};
  reading *in = reading_start(self, directory);
  if (in)
    files_read(in);
  free(in);
}

/* ---- The model ---- */

/* A parameter's variable in param_card.inc, or NULL. madevent passes g_s with each event, and
 * renames parameters that differ only in their case. */
static const variable *parameter_find(const reading *in, const fpe_me_model *model,
                                      const char *own) {
  fpe_me_parameter other;
  if (strcmp(own, "aS") == 0 || strcmp(own, "MU_R") == 0)
    return NULL;
  for (size_t i = 0; fpe_me_model_parameter(model, i, &other); i++)
    if (strcasecmp(other.name, own) == 0 && strcmp(other.name, own) != 0)
      return NULL;
  for (size_t i = in->cards.count; i-- > 0;) {
    const char *name = in->cards.variables[i].name, *bare = text_after(name, "MDL_");
    if (strcasecmp(bare ? bare : name, own) == 0)
      return &in->cards.variables[i];
  }
  return NULL;
}

static void compiled_compare(reading *in, const fpe_me_model *model) {
  const double rounding = 1e-6; /* MadGraph writes seven digits */
  card_read(in, "../../Source/param_card.inc");
  fpe_me_parameter p;
  for (size_t i = 0; !*in->physics->obstacle && fpe_me_model_parameter(model, i, &p); i++) {
    const variable *found = parameter_find(in, model, p.name);
    double compiled = found ? number_of(in, found->name, p.value) : p.value;
    if (strcmp(p.block, "decay") == 0) /* it has the sign of a Majorana fermion's mass */
      compiled = copysign(compiled, p.value);
    if (relative_difference(p.value, compiled) <= rounding)
      continue;
    char indices[64] = "";
    for (int k = 0; k < p.index_count; k++)
      snprintf(indices + strlen(indices), sizeof indices - strlen(indices), " %d", p.indices[k]);
    note(in->physics->obstacle,
         "param_card.dat has %s%s = %g, but madevent was built with %g: run make again", p.block,
         indices, p.value, compiled);
  }
}

fpe_me_code physics_apply(physics *self, const char *directory, fpe_me_model *model,
                          fpe_me_error *error) {
  reading *in = self->is_running ? reading_start(self, directory) : NULL;
  if (in)
    compiled_compare(in, model);
  free(in);
  if (*self->obstacle)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s", self->obstacle);
  fpe_me_code code = fpe_me_model_set_least_width(model, self->least_width, error);
  fpe_me_model_set_bwcutoff(model, 0, NULL); /* madevent makes that cut itself */
  fpe_me_model_set_t_channel_widths(model, !self->drops_t_channel_widths);
  for (int i = 0; i < 2 && !code; i++)
    code = fpe_me_model_set_polarisation(model, i + 1, self->polarisation[i], error);
  return code;
}
