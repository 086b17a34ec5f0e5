#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/madevent/fortran.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

enum { TABLE_BYTE_LIMIT = 1 << 30, ROW_LIMIT = 1 << 22 };

typedef enum array {
  IDUP,
  ICOLUP,
  NHEL,
  IDEN,
  FLAVOR,
  CONFSUB,
  MAPCONFIG,
  IFOREST,
  SPROP,
  TPRID,
  ICOLAMP
} array;
static const char *const array_names[] = {"IDUP",   "ICOLUP",  "NHEL",      "IDEN",
                                          "FLAVOR", "CONFSUB", "MAPCONFIG", "IFOREST",
                                          "SPROP",  "TPRID",   "ICOLAMP",   NULL};

typedef struct reading {
  subprocess *sub;
  int routine;          /* whose entries to take from tables that have those of several, from 1 */
  bool has_one_routine; /* so that entries of another are a mistake */
  size_t allowed_count; /* elements of ICOLAMP seen */
  fortran_reader fortran;
} reading;

/* Row `number`, from 1. NULL if there cannot be such a row. */
static void *table_row(row_table *table, int number, size_t row_size) {
  size_t count = (size_t)number;
  if (number < 1 || number > ROW_LIMIT || row_size == 0 || count * row_size > TABLE_BYTE_LIMIT)
    return NULL;
  if (count > table->capacity) {
    void *rows = realloc(table->rows, 2 * count * row_size);
    if (!rows)
      return NULL;
    table->rows = rows;
    table->capacity = 2 * count;
  }
  if (count > table->count) {
    memset((char *)table->rows + table->count * row_size, 0, (count - table->count) * row_size);
    table->count = count;
  }
  return (char *)table->rows + (count - 1) * row_size;
}

static bool within(int number, size_t last) {
  return number >= 1 && (size_t)number <= last;
}

static bool number_put(row_table *numbers, int number, int value) {
  int32_t *row = table_row(numbers, number, sizeof *row);
  if (row)
    *row = value;
  return row;
}

static bool leg_put(row_table *table, int number, int leg, int value) {
  int32_t *row =
      within(leg, FPE_ME_MAX_LEGS) ? table_row(table, number, FPE_ME_MAX_LEGS * sizeof *row) : NULL;
  if (row)
    row[leg - 1] = value;
  return row;
}

static bool channel_add(subprocess *sub, int configuration, int diagram) {
  int channel = diagram ? (int)sub->diagram_of_channel.count + 1 : 0;
  return number_put(&sub->channel_of_configuration, configuration, channel) &&
         (!diagram || (number_put(&sub->diagram_of_channel, channel, diagram) &&
                       number_put(&sub->channel_of_diagram, diagram, channel)));
}

/* Branch -k of a configuration joins two legs or earlier branches. A chain of t-channel branches
 * ends in one that is no propagator, but the other beam. */
static bool branch_put(subprocess *sub, array name, int branch, int configuration, int value) {
  int channel = table_look_up(&sub->channel_of_configuration, configuration), count = sub->legs - 3;
  if (!channel || branch < -count)
    return true;
  fpe_me_propagator *row = table_row(&sub->propagators, channel, (size_t)count * sizeof *row);
  if (!row || branch >= 0)
    return false;
  fpe_me_propagator *propagator = &row[-branch - 1];
  if (name != IFOREST)
    propagator->pdg = value ? value : propagator->pdg;
  else if (within(value, (size_t)sub->legs))
    propagator->legs |= 1U << (value - 1);
  else if (value < 0 && value > branch)
    propagator->legs |= row[-value - 1].legs;
  else
    return false;
  return true;
}

static bool allowed_put(reading *in, int flow, int configuration, int value) {
  subprocess *sub = in->sub;
  int channel = table_look_up(&sub->channel_of_configuration, configuration);
  if (!channel)
    return true;
  uint8_t *row = table_row(&sub->allowed_flows, channel, sub->flows.count);
  if (!row || !within(flow, sub->flows.count))
    return false;
  row[flow - 1] = value != 0;
  in->allowed_count++;
  return true;
}

