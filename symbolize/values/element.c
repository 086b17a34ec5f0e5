#include "symbolize/values/element.h"

#include "common/path.h"
#include "symbolize/values/eigen.h"
#include "symbolize/values/visible.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VISITS = 20000, MAX_NESTING = 24, MAX_POINTERS = 6 };

typedef struct search {
  evaluation at;
  const access_path *path;
  const source_words *line;
  arena *memory;
  bool is_fortran;
  int visits_left;
  element_name best;
  int best_score;
} search;

/* A variable, or a part of one. The names of all parts share one buffer. */
typedef struct part {
  Dwarf_Die type;
  const location *where;
  uint64_t offset;
  struct text name;
  const char *joint; /* before the name of a member */
  element_name traits;
  bool is_base;    /* the address was reached from the start of this array */
  bool is_wrapper; /* inside a type of the standard library that acts like what it holds */
  int nesting, pointers;
} part;

static void visit(search *find, part value);

static mention mention_of(const search *find, const char *name) {
  return find->line ? find->line->mentions(find->line->context, name) : MENTION_NONE;
}

/* One cell may have several true names. The user's is the one that the line spells. */
static void offer(search *find, part value, const char *before) {
  const int score =
      1 + 4 * (int)value.traits.mentioned + 2 * value.is_base + !value.traits.is_counted;
  const bool is_element = value.traits.has_subscripts && !value.traits.is_counted;
  if (score <= find->best_score || value.name.overflowed || (!find->line && !is_element))
    return;
  find->best_score = score;
  find->best = value.traits;
  find->best.text =
      arena_printf(find->memory, "%s%.*s", before, (int)value.name.length, value.name.start);
}

static bool fits(const access_path *path, Dwarf_Die *type, size_t size) {
  const uint64_t encoding = die_number(type, DW_AT_encoding);
  const bool is_padded = path->size == 10 && size == 16; /* the x87's format */
  return dwarf_tag(type) == DW_TAG_base_type && (size == path->size || is_padded) &&
         path->is_float == (encoding == DW_ATE_float || encoding == DW_ATE_complex_float);
}

static void visit_number(search *find, part value) {
  const bool is_complex = die_number(&value.type, DW_AT_encoding) == DW_ATE_complex_float;
  const size_t size = die_number(&value.type, DW_AT_byte_size) / (is_complex ? 2 : 1);
  const uint64_t inside = find->path->accesses->address - (value.where->address + value.offset);
  if (value.where->in_memory && fits(find->path, &value.type, size) &&
      (inside == 0 || (is_complex && inside == size)))
    offer(find, value, !is_complex ? "" : inside ? "the imaginary part of " : "the real part of ");
}

static bool is_base_of(const memory_access *access, uint64_t address) {
  for (int i = 0; i < access->base_count; i++)
    if (access->bases[i] == address)
      return true;
  return false;
}

/* Finds the element that holds the byte `distance` after the first element's start. Strides may be
 * negative, and in any order. */
static bool find_steps(const shape *array, uint64_t distance, uint64_t size, int64_t *steps) {
  const dimension *all = array->dimensions;
  bool is_done[MAX_RANK] = {false};
  for (int i = 0; i < array->rank; i++) {
    if (all[i].extent <= 0 || all[i].stride == 0 || all[i].stride == INT64_MIN)
      return false;
    if (all[i].stride < 0)
      distance -= (uint64_t)all[i].stride * (uint64_t)(all[i].extent - 1);
  }
  for (int round = 0; round < array->rank && (int64_t)distance >= 0; round++) {
    int widest = -1;
    for (int i = array->rank - 1; i >= 0; i--)
      if (!is_done[i] && (widest < 0 || llabs(all[i].stride) > llabs(all[widest].stride)))
        widest = i;
    const dimension *each = &all[widest];
    const bool is_endless = array->is_open && widest == array->rank - 1;
    const int64_t count =
        each->extent == 1 && !is_endless ? 0 : (int64_t)distance / llabs(each->stride);
    if (count >= each->extent && !is_endless)
      return false;
    distance -= (uint64_t)(count * llabs(each->stride));
    steps[widest] = each->stride < 0 ? each->extent - 1 - count : count;
    is_done[widest] = true;
  }
  return distance < size;
}

static void visit_element(search *find, part first, const shape *array, const int64_t *steps) {
  for (int i = 0; i < array->rank; i++)
    first.offset += (uint64_t)steps[i] * (uint64_t)array->dimensions[i].stride;
  shape_add_subscripts(array, steps, &first.name);
  first.joint = find->is_fortran ? "%" : ".";
  first.traits.has_subscripts = true;
  first.is_wrapper = false;
  visit(find, first);
}

