// libgfortran's input and output, by the interface that the compiler has had since version 8.
#include "libfpe/origins/ways/texts.h"
#include "libfpe/origins/ways/ways.h"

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
enum { TYPE_REAL = 3, TYPE_COMPLEX = 4, TYPE_CHARACTER = 6 };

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

// The runtime cannot be asked for a unit's name during a statement, which holds the unit's lock.
enum { MOST_UNITS = 256 };
static struct unit {
  _Atomic bool is_taken, is_open;
  bool is_scratch;
  int32_t number;
  char name[256];
} units[MOST_UNITS];

static struct unit *unit_find(int32_t number) {
  for (struct unit *unit = units; unit < units + MOST_UNITS; unit++)
    if (unit->is_open && unit->number == number)
      return unit;
  return NULL;
}

static void close_serve(struct call *call) {
  struct unit *unit = unit_find(((const struct statement *)call_pointer(call, 0))->unit);
  if (unit && atomic_exchange(&unit->is_open, false))
    unit->is_taken = false;
}

static void open_serve(struct call *call) {
  const struct open_statement *open = call_pointer(call, 0);
  call_make(call, 0);
  const int32_t flags = open->common.flags;
  const bool is_scratch =
      (flags & OPEN_HAS_STATUS) && open->status_length && (*open->status | ' ') == 's';
  if ((flags & STATEMENT_FAILED) || !(is_scratch || (flags & OPEN_HAS_FILE)))
    return;
  const int32_t number = flags & OPEN_HAS_NEWUNIT ? *open->new_unit : open->common.unit;
  struct unit *unit = unit_find(number);
  for (struct unit *free = units; !unit && free < units + MOST_UNITS; free++)
    unit = atomic_exchange(&free->is_taken, true) ? NULL : free;
  if (!unit)
    return;
  size_t length = is_scratch ? 0 : open->file_length;
  while (length && open->file[length - 1] == ' ')
    length--;
  struct text name = TEXT_ON(unit->name);
  text_add_bytes(&name, is_scratch ? "" : open->file, length);
  unit->number = number;
  unit->is_scratch = is_scratch;
  unit->is_open = true;
}

static void unit_describe(const void *data, struct description *description) {
  enum { ERROR_UNIT = 0, INPUT_UNIT = 5, OUTPUT_UNIT = 6 };
  const struct statement *statement = data;
  if (statement->flags & TRANSFER_IS_INTERNAL)
    return;
  const int32_t number = statement->unit;
  const struct unit *unit = unit_find(number);
  if (unit) {
    text_add(&description->file, unit->name);
  } else if (number == ERROR_UNIT || number == INPUT_UNIT || number == OUTPUT_UNIT) {
    descriptor_describe(&(int){number == ERROR_UNIT ? STDERR_FILENO : number - INPUT_UNIT},
                        description);
  } else if (number > 0) {
    text_add(&description->file, "unit ");
    text_add_decimal(&description->file, number);
  }
}

static struct numbers element_of(const void *first, int type, int kind) {
  struct numbers element = numbers_at(first, NO_FLOAT_TYPE, 1);
  if (type == TYPE_REAL || type == TYPE_COMPLEX)
    element.type = kind == 4    ? FPE_TYPE_FLOAT
                   : kind == 8  ? FPE_TYPE_DOUBLE
                   : kind == 10 ? FPE_TYPE_EXTENDED
                   : kind == 16 ? FPE_TYPE_QUAD
                                : NO_FLOAT_TYPE;
  element.is_complex = type == TYPE_COMPLEX;
  return element;
}

// The form: 'r' for a real, 'c' for a complex, or 'a' for an array.
static void item_find(struct call *call, struct grid *item) {
  const char shape = *form_of(call);
  const struct descriptor *array = call_pointer(call, 1);
  item->rank = 0;
  if (shape != 'a') {
    item->element = element_of(array, shape == 'c' ? TYPE_COMPLEX : TYPE_REAL, call_int(call, 2));
    return;
  }
  item->element =
      element_of(array->first, array->first ? array->element.type : 0, call_int(call, 2));
  for (; (int)item->rank < array->element.rank; item->rank++) {
    const ptrdiff_t count = array->axes[item->rank].upper - array->axes[item->rank].lower + 1;
    item->axes[item->rank] =
        (struct axis){count > 0 ? (size_t)count : 0,
                      array->axes[item->rank].stride * (ptrdiff_t)array->element.size};
  }
}

