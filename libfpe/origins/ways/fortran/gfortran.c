// libgfortran's input and output, by the interface that the compiler has had since version 8.
#include "libfpe/origins/ways/fortran/transfers.h"

#include <stdlib.h>
#include <string.h>

enum {
  STATEMENT_FAILED = 3,
  OPEN_HAS_FILE = 1 << 8,
  OPEN_HAS_STATUS = 1 << 9,
  OPEN_HAS_NEWUNIT = 1 << 23,
  TRANSFER_IS_LIST = 1 << 7,
  TRANSFER_HAS_FORMAT = 1 << 12,
  TRANSFER_IS_INTERNAL = 1 << 14,
  TRANSFER_IS_NAMELIST = 1 << 15,
  TRANSFER_IS_ASYNCHRONOUS = 1 << 18,
  TRANSFER_IS_LENGTH = 1 << 11, // INQUIRE (IOLENGTH=), which moves nothing
};
enum { TYPE_REAL = 3, TYPE_COMPLEX = 4 };

struct statement {
  int32_t flags, unit;
  uint64_t unused[5];
};

struct open_statement {
  struct statement common;
  uint64_t record_length;
  size_t file_length;
  const char *file, *status;
  size_t status_length;
  uint64_t unused[26];
  const int32_t *new_unit;
};

struct element_type {
  size_t size;
  int32_t version;
  int8_t rank, type;
  int16_t attribute;
};

struct descriptor {
  char *first;
  size_t offset;
  struct element_type element;
  ptrdiff_t span;
  struct {
    ptrdiff_t stride, lower, upper;
  } axes[];
};

static void close_serve(struct call *call) {
  unit_note_close(((const struct statement *)call_pointer(call, 0))->unit);
}

static void open_serve(struct call *call) {
  const struct open_statement *open = call_pointer(call, 0);
  call_make(call, 0);
  const int32_t flags = open->common.flags;
  const bool is_scratch =
      (flags & OPEN_HAS_STATUS) && open->status_length && (*open->status | ' ') == 's';
  if (!(flags & STATEMENT_FAILED) && (is_scratch || (flags & OPEN_HAS_FILE)))
    unit_note_open(flags & OPEN_HAS_NEWUNIT ? *open->new_unit : open->common.unit, open->file,
                   is_scratch ? 0 : open->file_length);
}

static inline struct transfer transfer_of(struct call *call) {
  const struct statement *statement = call_pointer(call, 0);
  const int32_t flags = statement->flags;
  return (struct transfer){statement->unit, flags & TRANSFER_IS_INTERNAL,
                           flags & (STATEMENT_FAILED | TRANSFER_IS_LENGTH)     ? FORM_NONE
                           : flags & (TRANSFER_IS_LIST | TRANSFER_IS_NAMELIST) ? FORM_LIST
                           : flags & TRANSFER_HAS_FORMAT                       ? FORM_FORMATTED
                                                                               : FORM_UNFORMATTED};
}

static bool reads_later(struct call *call) {
  return ((const struct statement *)call_pointer(call, 0))->flags & TRANSFER_IS_ASYNCHRONOUS;
}

static inline void element_set(struct numbers *element, void *first, int type, int kind) {
  element->first = first;
  element->is_complex = type == TYPE_COMPLEX;
  element->stride = 0;
  element->type = type != TYPE_REAL && type != TYPE_COMPLEX ? NO_FLOAT_TYPE
                  : kind == 8                               ? FPE_TYPE_DOUBLE
                  : kind == 4                               ? FPE_TYPE_FLOAT
                  : kind == 10                              ? FPE_TYPE_EXTENDED
                  : kind == 16                              ? FPE_TYPE_QUAD
                                                            : NO_FLOAT_TYPE;
}

static void axis_add(struct grid *grid, ptrdiff_t stride, ptrdiff_t lower, ptrdiff_t upper) {
  if (grid->rank < MOST_AXES)
    grid->axes[grid->rank++] =
        (struct axis){upper < lower ? 0 : (size_t)(upper - lower + 1), stride};
}