static int routine_of(array name, const int *at, int otherwise) {
  return name == CONFSUB || name == SPROP  ? at[0]
         : name == IDUP || name == ICOLAMP ? at[2]
         : name == ICOLUP                  ? at[3]
                                           : otherwise;
}

/* Stores one element. False if it does not fit what has been read before. */
static bool element_put(reading *in, array name, const int *at, int value) {
  subprocess *sub = in->sub;
  size_t legs = (size_t)sub->legs;
  if (routine_of(name, at, in->routine) != in->routine)
    return !in->has_one_routine;
  switch (name) {
  case IDUP: /* later rows share the first one's matrix element */
    if (sub->has_flavours && !leg_put(&sub->particle_rows, at[1], at[0], value))
      return false;
    if (at[1] != 1)
      return true;
    if (at[0] != sub->legs + 1 || legs == FPE_ME_MAX_LEGS || sub->flows.count)
      return false;
    sub->pdg[sub->legs++] = value;
    return true;
  case ICOLUP: {
    int32_t(*row)[2] = table_row(&sub->flows, at[2], legs * sizeof *row);
    if (!row || !within(at[0], 2) || !within(at[1], legs))
      return false;
    row[at[1] - 1][at[0] - 1] = value;
    return true;
  }
  case NHEL: {
    int8_t *row = table_row(&sub->helicities, at[1], legs);
    if (!row || !within(at[0], legs) || abs(value) > 1)
      return false;
    row[at[0] - 1] = (int8_t)value;
    return true;
  }
  case IDEN:
    sub->denominator = value;
    return true;
  case FLAVOR:
    return leg_put(&sub->flavours, at[1], at[0], value);
  case CONFSUB:
    return channel_add(sub, at[1], value);
  case MAPCONFIG: /* entry 0 is their number */
    return at[0] == 0 || channel_add(sub, at[0], value);
  case IFOREST:
  case SPROP:
    return branch_put(sub, name, at[1], at[2], value);
  case TPRID:
    return branch_put(sub, name, at[0], at[1], value);
  case ICOLAMP:
    return allowed_put(in, at[0], at[1], value);
  }
  return false;
}

static fpe_me_code arrays_read(reading *in, array first, array last, fpe_me_error *error) {
  while (fortran_next(&in->fortran)) {
    fortran_data data;
    int name = fortran_data_start(&data, &in->fortran, array_names);
    if (name < (int)first || name > (int)last)
      continue;
    while (fortran_data_next(&data))
      data.malformed = !element_put(in, (array)name, data.subscripts, data.value);
    if (data.malformed)
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s has %s data that cannot be used: %.60s",
                         in->fortran.lines.name, array_names[name], in->fortran.statement);
    if (name == IDEN && !in->sub->has_flavours) /* The rest of the file is long, and is code. */
      break;
  }
  return FPE_ME_OK;
}

static fpe_me_code text_read(reading *in, fpe_me_error *error) {
  return process_text_read(&in->fortran.lines, in->sub->text, error);
}

static fpe_me_code form_read(reading *in, fpe_me_error *error) {
  int arguments = 0;
  while (!arguments && fortran_next(&in->fortran))
    for (const char *c = text_after(in->fortran.statement, "SUBROUTINEFBRIDGESEQUENCE("); c && *c;
         c++)
      arguments += *c == ',' || *c == ')';
  in->sub->has_igraph = strstr(in->fortran.statement, ",IGRAPH,");
  in->sub->has_flavours = strstr(in->fortran.statement, ",GS,IFLAV_VEC,");
  if (arguments == 10 + in->sub->has_igraph + in->sub->has_flavours)
    return FPE_ME_OK;
  return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "fbridge.inc declares no known FBRIDGESEQUENCE");
}

/* Each file is read after those that give the sizes of its arrays. */
struct source {
  const char *name; /* NULL after the last */
  fpe_me_code (*read_first)(reading *, fpe_me_error *);
  array first, last;
};

