#include "symbolize/values/variables.h"

#include "common/number.h"
#include "symbolize/names.h"
#include "symbolize/values/eigen.h"
#include "symbolize/values/specials.h"
#include "symbolize/values/visible.h"

#include <dwarf.h>
#include <float.h>
#include <inttypes.h>
#include <string.h>

#define NOT_ALLOCATED "<not allocated>"

enum {
  MAX_VARIABLES = 200,
  MAX_ELEMENTS = 8, /* of an array; a vector is shown whole */
  MAX_ITEMS = 100,  /* in one variable, however nested */
  MAX_NESTING = 10,
};

typedef struct printer {
  evaluation at;
  arena *memory;
  bool is_fortran;
  int items_left;
  bool any_known, any_complex;
  const char *warning;
  struct fpe_special special;
  const char *special_name;
} printer;

/* A value, or a part of one. */
typedef struct item {
  const char *name;
  Dwarf_Die type;
  const location *where;
  uint64_t offset;
  int nesting;
  bool is_part; /* of an array or a structure */
} item;

static const char *format_item(printer *out, item value);

static bool fetch(printer *out, item value, void *buffer, size_t size) {
  bool known = location_read(out->at.call->process, value.where, value.offset, buffer, size);
  out->any_known |= known || value.where->in_memory;
  return known;
}

static const char *missing(item value) {
  return value.where->in_memory ? "<unreadable>" : OPTIMISED_OUT;
}

static const char *inspected(printer *out, item value, const char *text, scalar number) {
  const machine *process = out->at.call->process;
  if (!out->warning && (number.size == 4 || number.size == 8)) {
    number.label = arena_printf(out->memory, "%s = %s", value.name, text);
    out->warning = process->inspect(process->context, &number);
  }
  return text;
}

static const char *format_float(printer *out, item value, size_t size) {
  union {
    uint64_t bits;
    __float128 quadruple;
  } raw = {.quadruple = 0};
  if (size != sizeof(float) && size != sizeof(double) && size != sizeof raw)
    return "...";
  if (!fetch(out, value, &raw, size))
    return missing(value);
  const enum fpe_float_type type = float_type(&value.type, size);
  const struct fpe_special special = fpe_special_read(type, &raw);
  if (out->at.call->process->search_budget &&
      special_interest(special) > special_interest(out->special)) {
    out->special = special;
    out->special_name = arena_strdup(out->memory, value.name);
  }
  if (type == FPE_TYPE_QUAD)
    return arena_printf(out->memory, "%.*Lg", LDBL_DIG, (long double)raw.quadruple);
  struct fpe_number number =
      fpe_number_load(size == sizeof raw ? FPE_EXTENDED : fpe_format_of_size(size), &raw);
  char *text = ARENA_NEW(out->memory, char, FPE_NUMBER_TEXT_SIZE);
  /* All digits of a lone value, so that 1.0000000000000002 does not read as 1. */
  fpe_number_print(&number, !value.is_part, text);
  return inspected(out, value, text, (scalar){.bits = raw.bits, .size = size, .is_float = true});
}

static const char *format_integer(printer *out, item value, size_t size, uint64_t encoding) {
  uint64_t bits = 0;
  if (size == 0 || size > sizeof bits || (out->is_fortran && encoding == DW_ATE_unsigned_char))
    return "...";
  if (!fetch(out, value, &bits, size))
    return missing(value);
  if (encoding == DW_ATE_boolean && bits <= 1)
    return out->is_fortran ? (bits ? ".true." : ".false.") : (bits ? "true" : "false");
  DIE_EACH_CHILD(enumerator, &value.type)
    if (die_number(&enumerator, DW_AT_const_value) == bits && dwarf_diename(&enumerator))
      return arena_strdup(out->memory, dwarf_diename(&enumerator));
  size_t unused = 8 * (sizeof bits - size);
  const char *text =
      encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char
          ? arena_printf(out->memory, "%" PRIu64, bits)
          : arena_printf(out->memory, "%" PRId64, (int64_t)(bits << unused) >> unused);
  return inspected(out, value, text, (scalar){.bits = bits, .size = size});
}

