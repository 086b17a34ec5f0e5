#include "symbolize/values/eigen.h"

#include "common/path.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS, COLUMNS, OPTIONS, PARAMETERS = 5, DYNAMIC = -1, ROW_MAJOR = 1, MAX_BASES = 4 };

/* Makes `type` that of its member, or of its first base class's. */
static bool find_member(Dwarf_Die *type, const char *wanted, uint64_t *address, int depth) {
  DIE_EACH_CHILD(member, type) {
    Dwarf_Die inner;
    uint64_t place = *address;
    const char *name = dwarf_diename(&member);
    if (member_select(&member, &inner, &place) &&
        (name ? !strcmp(name, wanted)
              : depth < MAX_BASES && find_member(&inner, wanted, &place, depth + 1))) {
      *type = inner;
      *address = place;
      return true;
    }
  }
  return false;
}

static bool read_word(evaluation at, uint64_t address, void *word) {
  return at.call->process->read(at.call->process->context, address, word, 8) == 8;
}

/* From "Matrix<double, 3, -1, 0, 3, -1>". */
static bool read_parameters(const char *name, int64_t *parameters) {
  const char *comma = strchr(name, '\0');
  for (int i = PARAMETERS; i-- > 0;) {
    comma = memrchr(name, ',', (size_t)(comma - name));
    if (!comma)
      return false;
    parameters[i] = strtol(comma + 1, NULL, 10);
  }
  return true;
}

bool eigen_read(evaluation at, Dwarf_Die *type, const location *where, uint64_t offset,
                eigen_matrix *found) {
  static const char *const sizes[] = {[ROWS] = "m_rows", [COLUMNS] = "m_cols"};
  const char *name = dwarf_diename(type);
  int64_t parameters[PARAMETERS];
  Dwarf_Die storage = *type;
  uint64_t address = where->address + offset;
  if (!where->in_memory ||
      !text_matches_any(name, (const char *const[]){"Matrix<*", "Array<*", NULL}) ||
      !read_parameters(name, parameters) || !find_member(&storage, "m_storage", &address, 0))
    return false;
  const bool is_vector = parameters[ROWS] == 1 || parameters[COLUMNS] == 1;
  for (int i = ROWS; i <= COLUMNS; i++) {
    Dwarf_Die holder = storage;
    uint64_t place = address;
    if (parameters[i] == DYNAMIC &&
        !(find_member(&holder, sizes[i], &place, 0) && read_word(at, place, &parameters[i])))
      return false;
  }
  found->data = address;
  if (!find_member(&storage, "m_data", &found->data, 0) ||
      !(dwarf_tag(&storage) == DW_TAG_pointer_type
            ? read_word(at, found->data, &found->data)
            : find_member(&storage, "array", &found->data, 0)) ||
      !die_reference(&storage, DW_AT_type, &found->element))
    return false;
  const uint64_t size = found->element_size = type_size(at, found->element);
  const int fast = parameters[OPTIONS] & ROW_MAJOR ? COLUMNS : ROWS, slow = ROWS + COLUMNS - fast;
  dimension *all = found->layout.dimensions;
  found->layout = (shape){.rank = is_vector ? 1 : 2};
  all[fast] = (dimension){0, parameters[fast], (int64_t)size};
  all[slow] = (dimension){0, parameters[slow], (int64_t)(size * (uint64_t)parameters[fast])};
  if (is_vector)
    *all =
        (dimension){0, (int64_t)((uint64_t)all[0].extent * (uint64_t)all[1].extent), (int64_t)size};
  return size > 0;
}