/* Whether a value of this type can lead to memory outside itself. */
static bool leads_elsewhere(Dwarf_Die type, int nesting) {
  if (nesting > MAX_POINTERS || dwarf_peel_type(&type, &type) != 0)
    return false;
  if (dwarf_tag(&type) == DW_TAG_pointer_type || dwarf_hasattr(&type, DW_AT_data_location))
    return true;
  if (dwarf_tag(&type) == DW_TAG_array_type)
    return die_reference(&type, DW_AT_type, &type) && leads_elsewhere(type, nesting + 1);
  DIE_EACH_CHILD(member, &type) {
    Dwarf_Die inner;
    uint64_t offset = 0;
    if (member_select(&member, &inner, &offset) && leads_elsewhere(inner, nesting + 1))
      return true;
  }
  return false;
}

/* For an array of arrays, when the code no longer has the address of the outer element. */
static void visit_every_element(search *find, part first, const shape *array) {
  int64_t steps[MAX_RANK] = {0};
  const int score = find->best_score;
  for (int carry = 0; carry < array->rank && find->visits_left > 0 && find->best_score == score;) {
    visit_element(find, first, array, steps);
    for (carry = 0; carry < array->rank && ++steps[carry] >= array->dimensions[carry].extent;)
      steps[carry++] = 0;
  }
}

static void visit_elements(search *find, part first, const shape *array, uint64_t size) {
  const uint64_t start = first.where->address + first.offset;
  const int score = find->best_score;
  bool is_empty = false;
  for (int i = 0; i < array->rank; i++)
    is_empty |= array->dimensions[i].extent <= 0;
  for (int i = 0; i < find->path->count && !is_empty; i++) {
    const memory_access *access = &find->path->accesses[i];
    int64_t steps[MAX_RANK];
    part element = first;
    element.is_base = is_base_of(access, start);
    if ((element.is_base || !array->is_open) &&
        find_steps(array, access->address - start, size, steps))
      visit_element(find, element, array, steps);
  }
  if (find->best_score == score && first.traits.mentioned && !is_empty && !array->is_open &&
      leads_elsewhere(first.type, 0))
    visit_every_element(find, first, array);
}

/* gfortran leaves all the bounds of a(n,*) out of the debug information. */
static void count_elements(search *find, part first, uint64_t size) {
  const memory_access *access = find->path->accesses;
  const uint64_t start = first.where->address + first.offset, distance = access->address - start;
  if (!is_base_of(access, start) || (int64_t)distance < 0 || distance % size != 0 ||
      dwarf_peel_type(&first.type, &first.type) != 0 || !fits(find->path, &first.type, size))
    return;
  first.is_base = first.traits.is_counted = true;
  offer(find, first,
        arena_printf(find->memory, "element %lu of ", distance / size + find->is_fortran));
}

static void visit_array(search *find, part value) {
  part first = value;
  evaluation at = find->at;
  at.object = value.where->address + value.offset;
  location data = {.in_memory = true};
  const uint64_t size =
      die_reference(&value.type, DW_AT_type, &first.type) ? type_size(at, first.type) : 0;
  if (!value.where->in_memory || !size)
    return;
  const bool has_descriptor = dwarf_hasattr(&value.type, DW_AT_data_location);
  if (has_descriptor) {
    if (!location_number(at, &value.type, DW_AT_data_location, (int64_t *)&data.address) ||
        !data.address)
      return;
    /* A pointer that was never set may still describe what an earlier call pointed to. */
    if (dwarf_hasattr(&value.type, DW_AT_associated) && !value.traits.mentioned &&
        !is_base_of(find->path->accesses, data.address))
      return;
    first.where = &data;
    first.offset = 0;
  }
  const shape array = shape_read(at, &value.type, find->is_fortran, size);
  if (!array.is_unsure)
    visit_elements(find, first, &array, size);
  else if (!has_descriptor)
    count_elements(find, first, size);
}

/* Makes `value` what its pointer points to, in `target`. Gives the size of that, or 0. */
static uint64_t follow(search *find, part *value, location *target) {
  *target = (location){.in_memory = true};
  if (++value->pointers > MAX_POINTERS ||
      !location_read(find->at.call->process, value->where, value->offset, &target->address,
                     sizeof target->address) ||
      !target->address || !die_reference(&value->type, DW_AT_type, &value->type))
    return 0;
  value->where = target;
  value->offset = 0;
  value->is_wrapper = false;
  return type_size(find->at, value->type);
}

