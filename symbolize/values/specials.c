#include "symbolize/values/specials.h"

#include "common/poison.h"
#include "symbolize/names.h"

#include <dwarf.h>

enum { STRUCTURE_COST = 1024 }; /* in numbers, since its caller goes through it slowly */

special_rank special_interest(struct fpe_special special) {
  if (!fpe_special_is_nan(special))
    return special.class == FPE_INFINITE ? SPECIAL_INFINITY : SPECIAL_NONE;
  return fpe_tag_is_in(special)          ? SPECIAL_TAGGED_NAN
         : fpe_poison_of(special).part   ? SPECIAL_POISON
         : fpe_special_is_blank(special) ? SPECIAL_BLANK_NAN
                                         : SPECIAL_STRANGE_NAN;
}

/* Only the name tells a quadruple from the x87's format. clang calls every complex "complex". */
enum fpe_float_type float_type(Dwarf_Die *type, size_t size) {
  static const char *const extended[] = {"*long double*", "*=10)", "complex", NULL};
  if (size <= sizeof(double))
    return size == sizeof(float) ? FPE_TYPE_FLOAT : FPE_TYPE_DOUBLE;
  return text_matches_any(dwarf_diename(type), extended) ? FPE_TYPE_EXTENDED : FPE_TYPE_QUAD;
}

int64_t specials_find(special_search search, int64_t position, struct fpe_special known) {
  int64_t *budget = search.process->search_budget, steps[MAX_RANK];
  Dwarf_Die *type = &search.type;
  if (!budget || special_interest(known) == SPECIAL_TAGGED_NAN || dwarf_peel_type(type, type) != 0)
    return -1;
  const uint64_t encoding = die_number(type, DW_AT_encoding);
  const size_t parts = encoding == DW_ATE_complex_float ? 2 : encoding == DW_ATE_float;
  const size_t size = parts ? die_number(type, DW_AT_byte_size) / parts : 0;
  const enum fpe_float_type format = float_type(type, size);
  if (parts ? size != fpe_float_size(format) : encoding || dwarf_tag(type) == DW_TAG_pointer_type)
    return -1;
  for (; *budget > 0; position++) {
    uint64_t offset = search.offset;
    char raw[2 * sizeof(long double)];
    if (!shape_locate(search.array, position, steps, &offset) ||
        (parts && !location_read(search.process, search.where, offset, raw, parts * size)))
      break;
    *budget -= parts ? 1 : STRUCTURE_COST;
    bool is_found = !parts;
    for (size_t i = 0; i < parts; i++)
      is_found |=
          special_interest(fpe_special_read(format, raw + i * size)) > special_interest(known);
    if (is_found)
      return position;
  }
  return -1;
}
