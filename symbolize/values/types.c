#include "symbolize/values/types.h"

#include "common/path.h"

#include <dwarf.h>

/* gfortran's descriptor of an array. Strides count elements. */
typedef struct descriptor {
  uint64_t data, offset, element_size, kind, span;
  struct {
    uint64_t stride, lower, upper;
  } dimensions[MAX_RANK];
} descriptor;

/* gfortran describes a stride as the product of two words of its descriptor. */
static bool read_descriptor(evaluation at, Dwarf_Die *range, int index, descriptor *found) {
  const location where = {.in_memory = true, .address = at.object};
  Dwarf_Attribute attribute;
  Dwarf_Op *steps;
  size_t count;
  return dwarf_attr(range, DW_AT_byte_stride, &attribute) &&
         dwarf_getlocation(&attribute, &steps, &count) == 0 && count > 1 &&
         steps->atom == DW_OP_push_object_address && steps[count - 1].atom == DW_OP_mul &&
         location_read(at.call->process, &where, 0, found,
                       offsetof(descriptor, dimensions) + (index + 1) * sizeof *found->dimensions);
}

/* The optimiser leaves out the words that no code reads, and what lies there instead may look like
 * bounds. The offset is a checksum of sorts. `element_size` is 0 if it need not be checked. */
static bool is_whole(const descriptor *words, int rank, uint64_t element_size) {
  uint64_t sum = words->offset;
  for (int i = 0; i < rank; i++)
    sum += words->dimensions[i].lower * words->dimensions[i].stride;
  return sum == 0 && (!element_size || words->element_size == element_size);
}

shape shape_read(evaluation at, Dwarf_Die *array, bool is_fortran, uint64_t element_size) {
  shape found = {.has_brackets = !is_fortran};
  descriptor words;
  bool has_extent[MAX_RANK] = {false}, has_descriptor = false;
  const bool is_pointer = dwarf_hasattr(array, DW_AT_associated);
  DIE_EACH_CHILD(range, array) {
    if (dwarf_tag(&range) != DW_TAG_subrange_type || found.rank == MAX_RANK)
      continue;
    dimension *next = &found.dimensions[found.rank];
    int64_t upper;
    next->lower = is_fortran;
    found.is_unsure |= dwarf_hasattr(&range, DW_AT_lower_bound) &&
                       !location_number(at, &range, DW_AT_lower_bound, &next->lower);
    has_descriptor = read_descriptor(at, &range, found.rank, &words);
    /* Only a pointer's code reads the span, which DWARF has as the size of an element. */
    if (has_descriptor && !is_pointer)
      next->stride = (int64_t)(words.dimensions[found.rank].stride * element_size);
    else if (dwarf_hasattr(&range, DW_AT_byte_stride))
      found.is_unsure |= !location_number(at, &range, DW_AT_byte_stride, &next->stride);
    has_extent[found.rank] = true;
    if (location_number(at, &range, DW_AT_upper_bound, &upper)) {
      next->extent = (int64_t)((uint64_t)upper - (uint64_t)next->lower + 1);
    } else if (!location_number(at, &range, DW_AT_count, &next->extent)) {
      has_extent[found.rank] = false;
      next->extent = 1;
    }
    found.rank++;
  }
  /* A polymorphic array may have larger elements than it declares. */
  Dwarf_Die element;
  const bool has_plain_size = is_pointer || (dwarf_hasattr(array, DW_AT_allocated) &&
                                             die_reference(array, DW_AT_type, &element) &&
                                             dwarf_tag(&element) == DW_TAG_base_type);
  found.is_unsure |=
      !found.rank ||
      (has_descriptor && !is_whole(&words, found.rank, has_plain_size ? 0 : element_size));
  const shape declared = found;
  uint64_t packed = element_size;
  for (int i = 0; i < found.rank; i++) {
    const int place = is_fortran ? i : found.rank - 1 - i;
    dimension *each = &found.dimensions[i];
    *each = declared.dimensions[place];
    each->stride = each->stride ? each->stride : (int64_t)packed;
    packed *= (uint64_t)each->extent;
    found.is_unsure |= found.is_open;
    found.is_open |= !has_extent[place];
  }
  return found;
}

void shape_add_subscripts(const shape *array, const int64_t *steps, struct text *name) {
  for (int i = 0; i < array->rank; i++) {
    const int place = array->has_brackets ? array->rank - 1 - i : i;
    text_add(name, array->has_brackets ? "[" : i ? "," : "(");
    text_add_decimal(name,
                     (int64_t)((uint64_t)steps[place] + (uint64_t)array->dimensions[place].lower));
    text_add(name, array->has_brackets ? "]" : i + 1 < array->rank ? "" : ")");
  }
}

uint64_t type_size(evaluation at, Dwarf_Die type) {
  Dwarf_Word size;
  Dwarf_Die element;
  if (dwarf_peel_type(&type, &type) != 0 || ++at.depth > MAX_RANK)
    return 0;
  if (dwarf_tag(&type) != DW_TAG_array_type || dwarf_hasattr(&type, DW_AT_byte_size))
    return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
  size = die_reference(&type, DW_AT_type, &element) ? type_size(at, element) : 0;
  const shape array = shape_read(at, &type, die_is_fortran(&type), size);
  for (int i = 0; i < array.rank; i++)
    size *= (uint64_t)array.dimensions[i].extent;
  return array.is_open ? 0 : size;
}

bool member_select(Dwarf_Die *member, Dwarf_Die *type, uint64_t *offset) {
  int tag = dwarf_tag(member);
  Dwarf_Attribute attribute;
  Dwarf_Op *ops;
  size_t count;
  if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
      dwarf_hasattr(member, DW_AT_declaration) || dwarf_hasattr(member, DW_AT_artificial) ||
      dwarf_hasattr(member, DW_AT_bit_size) || dwarf_hasattr(member, DW_AT_virtuality) ||
      !die_reference(member, DW_AT_type, type) || dwarf_peel_type(type, type) != 0)
    return false;
  if (dwarf_getlocation(dwarf_attr(member, DW_AT_data_member_location, &attribute), &ops, &count) ==
          0 &&
      count == 1)
    *offset += ops->number;
  return true;
}

bool member_is_internal(const char *name) {
  return text_matches_any(name, (const char *const[]){"_M_*", "__*", NULL});
}

bool member_starts_vector(const char *name, Dwarf_Die *type) {
  return text_matches_any(name, (const char *const[]){"_M_start", "__begin_", NULL}) &&
         dwarf_tag(type) == DW_TAG_pointer_type;
}

bool shape_locate(const shape *array, int64_t position, int64_t *steps, uint64_t *offset) {
  for (int i = 0; i < array->rank; i++) {
    const dimension *each = &array->dimensions[i];
    if (each->extent <= 0)
      return false;
    steps[i] = position % each->extent;
    position /= each->extent;
    *offset += (uint64_t)steps[i] * (uint64_t)each->stride;
  }
  return position == 0;
}