static void visit_reference(search *find, part value) {
  location target;
  follow(find, &value, &target);
  if (value.where == &target)
    visit(find, value);
}

static void visit_vector(search *find, part value) {
  location data;
  uint64_t end;
  const bool has_end = location_read(find->at.call->process, value.where, value.offset + sizeof end,
                                     &end, sizeof end);
  const uint64_t size = follow(find, &value, &data);
  if (!size)
    return;
  shape array = {{{.extent = has_end ? (int64_t)(end - data.address) / (int64_t)size : 0,
                   .stride = (int64_t)size}},
                 .rank = 1,
                 .has_brackets = true};
  visit_elements(find, value, &array, size);
  /* The index may be past the end, or the optimiser may never have stored the end. */
  array.dimensions->extent = 1;
  array.is_open = true;
  visit_elements(find, value, &array, size);
}

static bool is_structure(Dwarf_Die type) {
  const int tag = dwarf_peel_type(&type, &type) == 0 ? dwarf_tag(&type) : 0;
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Nothing says how much a pointer points to, so any address is some distance from it. It counts as
 * an array only for an address that the code computed from it. */
static void visit_pointer(search *find, part value) {
  location target;
  const uint64_t size = follow(find, &value, &target);
  if (!size)
    return;
  const shape row = {{{.stride = (int64_t)size}}, .rank = 1, .has_brackets = true};
  const bool has_members = is_structure(value.type);
  bool wants_first = value.traits.mentioned && has_members;
  for (int i = 0; i < find->path->count; i++) {
    const memory_access *access = &find->path->accesses[i];
    const int64_t distance = (int64_t)(access->address - target.address);
    const int64_t step = distance / (int64_t)size - (distance % (int64_t)size < 0);
    part element = value;
    element.is_base = is_base_of(access, target.address);
    if (step == 0 && has_members)
      wants_first |= element.is_base;
    else if (element.is_base || (step == 0 && value.traits.mentioned))
      visit_element(find, element, &row, &step);
  }
  if (!wants_first)
    return;
  const bool is_this = value.name.length == 4 && !memcmp(value.name.start, "this", 4);
  value.name.length = is_this ? 0 : value.name.length;
  value.joint = is_this ? "" : "->";
  visit(find, value);
  if (is_this)
    memcpy(value.name.start, "this", 4);
}

/* The source does not spell a base class, the parent of a Fortran type, or a class's `_data`. */
static bool is_unspoken(const search *find, const char *name, Dwarf_Die *type) {
  const char *type_name = dwarf_diename(type);
  return !name ||
         (find->is_fortran && (!strcmp(name, "_data") || (type_name && !strcmp(name, type_name))));
}

static void visit_members(search *find, part value) {
  static const char *const wrappers[] = {
      "vector<*",     "array<*",      "valarray<*",          "span<*", "complex<*",
      "unique_ptr<*", "shared_ptr<*", "__normal_iterator<*", NULL};
  eigen_matrix matrix;
  if (eigen_read(find->at, &value.type, value.where, value.offset, &matrix)) {
    value.type = matrix.element;
    value.where = &(const location){.in_memory = true, .address = matrix.data};
    value.offset = 0;
    visit_elements(find, value, &matrix.layout, matrix.element_size);
    return;
  }
  value.is_wrapper |= text_matches_any(dwarf_diename(&value.type), wrappers);
  DIE_EACH_CHILD(member, &value.type) {
    part inner = value;
    if (!member_select(&member, &inner.type, &inner.offset))
      continue;
    const char *name = dwarf_diename(&member);
    if (member_is_internal(name) && value.is_wrapper) {
      if (member_starts_vector(name, &inner.type)) {
        visit_vector(find, inner);
        return;
      }
    } else if (!is_unspoken(find, name, &inner.type)) {
      if (member_is_internal(name) || (find->is_fortran && *name == '_'))
        continue;
      const mention own = mention_of(find, name);
      inner.traits.mentioned = own < value.traits.mentioned ? own : value.traits.mentioned;
      text_add(&inner.name, value.joint, name);
      inner.joint = find->is_fortran ? "%" : ".";
      inner.is_wrapper = false;
    }
    visit(find, inner);
  }
}

static void visit(search *find, part value) {
  if (find->visits_left-- <= 0 || ++value.nesting > MAX_NESTING ||
      4 * ((int)value.traits.mentioned + 1) <= find->best_score ||
      dwarf_peel_type(&value.type, &value.type) != 0)
    return;
  const int tag = dwarf_tag(&value.type);
  if (tag == DW_TAG_base_type)
    visit_number(find, value);
  else if (tag == DW_TAG_array_type)
    visit_array(find, value);
  else if (tag == DW_TAG_pointer_type && !find->is_fortran)
    visit_pointer(find, value);
  else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type)
    visit_reference(find, value);
  else if (is_structure(value.type))
    visit_members(find, value);
}

