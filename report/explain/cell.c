#include "report/explain/cell.h"

#include "symbolize/activation.h"
#include "symbolize/values/variables.h"
#include "traps/x86_64/trace/trace.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_CALLERS = 8, MAX_FRUITLESS_SEARCHES = 4 };

typedef struct naming {
  const finding *found;
  const frame *blamed;
  source_words line;
  const struct fpe_trace *trace;
  arena *memory;
  int fruitless_searches;
} naming;

/* A statement may take several lines, and the optimiser may load a value a line early. */
static mention find_mention(const void *context, const char *name) {
  const finding *found = context;
  if (finding_reads(found, name))
    return MENTION_ON_LINE;
  LIST_EACH(line, found->excerpt)
    if (finding_reads(&(finding){.source = *line}, name))
      return MENTION_NEARBY;
  return MENTION_NONE;
}

static char *without_comment(const char *line, const frame *place, arena *memory) {
  size_t length = 0;
  while (line[length] &&
         (frame_is_fortran(place) ? line[length] != '!' : strncmp(line + length, "//", 2) != 0))
    length++;
  return arena_strndup(memory, line, length);
}

static source_words words_of(const finding *found, arena *memory) {
  finding *code = ARENA_NEW(memory, finding, 1);
  code->source = without_comment(found->source ? found->source : "", finding_blame(found), memory);
  LIST_EACH(line, found->excerpt)
    *LIST_ADD(memory, code->excerpt) = without_comment(*line, finding_blame(found), memory);
  return (source_words){find_mention, code};
}

void cell_add_statics(finding *found, arena *memory) {
  if (!found->source)
    return;
  frame *blamed = &found->frames.items[finding_blame(found) - found->frames.items];
  char *line = without_comment(found->source, blamed, memory);
  /* In `o%h` and `p->h`, h is no variable. */
  for (char *at = line; *at; at++)
    if (frame_is_fortran(blamed) ? *at == '%'
                                 : *at == '.' || (*at == '>' && at > line && at[-1] == '-'))
      while (isalnum((unsigned char)at[1]) || at[1] == '_')
        *++at = '_';
  variables_add_statics(blamed, &(source_words){find_mention, &(finding){.source = line}}, memory);
}

/* Sets `*function` if the array is a caller's own. */
static const char *name_in_any_frame(const naming *names, const access_path *path,
                                     const char **function) {
  const frame *end = names->found->frames.items + names->found->frames.count;
  for (const frame *place = names->blamed; place < end && place <= names->blamed + MAX_CALLERS;
       place++) {
    const element_name name = element_find(place, path, NULL, names->memory);
    if (name.text) {
      *function = name.is_static || place == names->blamed ? NULL : place->function;
      return name.text;
    }
  }
  return NULL;
}

/* Of "o%h(3,1)" or "the real part of h(2)", "h". */
static const char *last_component(const char *element, arena *memory) {
  const char *start = element;
  for (const char *at = element; *at; at++)
    if (*at == '%' || (*at == ' ' && at[1] != '('))
      start = at + 1;
  return arena_strndup(memory, start, strcspn(start, "("));
}

/* The blamed line, after those of the excerpt that it continues. */
static const char *read_statement(const naming *names) {
  const finding *code = names->line.context;
  const char *statement = code->source;
  for (int64_t i = names->blamed->line - names->found->excerpt_line;
       i > 0 && i < (int64_t)code->excerpt.count; i--) {
    const char *line = code->excerpt.items[i], *before = code->excerpt.items[i - 1];
    const char *mark = strrchr(before, '&');
    const bool has_fixed_mark =
        strspn(line, " ") == 5 && line[5] && !isalpha((unsigned char)line[5]);
    if (!has_fixed_mark && (!mark || mark[1 + strspn(mark + 1, " \t\r\n")]))
      break;
    statement = arena_printf(names->memory, "%s %s", before, statement);
  }
  return statement;
}

/* gfortran computes `a = 1 / f(b)` as `a = f(b); a = 1 / a`. To the user, a is no operand. */
static bool is_only_assigned(const naming *names, const char *element) {
  if (!element || !frame_is_fortran(names->blamed))
    return false;
  const char *name = last_component(element, names->memory);
  char *statement = arena_strdup(names->memory, read_statement(names));
  if (finding_reads(&(finding){.source = statement}, name))
    return false;
  statement[strcspn(statement, "=")] = '\0';
  return finding_reads(&(finding){.source = statement}, name);
}