static const char *format_base(printer *out, item value) {
  size_t size = die_number(&value.type, DW_AT_byte_size);
  uint64_t encoding = die_number(&value.type, DW_AT_encoding);
  if (encoding == DW_ATE_float)
    return format_float(out, value, size);
  if (encoding != DW_ATE_complex_float)
    return format_integer(out, value, size, encoding);
  out->any_complex = true;
  const char *real = format_float(out, value, size / 2);
  value.offset += size / 2;
  return arena_printf(out->memory, "(%s, %s)", real, format_float(out, value, size / 2));
}

/* What a variable such as `this` points to. It may be stale, so only a NaN with an origin counts.
 */
static void search_target(printer *out, item pointer, uint64_t address) {
  const location target = {.in_memory = true, .address = address};
  item value = {.where = &target, .nesting = pointer.nesting};
  if (!out->at.call->process->search_budget || pointer.nesting > 1 || !address ||
      !die_reference(&pointer.type, DW_AT_type, &value.type))
    return;
  printer aside = *out;
  value.name = arena_printf(out->memory, "(*%s)", pointer.name);
  format_item(&aside, value);
  if (special_interest(aside.special) == SPECIAL_TAGGED_NAN) {
    out->special = aside.special;
    out->special_name = aside.special_name;
  }
}

/* Text is never read, here or from arrays: it may be the environment, or a password. */
static const char *format_pointer(printer *out, item value) {
  uint64_t address;
  if (!fetch(out, value, &address, sizeof address))
    return missing(value);
  search_target(out, value, address);
  return arena_printf(out->memory, "0x%" PRIx64, address);
}

static const char *format_reference(printer *out, item value) {
  location target = {.in_memory = true};
  if (!location_read(out->at.call->process, value.where, value.offset, &target.address,
                     sizeof target.address))
    return missing(value);
  if (!target.address || !die_reference(&value.type, DW_AT_type, &value.type))
    return format_pointer(out, value);
  value.where = &target;
  value.offset = 0;
  return format_item(out, value);
}

static const char *join(printer *out, const char *list, const char *next) {
  return list ? arena_printf(out->memory, "%s, %s", list, next) : next;
}

/* Moves `element` to the one at `position` in the order of storage. False past the end. */
static bool select_element(printer *out, const shape *array, int64_t position, item *element) {
  int64_t steps[MAX_RANK];
  if (!shape_locate(array, position, steps, &element->offset))
    return false;
  char buffer[MAX_NAME_LENGTH];
  struct text subscripts = TEXT_ON(buffer);
  shape_add_subscripts(array, steps, &subscripts);
  element->name = arena_printf(out->memory, "%s%s", element->name, buffer);
  return true;
}

/* Among the elements that are not shown. Formatting one notes its NaN or infinity. */
static void search_elements(printer *out, item first, const shape *array, int64_t position) {
  const special_search search = {out->at.call->process, first.type, array, first.where,
                                 first.offset};
  printer aside = *out;
  for (; (position = specials_find(search, position, aside.special)) >= 0; position++) {
    item element = first;
    aside.items_left = MAX_ITEMS;
    select_element(&aside, array, position, &element);
    format_item(&aside, element);
  }
  out->special = aside.special;
  out->special_name = aside.special_name;
}

static bool is_character(Dwarf_Die type) {
  const char *name = dwarf_peel_type(&type, &type) == 0 ? dwarf_diename(&type) : NULL;
  return name && !strcmp(name, "char");
}

static const char *format_elements(printer *out, item first, const shape *array, int limit) {
  const char *list = NULL;
  first.is_part = true;
  for (int position = 0;; position++) {
    item element = first;
    bool exists = select_element(out, array, position, &element);
    if (exists && position < limit && out->items_left > 0) {
      list = join(out, list, format_item(out, element));
      continue;
    }
    if (exists)
      search_elements(out, first, array, position);
    list = exists || array->is_open ? join(out, list, "...") : list;
    return arena_printf(out->memory, "{%s}", list ? list : "");
  }
}