static void visit_variable(search *find, visible_variable *declared, element_name traits) {
  char buffer[MAX_NAME_LENGTH];
  location where;
  find->is_fortran = die_is_fortran(&declared->die);
  part value = {.where = &where,
                .name = TEXT_ON(buffer),
                .joint = find->is_fortran ? "%" : ".",
                .traits = traits};
  text_add(&value.name, declared->name);
  if (die_reference(&declared->die, DW_AT_type, &value.type) &&
      visible_locate(find->at, declared, &where))
    visit(find, value);
}

/* What is declared further down the block holds the leftovers of earlier calls. */
static bool is_yet_to_come(const frame *place, visible_variable *local) {
  return place->line && dwarf_tag(&local->die) == DW_TAG_variable && !die_is_fortran(&local->die) &&
         (int64_t)die_number(&local->die, DW_AT_decl_line) > place->line;
}

static void visit_variables(search *find, const frame *place, mention wanted) {
  visible_list locals = visible_locals(place->scope, find->memory);
  for (size_t i = locals.count; i-- > 0;) {
    visible_variable *each = &locals.items[i];
    const mention own = mention_of(find, each->name);
    if (!strcmp(each->name, "this") ? wanted == (find->line ? MENTION_ON_LINE : MENTION_NONE)
                                    : own == wanted && !is_yet_to_come(place, each))
      visit_variable(find, each, (element_name){.mentioned = wanted});
  }
  visible_list statics = visible_statics(place->scope, find->memory);
  /* Finding one that is only declared means a search of the symbols. */
  LIST_EACH(each, statics)
    if (mention_of(find, each->name) == wanted &&
        (wanted || !dwarf_hasattr(&each->die, DW_AT_declaration)))
      visit_variable(find, each, (element_name){.mentioned = wanted, .is_static = true});
  visible_list remote = wanted ? visible_in_any_module(place->scope) : (visible_list){0};
  LIST_EACH(each, remote)
    if (find->best_score <= 4 * (int)wanted && mention_of(find, each->name) == wanted)
      visit_variable(find, each, (element_name){.mentioned = wanted, .is_static = true});
}

element_name element_find(const frame *place, const access_path *path, const source_words *line,
                          arena *memory) {
  if (!place->scope)
    return (element_name){0};
  search find = {
      .at = visible_evaluation(place->scope), .path = path, .line = line, .memory = memory};
  for (int wanted = line ? MENTION_ON_LINE : MENTION_NONE;
       wanted >= MENTION_NONE && find.best_score <= 4 * wanted + 4; wanted--) {
    find.visits_left = MAX_VISITS;
    visit_variables(&find, place, (mention)wanted);
  }
  visible_variable other;
  for (int i = 0; i < path->count && line && !find.best.text; i++)
    if (visible_static_at(place->scope, path->accesses[i].address, &other)) {
      find.visits_left = MAX_VISITS;
      visit_variable(&find, &other,
                     (element_name){.mentioned = mention_of(&find, other.name), .is_static = true});
    }
  return find.best;
}

const char *element_in_register(const frame *place, unsigned number, size_t size,
                                const source_words *line, arena *memory) {
  const char *found = NULL;
  visible_list locals = place->scope ? visible_locals(place->scope, memory) : (visible_list){0};
  LIST_EACH(each, locals) {
    const evaluation at = visible_evaluation(place->scope);
    Dwarf_Die type;
    if (!location_is_register(at, &each->die, number) ||
        !die_reference(&each->die, DW_AT_type, &type) || dwarf_peel_type(&type, &type) != 0 ||
        dwarf_tag(&type) != DW_TAG_base_type || type_size(at, type) != size ||
        line->mentions(line->context, each->name) != MENTION_ON_LINE)
      continue;
    if (found)
      return NULL;
    found = arena_strdup(memory, each->name);
  }
  return found;
}