/* The first load that has a name gives it. If that is a plain variable, such as a copy or an
 * argument passed by reference, the element that it stands for is worth having too. */
static finding_element name_loads(naming *names, fpe_load_list loads) {
  finding_element named = {0};
  LIST_EACH(load, loads) {
    const element_name own = element_find(names->blamed, load, &names->line, names->memory);
    const char *function = NULL, *element = own.has_subscripts && !own.is_counted
                                                ? own.text
                                                : name_in_any_frame(names, load, &function);
    if (!named.name && own.text != element)
      named.name = own.text;
    if (!element)
      continue;
    if (named.name)
      named.from = function ? arena_printf(names->memory, "%s in %s", element, function) : element;
    else
      named = (finding_element){.name = element, .function = function};
    break;
  }
  if (is_only_assigned(names, named.name))
    named = (finding_element){0};
  names->fruitless_searches += loads.count && !named.name;
  return named;
}

static void add_element(finding_lane *lane, finding_element named, int operand, const char *value,
                        arena *memory) {
  LIST_EACH(each, lane->elements)
    if (named.name && !strcmp(each->name, named.name))
      return;
  if (!named.name)
    return;
  named.operand = operand;
  named.value = arena_strdup(memory, value);
  *LIST_ADD(memory, lane->elements) = named;
}

/* Whether the exception is due to this operand. */
static bool is_bad(const struct fpe_lane *lane, const struct fpe_number *operand) {
  bool has_nan = false;
  for (int i = 0; i < lane->operand_count; i++)
    has_nan |= isnan(lane->operands[i].value);
  if (lane->raised == FPE_RAISED_DIVIDE_BY_ZERO)
    return operand->value == 0 || operand->is_subnormal;
  if (lane->raised == FPE_RAISED_DENORMAL)
    return operand->is_subnormal;
  return !has_nan || isnan(operand->value);
}

static void name_operand(naming *names, const struct fpe_lanes *lanes, const struct fpe_lane *lane,
                         int operand, finding_lane *named_lane) {
  const struct fpe_number *value = &lane->operands[operand];
  struct fpe_spot spot;
  if (!is_bad(lane, value) || !fpe_lanes_locate(lanes, lane->index, operand, &spot))
    return;
  finding_element named = name_loads(names, fpe_trace_loads(names->trace, spot, value));
  const int number = fpe_spot_register(spot);
  if (!named.name && number >= 0 && lanes->operation.lane_count == 1 &&
      names->blamed->call == names->found->frames.items->call)
    named.name = element_in_register(names->blamed, number, spot.size, &names->line, names->memory);
  char text[FPE_NUMBER_TEXT_SIZE];
  fpe_number_print(value, false, text);
  add_element(named_lane, named, operand, text, names->memory);
}

void cell_name_operands(const struct fpe_machine *stopped, const struct fpe_lanes *lanes,
                        finding *found, arena *memory) {
  naming names = {found, finding_blame(found), words_of(found, memory), .memory = memory};
  const frame *innermost = found->frames.items;
  if (found->shows_call || !names.blamed->scope || !innermost->call ||
      (innermost->runtime && !innermost->file))
    return;
  names.trace = fpe_trace_open(innermost->call, stopped, memory);
  for (int i = 0; names.trace && i < lanes->count && i < (int)found->lanes.count &&
                  names.fruitless_searches < MAX_FRUITLESS_SEARCHES;
       i++)
    for (int operand = 0; operand < lanes->faulting[i].operand_count; operand++)
      name_operand(&names, lanes, &lanes->faulting[i], operand, &found->lanes.items[i]);
}

void cell_name_argument(size_t depth, int index, const struct fpe_number *value, finding *found,
                        arena *memory) {
  naming names = {found, finding_blame(found), words_of(found, memory), .memory = memory};
  const activation *call = found->frames.items->call;
  while (call && depth-- > 0)
    call = call->caller;
  if (!names.blamed->scope || !call || !call->process ||
      !(names.trace = fpe_trace_open(call, NULL, memory)))
    return;
  const struct fpe_spot spot = fpe_spot_of_argument(index, fpe_format_size(value->format));
  finding_lane *lane = found->lanes.items;
  add_element(lane, name_loads(&names, fpe_trace_loads(names.trace, spot, value)), index,
              lane->operands.items[index], memory);
}
