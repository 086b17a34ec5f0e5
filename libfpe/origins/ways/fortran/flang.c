// LLVM flang's input and output, from version 16 on. A statement's first call gives a cookie, which
// the others take.
#include "libfpe/origins/ways/fortran/transfers.h"

#include <stdlib.h>
#include <string.h>

// As in ISO_Fortran_binding.h.
enum { TYPE_FLOAT = 27, TYPE_QUAD = 31, TYPE_FLOAT_COMPLEX = 34, TYPE_QUAD_COMPLEX = 38 };

struct descriptor {
  void *first;
  size_t element_size;
  int version;
  uint8_t rank;
  int8_t type;
  struct {
    ptrdiff_t lower, count, stride;
  } axes[];
};

struct namelist {
  const char *name;
  size_t count;
  const struct {
    const char *name;
    const struct descriptor *descriptor;
  } * members;
};

// A function in a statement's list may have statements of its own.
enum { REMEMBERED = 4 };
static _Thread_local struct {
  uint64_t cookies[REMEMBERED];
  struct transfer transfers[REMEMBERED];
  uint8_t next;
} begun;

static size_t cookie_find(uint64_t cookie) {
  size_t index = 0;
  while (index < REMEMBERED && begun.cookies[index] != cookie)
    index++;
  return index;
}

static struct transfer transfer_of(const struct call *call) {
  const size_t index = cookie_find(call->integers[0]);
  return index < REMEMBERED ? begun.transfers[index] : (struct transfer){0};
}

// The form: the digit of the transfer's form, and the index of the unit or 'i' for an internal one.
static void begin_serve(struct call *call) {
  enum { MOST_ARGUMENTS = 9 };
  const char *form = form_of(call);
  const bool is_internal = form[1] == 'i';
  call_make_alone(call, call_stack_words(MOST_ARGUMENTS));
  size_t index = cookie_find(call->result);
  index = index < REMEMBERED ? index : begun.next++ % REMEMBERED;
  begun.cookies[index] = call->result;
  begun.transfers[index] =
      (struct transfer){is_internal ? 0 : call_int(call, (size_t)(form[1] - '0')), is_internal,
                        (enum transfer_form)(*form - '0')};
}

// A new unit's number is known only after its name.
static _Thread_local struct opening {
  bool has_number, has_name;
  int32_t number;
  const char *name;
  size_t length;
} opening;

// The form: 'u' for a unit that is given, 'n' for a new one; then 'f', 's' and 'g' for the file,
// the status and the new unit's number.
static void open_serve(struct call *call) {
  const char step = *form_of(call), *text = call_pointer(call, 1);
  call_make_alone(call, 0);
  if (step == 'u' || step == 'n')
    opening = (struct opening){.has_number = step == 'u', .number = call_int(call, 0)};
  if (step == 'f' || (step == 's' && call->integers[2] && (*text | ' ') == 's')) {
    opening.has_name = true;
    opening.name = text;
    opening.length = step == 'f' ? call->integers[2] : 0;
  }
  if (step == 'g' && call_int(call, 2) == sizeof opening.number) {
    opening.has_number = true;
    memcpy(&opening.number, text, sizeof opening.number);
  }
  if (opening.has_number && opening.has_name)
    unit_note_open(opening.number, opening.name, opening.length);
}

static void close_serve(struct call *call) {
  unit_note_close(call_int(call, 0));
}

static void array_find(const struct descriptor *array, struct item *item) {
  static const enum fpe_float_type types[] = {FPE_TYPE_FLOAT, FPE_TYPE_DOUBLE, FPE_TYPE_EXTENDED,
                                              FPE_TYPE_EXTENDED, FPE_TYPE_QUAD};
  struct numbers *element = &item->grid.element;
  *element = numbers_at(array->first, NO_FLOAT_TYPE, 1);
  element->is_complex = array->type >= TYPE_FLOAT_COMPLEX && array->type <= TYPE_QUAD_COMPLEX;
  if (element->is_complex || (array->type >= TYPE_FLOAT && array->type <= TYPE_QUAD)) {
    const enum fpe_float_type type =
        types[array->type - (element->is_complex ? TYPE_FLOAT_COMPLEX : TYPE_FLOAT)];
    if (array->element_size == fpe_float_size(type) << element->is_complex)
      element->type = type;
  }
  item->grid.rank = array->rank < MOST_AXES ? array->rank : 0;
  for (size_t i = 0; i < item->grid.rank; i++)
    item->grid.axes[i] = (struct axis){array->axes[i].count > 0 ? (size_t)array->axes[i].count : 0,
                                       array->axes[i].stride};
}