// The form: 'r' for a real, 'c' for a complex, or 'a' for an array.
static inline void item_find(struct call *call, struct item *item) {
  const char shape = *form_of(call);
  struct descriptor *array = call_pointer(call, 1);
  item->name = NULL;
  item->grid.rank = 0;
  if (shape != 'a') {
    element_set(&item->grid.element, array, shape == 'c' ? TYPE_COMPLEX : TYPE_REAL,
                call_int(call, 2));
    return;
  }
  element_set(&item->grid.element, array->first, array->element.type, call_int(call, 2));
  for (int i = 0; i < array->element.rank; i++)
    axis_add(&item->grid, array->axes[i].stride * (ptrdiff_t)array->element.size,
             array->axes[i].lower, array->axes[i].upper);
}

static void read_serve(struct call *call) {
  struct item item;
  item_find(call, &item);
  if (item.grid.element.type == NO_FLOAT_TYPE || reads_later(call))
    return;
  if (transfer_of(call).form == FORM_LIST) {
    list_read(call, transfer_of(call), &item, 1);
    return;
  }
  call_make_alone(call, 0);
  if (transfer_of(call).form != FORM_NONE)
    item_note_read(transfer_of(call), &item);
}

// The runtime's function for writing calls that for reading, so it must always be made alone.
static void write_serve(struct call *call) {
  struct item item;
  call_make_alone(call, 0);
  item_find(call, &item);
  item_note_written(transfer_of(call), &item);
}

static void characters_serve(struct call *call) {
  characters_note_written(transfer_of(call), call_pointer(call, 1), *call_argument(call, 2));
}

// A namelist's variables are announced one by one, and move when the statement ends.
static _Thread_local struct namelist {
  struct item *members;
  size_t count, last_size;
  bool is_incomplete;
} announced;

// A component comes after its parent, and is announced for the parent's first element only.
static void member_serve(struct call *call) {
  struct element_type element; // it is too large for the one register that is left
  memcpy(&element, call->stack, sizeof element);
  announced.is_incomplete |= !room_make(&announced.members, announced.count, sizeof(struct item));
  if (announced.is_incomplete)
    return;
  struct item *member = &announced.members[announced.count++];
  member->name = call_pointer(call, 2);
  member->grid.rank = 0;
  for (const struct item *parent = announced.members; parent < member; parent++)
    if (string_starts_with(member->name, parent->name) && member->name[strlen(parent->name)] == '%')
      member->grid = parent->grid;
  element_set(&member->grid.element, call_pointer(call, 1), element.type, call_int(call, 3));
  announced.last_size = element.size;
}

static void member_axis_serve(struct call *call) {
  if (announced.count && !announced.is_incomplete)
    axis_add(&announced.members[announced.count - 1].grid,
             (ptrdiff_t)(call->integers[2] * announced.last_size), (ptrdiff_t)call->integers[3],
             (ptrdiff_t)call->integers[4]);
}

// The form: 'r' to read, or 'w' to write.
static void end_serve(struct call *call) {
  if (!(((const struct statement *)call_pointer(call, 0))->flags & TRANSFER_IS_NAMELIST))
    return;
  const struct namelist list = announced;
  announced = (struct namelist){0};
  if (*form_of(call) == 'r' && !reads_later(call))
    list_read(call, transfer_of(call), list.members, list.count);
  for (size_t i = 0; *form_of(call) == 'w' && i < list.count; i++)
    item_note_written(transfer_of(call), &list.members[i]);
  free(list.members);
}

static const struct way ways[] = {
    {"st_open", open_serve, ""},
    {"st_close", close_serve, ""},
    {"transfer_real transfer_real128", read_serve, "r"},
    {"transfer_complex transfer_complex128", read_serve, "c"},
    {"transfer_array", read_serve, "a"},
    {"transfer_real_write transfer_real128_write", write_serve, "r"},
    {"transfer_complex_write transfer_complex128_write", write_serve, "c"},
    {"transfer_array_write", write_serve, "a"},
    {"transfer_character_write", characters_serve, ""},
    {"st_set_nml_var st_set_nml_dtio_var", member_serve, ""},
    {"st_set_nml_var_dim", member_axis_serve, ""},
    {"st_read_done", end_serve, "r"},
    {"st_write_done", end_serve, "w"},
};

// Versions before 8, which lack both marks, have other descriptors.
const struct family family_gfortran = {.marks = "_gfortran_st_wait_async _gfortran_maxloc0_4_s1",
                                       .may_be_linked_in = true,
                                       .prefixes = "_gfortran_",
                                       FAMILY_WAYS(ways)};