static const char *format_array(printer *out, item value) {
  item first = value;
  Dwarf_Word element_size;
  if (!die_reference(&value.type, DW_AT_type, &first.type) || is_character(first.type) ||
      dwarf_aggregate_size(&first.type, &element_size) != 0)
    return "{...}";
  evaluation at = out->at;
  at.object = value.where->in_memory ? value.where->address + value.offset : 0;
  location data = {.in_memory = true};
  if (dwarf_hasattr(&value.type, DW_AT_data_location)) {
    if (!location_number(at, &value.type, DW_AT_data_location, (int64_t *)&data.address))
      return OPTIMISED_OUT;
    out->any_known = true;
    if (!data.address)
      return NOT_ALLOCATED;
    first.where = &data;
    first.offset = 0;
  }
  shape array = shape_read(at, &value.type, out->is_fortran, element_size);
  int limit = dwarf_hasattr(&value.type, DW_AT_GNU_vector) ? MAX_ITEMS : MAX_ELEMENTS;
  return format_elements(out, first, &array, limit);
}

/* `bounds` is the first of a std::vector's two pointers: to its start, and past its end. */
static const char *format_std_vector(printer *out, item bounds) {
  uint64_t ends[2];
  Dwarf_Word size;
  if (!die_reference(&bounds.type, DW_AT_type, &bounds.type) || is_character(bounds.type) ||
      dwarf_aggregate_size(&bounds.type, &size) != 0 || size == 0)
    return "...";
  if (!fetch(out, bounds, ends, sizeof ends))
    return missing(bounds);
  location data = {.in_memory = true, .address = ends[0]};
  shape array = {{{.extent = (int64_t)((ends[1] - ends[0]) / size), .stride = (int64_t)size}},
                 .rank = 1,
                 .has_brackets = true};
  return format_elements(out, (item){.name = bounds.name, .type = bounds.type, .where = &data},
                         &array, MAX_ELEMENTS);
}

/* Row by row, however it is stored. */
static const char *format_eigen(printer *out, item value, const eigen_matrix *matrix) {
  const location data = {.in_memory = true, .address = matrix->data};
  const dimension *rows = matrix->layout.dimensions;
  item first = {value.name, matrix->element, &data, .nesting = value.nesting};
  if (matrix->layout.rank == 1)
    return format_elements(out, first, &matrix->layout, MAX_ELEMENTS);
  const char *list = NULL;
  for (int64_t i = 0; i < rows->extent && i <= MAX_ELEMENTS; i++) {
    const shape row = {{{i, 1, 0}, rows[1]}, .rank = 2};
    list =
        join(out, list, i < MAX_ELEMENTS ? format_elements(out, first, &row, MAX_ELEMENTS) : "...");
    first.offset += (uint64_t)rows->stride;
  }
  return arena_printf(out->memory, "{%s}", list ? list : "");
}

static const char *format_structure(printer *out, item value) {
  eigen_matrix matrix;
  if (eigen_read(out->at, &value.type, value.where, value.offset, &matrix))
    return format_eigen(out, value, &matrix);
  const char *list = NULL, *text = NULL, *name = NULL;
  int count = 0;
  bool is_librarys = false;
  DIE_EACH_CHILD(member, &value.type) {
    item part = value;
    if (!member_select(&member, &part.type, &part.offset))
      continue;
    if (count == MAX_ELEMENTS || out->items_left <= 0)
      return arena_printf(out->memory, "{%s}", join(out, list, "..."));
    name = dwarf_diename(&member);
    if (member_starts_vector(name, &part.type))
      return format_std_vector(out, part);
    if (out->is_fortran && name && !strcmp(name, "_data")) /* of a polymorphic variable */
      return format_item(out, part);
    is_librarys |= member_is_internal(name);
    if (name && !is_librarys) {
      part.name = arena_printf(out->memory, "%s%c%s", value.name, ".%"[out->is_fortran], name);
      part.is_part = true;
    }
    const char *own = format_item(out, part);
    if (!name && !strcmp(own, "{}")) /* an empty base class */
      continue;
    text = own;
    list = join(out, list, name ? arena_printf(out->memory, "%s=%s", name, text) : text);
    count++;
  }
  /* A wrapper, such as std::complex or std::array, reads best as what it wraps. The insides of the
   * standard library's other types would tell the user nothing. */
  if (count == 1 && (is_librarys || !name))
    return text;
  return is_librarys ? "..." : arena_printf(out->memory, "{%s}", list ? list : "");
}

