#include "matrix_elements/hosts/madevent/physics.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/madevent/fortran.h"
#include "matrix_elements/hosts/madevent/proc_card.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

enum { VARIABLE_LIMIT = 1 << 14, CONFIGURATION_LIMIT = 1 << 16, NAME_SIZE = 48 };

typedef struct variable {
  char name[NAME_SIZE];
  bool is_number, is_eva;
  double value;
} variable;

typedef struct reading {
  physics *physics;
  const char *directory;
  bool polarises[2];                       /* matrix1.f weights the helicities of that beam */
  bool has_t_channel_width;                /* a t-channel propagator's particle has a width */
  int longest_chain;                       /* of t-channel propagators in one configuration */
  char mass[NAME_SIZE];                    /* of the propagator that props.inc is at */
  uint32_t t_channel[CONFIGURATION_LIMIT]; /* bit k: branch -k */
  size_t variable_count;
  variable variables[VARIABLE_LIMIT];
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
static bool statements_read(reading *in, const char *name, void (*take)(reading *, const char *)) {
  FILE *file = subprocess_file_open(in->directory, name);
  if (!file)
    return false;
  fortran_start(&in->fortran, file, name);
  while (fortran_next(&in->fortran))
    take(in, in->fortran.statement);
  fpe_me_error error;
  if (line_reader_finish(&in->fortran.lines, &error))
    note(in->physics->obstacle, "%s", error.message);
  fclose(file);
  return true;
}

/* ---- The cards, as they were compiled ---- */

static void assignment_take(reading *in, const char *statement) {
  const char *value = strchr(statement, '=');
  if (!value || value - statement >= NAME_SIZE)
    return;
  if (in->variable_count == VARIABLE_LIMIT) {
    note(in->physics->obstacle, "the cards have more than %d entries", VARIABLE_LIMIT);
    return;
  }
  variable *next = &in->variables[in->variable_count++];
  memcpy(next->name, statement, (size_t)(value++ - statement));
  const char *end = value + strlen(value);
  next->is_number = number_parse(value, end, &next->value) == end && fpe_isfinite(next->value) &&
                    fabs(next->value) < 1e100;
  next->is_eva = strcmp(value, "'EVA'") == 0;
}

/* The last assignment counts. NULL if there is none. */
static const variable *variable_find(const reading *in, const char *name) {
  for (size_t i = in->variable_count; i-- > 0;)
    if (strcmp(in->variables[i].name, name) == 0)
      return &in->variables[i];
  return NULL;
}

static double number_of(const reading *in, const char *name, double otherwise) {
  const variable *found = variable_find(in, name);
  if (found && !found->is_number)
    note(in->physics->obstacle, "the value of %s in Source/*_card.inc cannot be read", name);
  return found && found->is_number ? found->value : otherwise;
}

static bool is_eva(const reading *in, const char *name) {
  const variable *found = variable_find(in, name);
  return found && found->is_eva;
}

/* ---- The process ---- */

static void matrix_take(reading *in, const char *statement) {
  const char *beam = text_after(statement, "T=T*ABS(POL(");
  for (int i = 0; beam && i < 2; i++)
    in->polarises[i] |= *beam != "21"[i]; /* its own number, or the index of a loop over both */
  if (text_after(statement, "DATACHOSEN_SO_CONFIGS/") && strstr(statement, ".FALSE."))
    note(in->physics->obstacle, "matrix1.f selects squared coupling orders");
  if (!text_after(statement, "CALL"))
    return;
  if (strstr(statement, ",BWCUTOFF,"))
    note(in->physics->obstacle, "matrix1.f vetoes a resonance ($)");
  /* A propagator ends in its mass, its width and its result. Every width is named FK_something,
   * even one that is zero, unless zerowidth_tchannel took it out. */
  if (strstr(statement, ",ZERO,W(") && !strstr(statement, ",ZERO,ZERO,W("))
    in->physics->drops_t_channel_widths = true;
}

/* The bit of a branch in `t_channel`, or 0 if it has none. */
static uint32_t branch_bit(int branch, int configuration) {
  bool fits = branch < 0 && branch > -32 && (unsigned)configuration < CONFIGURATION_LIMIT;
  return fits ? 1U << -branch : 0;
}

static void configuration_take(reading *in, const char *statement) {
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
static void propagator_take(reading *in, const char *statement) {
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
    bool has_eva = is_eva(in, "PDLABEL") || is_eva(in, i ? "PDSUBLABEL(2)" : "PDSUBLABEL(1)");
    if (has_matrix ? in->polarises[i] : !has_eva)
      self->polarisation[i] = has_eva ? -0.5 - percent / 200 : percent / 100;
  }
  if (self->polarisation[0] != 0 || self->polarisation[1] != 0)
    note(self->difference, "beam polarisation (%g%%, %g%%)", 100 * self->polarisation[0],
         100 * self->polarisation[1]);
}

static void files_read(reading *in) {
  physics *self = in->physics;
  bool has_run_card = statements_read(in, "../../Source/run_card.inc", assignment_take);
  statements_read(in, "../../Source/param_card.inc", assignment_take);
  self->least_width = fabs(number_of(in, "SMALL_WIDTH_TREATMENT", 1e-6));

  bool has_matrix = statements_read(in, "matrix1.f", matrix_take);
  polarisation_settle(in, has_matrix);
  if (!has_run_card && (in->polarises[0] || in->polarises[1]))
    note(self->obstacle, "the beams' polarisation is not known without Source/run_card.inc");
  statements_read(in, "configs.inc", configuration_take);
  statements_read(in, "props.inc", propagator_take);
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
static const variable *compiled_find(const reading *in, const fpe_me_model *model,
                                     const char *own) {
  fpe_me_parameter other;
  if (strcmp(own, "aS") == 0 || strcmp(own, "MU_R") == 0)
    return NULL;
  for (size_t i = 0; fpe_me_model_parameter(model, i, &other); i++)
    if (strcasecmp(other.name, own) == 0 && strcmp(other.name, own) != 0)
      return NULL;
  for (size_t i = in->variable_count; i-- > 0;) {
    const char *name = in->variables[i].name, *bare = text_after(name, "MDL_");
    if (strcasecmp(bare ? bare : name, own) == 0)
      return &in->variables[i];
  }
  return NULL;
}

static void compiled_compare(reading *in, const fpe_me_model *model) {
  const double rounding = 1e-6; /* MadGraph writes seven digits */
  statements_read(in, "../../Source/param_card.inc", assignment_take);
  fpe_me_parameter p;
  for (size_t i = 0; !*in->physics->obstacle && fpe_me_model_parameter(model, i, &p); i++) {
    const variable *found = compiled_find(in, model, p.name);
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
  fpe_me_model_set_t_channel_widths(model, !self->drops_t_channel_widths);
  for (int i = 0; i < 2 && !code; i++)
    code = fpe_me_model_set_polarisation(model, i + 1, self->polarisation[i], error);
  return code;
}