// Makes room for one more in an array that grows by doubling.
static bool room_make(void *array, size_t count, size_t item_size) {
  if (count & (count - 1))
    return true;
  void *grown = realloc(*(void **)array, (count ? 2 * count : 1) * item_size);
  if (grown)
    *(void **)array = grown;
  return grown;
}

static bool has_moved_items(const struct statement *statement) {
  return !(statement->flags & (STATEMENT_FAILED | TRANSFER_IS_LENGTH));
}

// A list or a namelist may leave a variable as it was, so the NaNs that were there before do not
// get its origin.
struct leftovers {
  const char **addresses;
  size_t count;
  bool is_incomplete;
  struct passage passage;
};

static void leftovers_add(const struct numbers *numbers, void *data) {
  struct leftovers *old = data;
  size_t next = 0;
  for (char *number; !old->is_incomplete && (number = special_find(numbers, &next));) {
    const struct numbers one = numbers_at(number, numbers->type, 1);
    if (!origin_is_wanted(&one))
      continue;
    old->is_incomplete = !room_make(&old->addresses, old->count, sizeof *old->addresses);
    if (!old->is_incomplete)
      old->addresses[old->count++] = number;
  }
}

static int address_compare(const void *one, const void *other) {
  const uintptr_t first = *(const uintptr_t *)one, second = *(const uintptr_t *)other;
  return (first > second) - (first < second);
}

static void leftovers_sort(struct leftovers *old) {
  if (old->count)
    qsort(old->addresses, old->count, sizeof *old->addresses, address_compare);
}

static void newcomers_take(const struct numbers *numbers, void *data) {
  struct leftovers *old = data;
  if (!old->count && !old->is_incomplete)
    passage_take(numbers, &old->passage);
  size_t next = 0;
  for (char *number; old->count && !old->is_incomplete && (number = special_find(numbers, &next));)
    if (!bsearch(&number, old->addresses, old->count, sizeof *old->addresses, address_compare))
      passage_take_one(old->passage, numbers->type, number);
}

static void list_read(struct call *call, const struct grid *item) {
  struct leftovers old = {.passage = {PASSAGE_PARSED, unit_describe, call_pointer(call, 0)}};
  grid_each(item, leftovers_add, &old);
  leftovers_sort(&old);
  call_make_alone(call, 0);
  grid_each(item, newcomers_take, &old);
  free(old.addresses);
}

static void read_serve(struct call *call) {
  const struct statement *statement = call_pointer(call, 0);
  struct grid item;
  item_find(call, &item);
  if (item.element.type == NO_FLOAT_TYPE || (statement->flags & TRANSFER_IS_ASYNCHRONOUS))
    return;
  if (statement->flags & TRANSFER_IS_LIST) {
    list_read(call, &item);
    return;
  }
  call_make_alone(call, 0);
  if (has_moved_items(statement))
    grid_each(
        &item, passage_take,
        &(struct passage){statement->flags & TRANSFER_HAS_FORMAT ? PASSAGE_PARSED : PASSAGE_READ,
                          unit_describe, statement});
}

// A scratch file is the program's own memory.
static void output_take(const struct numbers *numbers, void *data) {
  const struct statement *statement = data;
  if (numbers_are_finite(numbers))
    return;
  const int32_t as_text = TRANSFER_IS_LIST | TRANSFER_HAS_FORMAT | TRANSFER_IS_NAMELIST;
  struct passage passage = {statement->flags & TRANSFER_IS_INTERNAL ? PASSAGE_FORMATTED
                            : statement->flags & as_text            ? PASSAGE_PRINTED
                                                                    : PASSAGE_STORED,
                            unit_describe, statement};
  const struct unit *unit = unit_find(statement->unit);
  if (passage.kind == PASSAGE_FORMATTED || !unit || !unit->is_scratch)
    passage_take(numbers, &passage);
}