// The form: the letter of a scalar's type and 'c' if it is complex, or 'a' for an array.
static void item_find(struct call *call, void *scalar, struct item *item) {
  const char *form = form_of(call);
  item->name = NULL;
  item->grid.rank = 0;
  item->grid.element = (struct numbers){float_type_of(*form), scalar, 1, 0, form[1] == 'c'};
  if (*form == 'a')
    array_find(call_pointer(call, 1), item);
}

static bool has_succeeded(const struct call *call) {
  return (uint8_t)call->result;
}

static void read_serve(struct call *call) {
  const struct transfer transfer = transfer_of(call);
  struct item item;
  item_find(call, call_pointer(call, 1), &item);
  if (transfer.form == FORM_LIST) {
    list_read(call, transfer, &item, 1);
    return;
  }
  call_make_alone(call, 0);
  if (has_succeeded(call) && transfer.form != FORM_NONE)
    item_note_read(transfer, &item);
}

// The parts of a complex scalar are two arguments.
static void write_serve(struct call *call) {
  struct item item;
  call_make_alone(call, 0);
  item_find(call, call->vectors[0], &item);
  if (*form_of(call) != 'a' && item.grid.element.is_complex) {
    item.grid.element.is_complex = false;
    item.grid.axes[item.grid.rank++] = (struct axis){2, sizeof *call->vectors};
  }
  if (has_succeeded(call))
    item_note_written(transfer_of(call), &item);
}

static void characters_serve(struct call *call) {
  characters_note_written(transfer_of(call), call_pointer(call, 1), call->integers[2]);
}

// The form: 'r' to read, or 'w' to write.
static void namelist_serve(struct call *call) {
  const struct namelist *list = call_pointer(call, 1);
  struct item *items = malloc(list->count * sizeof *items);
  if (!items)
    return;
  for (size_t i = 0; i < list->count; i++) {
    items[i].name = list->members[i].name;
    array_find(list->members[i].descriptor, &items[i]);
  }
  if (*form_of(call) == 'r')
    list_read(call, transfer_of(call), items, list->count);
  else
    call_make_alone(call, 0);
  for (size_t i = 0; *form_of(call) == 'w' && has_succeeded(call) && i < list->count; i++)
    item_note_written(transfer_of(call), &items[i]);
  free(items);
}

#define BOTH_WAYS(name) " Begin" name "Input Begin" name "Output"
#define ITEMS(name, form)                                                                          \
  {"Input" name, read_serve, form}, {                                                              \
    "Output" name, write_serve, form                                                               \
  }

static const struct way ways[] = {
    {"BeginInquireIoLength", begin_serve, "00"},
    {BOTH_WAYS("Unformatted"), begin_serve, "10"},
    {BOTH_WAYS("ExternalFormatted"), begin_serve, "23"},
    {BOTH_WAYS("ExternalList"), begin_serve, "30"},
    {BOTH_WAYS("InternalFormatted") BOTH_WAYS("InternalArrayFormatted"), begin_serve, "2i"},
    {BOTH_WAYS("InternalList") BOTH_WAYS("InternalArrayList"), begin_serve, "3i"},
    {"BeginOpenUnit", open_serve, "u"},
    {"BeginOpenNewUnit", open_serve, "n"},
    {"SetFile", open_serve, "f"},
    {"SetStatus", open_serve, "s"},
    {"GetNewUnit", open_serve, "g"},
    {"BeginClose", close_serve, ""},
    ITEMS("Real32", "f-"),
    ITEMS("Real64", "d-"),
    ITEMS("Complex32", "fc"),
    ITEMS("Complex64", "dc"),
    ITEMS("Descriptor", "a-"),
    {"OutputAscii", characters_serve, ""},
    {"InputNamelist", namelist_serve, "r"},
    {"OutputNamelist", namelist_serve, "w"},
};

const struct family family_flang = {.marks = "_FortranAioEndIoStatement",
                                    .prefixes = "_FortranAio",
                                    .may_be_linked_in = true,
                                    FAMILY_WAYS(ways)};