static fpe_me_code source_read(reading *in, const struct source *source, FILE *file,
                               fpe_me_error *error) {
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", source->name, strerror(errno));
  fortran_start(&in->fortran, file, source->name);
  fpe_me_code code = source->read_first ? source->read_first(in, error) : FPE_ME_OK;
  if (!code)
    code = arrays_read(in, source->first, source->last, error);
  if (!code)
    code = line_reader_finish(&in->fortran.lines, error);
  fclose(file);
  return code;
}

static const char *missing_find(const reading *in, array last) {
  const subprocess *sub = in->sub;
  size_t channels = sub->diagram_of_channel.count;
  if (sub->legs < 3 || !sub->flows.count)
    return "leshouche.inc lacks IDUP or ICOLUP";
  if (!*sub->text || !sub->helicities.count || !sub->denominator)
    return "the matrix file lacks the process, NHEL or IDEN";
  if (!channels)
    return "config_subproc_map.inc lacks CONFSUB";
  if (last >= TPRID && sub->legs > 3 && sub->propagators.count != channels)
    return "configs.inc lacks a configuration";
  if (last == ICOLAMP &&
      (sub->allowed_flows.count != channels || in->allowed_count != channels * sub->flows.count))
    return "coloramps.inc lacks a part of ICOLAMP";
  return NULL;
}

static fpe_me_code sources_read(subprocess *sub, int routine, const struct source *source,
                                subprocess_opener *open, const void *directory,
                                fpe_me_error *error) {
  reading *in = calloc(1, sizeof *in);
  if (!in)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  in->sub = sub;
  in->has_one_routine = !routine;
  in->routine = routine ? routine : 1;
  fpe_me_code code = FPE_ME_OK;
  for (; source->name && !code; source++)
    code = source_read(in, source, open(directory, source->name), error);
  const char *missing = code ? NULL : missing_find(in, source[-1].last);
  free(in);
  return missing ? fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s", missing) : code;
}

fpe_me_code subprocess_read(subprocess *sub, subprocess_opener *open, const void *directory,
                            fpe_me_error *error) {
  static const struct source sources[] = {{"fbridge.inc", form_read, ICOLAMP, IDUP},
                                          {"leshouche.inc", NULL, IDUP, ICOLUP},
                                          {"matrix1.f", text_read, NHEL, FLAVOR},
                                          {"config_subproc_map.inc", NULL, CONFSUB, CONFSUB},
                                          {"configs.inc", NULL, IFOREST, TPRID},
                                          {"coloramps.inc", NULL, ICOLAMP, ICOLAMP},
                                          {0}};
  return sources_read(sub, 0, sources, open, directory, error);
}

fpe_me_code subprocess_read_routine(subprocess *sub, const char *directory, routine_source source,
                                    fpe_me_error *error) {
  struct source sources[] = {{"leshouche.inc", NULL, IDUP, ICOLUP},
                             {source.file, text_read, NHEL, FLAVOR},
                             {"config_subproc_map.inc", NULL, CONFSUB, CONFSUB},
                             {"configs.inc", NULL, IFOREST, TPRID},
                             {0}};
  if (!source.number)
    sources[2] = (struct source){"configs.inc", NULL, MAPCONFIG, TPRID};
  if (!source.number || !source.needs_propagators)
    sources[3].name = NULL;
  return sources_read(sub, source.number, sources, subprocess_file_open, directory, error);
}

void subprocess_free(subprocess *sub) {
  row_table *tables[] = {&sub->helicities,
                         &sub->flows,
                         &sub->particle_rows,
                         &sub->flavours,
                         &sub->propagators,
                         &sub->allowed_flows,
                         &sub->diagram_of_channel,
                         &sub->channel_of_diagram,
                         &sub->channel_of_configuration};
  for (size_t i = 0; i < sizeof tables / sizeof(row_table *); i++)
    free(tables[i]->rows);
  *sub = (subprocess){0};
}