static void write_serve(struct call *call) {
  struct statement *statement = call_pointer(call, 0);
  struct grid item;
  call_make_alone(call, 0);
  item_find(call, &item);
  if (has_moved_items(statement) && item.element.type != NO_FLOAT_TYPE)
    grid_each(&item, output_take, statement);
}

static void characters_serve(struct call *call) {
  const struct statement *statement = call_pointer(call, 0);
  if (!texts_waiting || (statement->flags & TRANSFER_IS_INTERNAL) || !has_moved_items(statement))
    return;
  const char *text = call_pointer(call, 1);
  text_note_written(text, strnlen(text, *call_argument(call, 2)), unit_describe, statement);
}

// A namelist's variables are announced one by one, and move when the statement ends.
struct member {
  const struct statement *statement;
  const char *name;
  size_t size;
  struct grid item;
};

static _Thread_local struct namelist {
  struct member *members;
  size_t count;
  bool is_incomplete;
} announced;

// A component comes after its parent, and is announced for the parent's first element only.
static void member_serve(struct call *call) {
  struct element_type element; // it is too large for the one register that is left
  memcpy(&element, call->stack, sizeof element);
  announced.is_incomplete |= !room_make(&announced.members, announced.count, sizeof(struct member));
  if (announced.is_incomplete)
    return;
  struct member *member = &announced.members[announced.count++];
  *member =
      (struct member){call_pointer(call, 0), call_pointer(call, 2), element.size, .item.rank = 0};
  for (const struct member *parent = announced.members; parent < member; parent++)
    if (string_starts_with(member->name, parent->name) && member->name[strlen(parent->name)] == '%')
      member->item = parent->item;
  member->item.element = element_of(call_pointer(call, 1), element.type, call_int(call, 3));
}

static void member_axis_serve(struct call *call) {
  if (!announced.count || announced.is_incomplete)
    return;
  struct member *member = &announced.members[announced.count - 1];
  const ptrdiff_t stride = (ptrdiff_t)*call_argument(call, 2);
  const ptrdiff_t count = (ptrdiff_t)(*call_argument(call, 4) - *call_argument(call, 3)) + 1;
  if (member->item.rank < MOST_AXES)
    member->item.axes[member->item.rank++] =
        (struct axis){count > 0 ? (size_t)count : 0, stride * (ptrdiff_t)member->size};
}

static void member_describe(const void *data, struct description *description) {
  const struct member *member = data;
  unit_describe(member->statement, description);
  text_add(&description->variable, member->name);
}

static void members_each(const struct namelist *list, numbers_visitor *visit, void *data,
                         const void **current) {
  for (const struct member *member = list->members; member < list->members + list->count;
       member++) {
    *current = member;
    if (member->item.element.first && member->item.element.type != NO_FLOAT_TYPE)
      grid_each(&member->item, visit, data);
  }
}

// The form: 'r' to read, or 'w' to write.
static void end_serve(struct call *call) {
  struct statement *statement = call_pointer(call, 0);
  if (!(statement->flags & TRANSFER_IS_NAMELIST))
    return;
  const struct namelist list = announced;
  announced = (struct namelist){0};
  struct leftovers old = {.passage = {PASSAGE_PARSED, member_describe, NULL}};
  const bool is_followed =
      has_moved_items(statement) && !(statement->flags & TRANSFER_IS_ASYNCHRONOUS);
  if (is_followed && *form_of(call) == 'r') {
    members_each(&list, leftovers_add, &old, &old.passage.data);
    leftovers_sort(&old);
    call_make(call, 0);
    members_each(&list, newcomers_take, &old, &old.passage.data);
  } else if (is_followed) {
    members_each(&list, output_take, statement, &old.passage.data);
  }
  free(old.addresses);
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

// Earlier versions, which lack the mark, have other descriptors.
const struct family family_gfortran = {
    .marks = "_gfortran_st_wait_async", .prefixes = "_gfortran_", FAMILY_WAYS(ways)};