static const char *format_item(printer *out, item value) {
  out->items_left--;
  if (++value.nesting > MAX_NESTING || dwarf_peel_type(&value.type, &value.type) != 0)
    return "...";
  switch (dwarf_tag(&value.type)) {
  case DW_TAG_base_type:
  case DW_TAG_enumeration_type:
    return format_base(out, value);
  case DW_TAG_pointer_type:
    return out->is_fortran ? format_reference(out, value) : format_pointer(out, value);
  case DW_TAG_reference_type:
  case DW_TAG_rvalue_reference_type:
    return format_reference(out, value);
  case DW_TAG_array_type:
    return format_array(out, value);
  case DW_TAG_structure_type:
  case DW_TAG_class_type:
  case DW_TAG_union_type:
    return format_structure(out, value);
  default:
    return "...";
  }
}

static void add_variable(evaluation at, visible_variable *declared, const char *name, arena *memory,
                         frame *place) {
  const bool is_argument = dwarf_tag(&declared->die) == DW_TAG_formal_parameter;
  location where;
  item value = {.name = name, .where = &where};
  if (place->variables.count == MAX_VARIABLES ||
      !die_reference(&declared->die, DW_AT_type, &value.type))
    return;
  printer out = {.at = at,
                 .memory = memory,
                 .is_fortran = die_is_fortran(&declared->die),
                 .items_left = MAX_ITEMS};
  const char *text = visible_locate(at, declared, &where) ? format_item(&out, value) : NULL;
  bool is_absent = text && is_argument && out.is_fortran && where.in_memory && !where.address;
  text = is_absent ? "<absent>" : text;
  if (out.any_known || is_argument)
    *LIST_ADD(memory, place->variables) =
        (variable){arena_strdup(memory, name),
                   text && (out.any_known || where.in_memory) ? text : OPTIMISED_OUT,
                   is_argument,
                   out.warning,
                   is_absent,
                   text && !strcmp(text, NOT_ALLOCATED),
                   out.any_complex,
                   out.special,
                   out.special_name};
}

void variables_collect(frame *place, arena *memory) {
  visible_list locals = visible_locals(place->scope, memory);
  LIST_EACH(each, locals)
    add_variable(visible_evaluation(place->scope), each, each->name, memory, place);
}

static size_t count_named(visible_list variables, const char *name) {
  size_t count = 0;
  LIST_EACH(each, variables)
    count += !strcmp(each->name, name);
  return count;
}

void variables_add_statics(frame *place, const source_words *line, arena *memory) {
  if (!place->scope)
    return;
  const visible_list locals = visible_locals(place->scope, memory);
  const visible_list lists[] = {visible_statics(place->scope, memory),
                                visible_in_any_module(place->scope)};
  for (int is_remote = 0; is_remote < 2; is_remote++)
    LIST_EACH(each, lists[is_remote]) {
      if (line->mentions(line->context, each->name) != MENTION_ON_LINE ||
          count_named(locals, each->name) || (is_remote && count_named(lists[0], each->name)))
        continue;
      /* DWARF may not say which is meant: a module's private names look like the others. */
      const bool needs_owner = each->owner && (is_remote || count_named(lists[0], each->name) > 1);
      add_variable(visible_evaluation(place->scope), each,
                   needs_owner ? arena_printf(memory, "%s::%s", each->owner, each->name)
                               : each->name,
                   memory, place);
    }
}

void variables_add_special_statics(frame *place, arena *memory) {
  if (!place->scope)
    return;
  const visible_list lists[] = {visible_statics(place->scope, memory),
                                visible_in_any_module(place->scope)};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    LIST_EACH(each, lists[i]) {
      bool is_listed = false;
      LIST_EACH(other, place->variables)
        is_listed |= !strcmp(other->name, each->name);
      frame scratch = {0};
      if (!is_listed)
        add_variable(visible_evaluation(place->scope), each, each->name, memory, &scratch);
      if (scratch.variables.count && scratch.variables.items->special_name)
        *LIST_ADD(memory, place->variables) = *scratch.variables.items;
    }
}
