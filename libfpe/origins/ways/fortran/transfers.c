#include "libfpe/origins/ways/fortran/transfers.h"

#include "libfpe/origins/ways/texts.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_UNITS = 256, ERROR_UNIT = 0, INPUT_UNIT = 5, OUTPUT_UNIT = 6 };

static struct unit {
  atomic_bool is_taken, is_open;
  int32_t number;
  char name[256];
} units[MOST_UNITS];

static struct unit *unit_find(int32_t number) {
  for (struct unit *unit = units; unit < units + MOST_UNITS; unit++)
    if (unit->is_open && unit->number == number)
      return unit;
  return NULL;
}

void unit_note_close(int32_t number) {
  struct unit *unit = unit_find(number);
  if (unit && atomic_exchange(&unit->is_open, false))
    unit->is_taken = false;
}

void unit_note_open(int32_t number, const char *name, size_t length) {
  struct unit *unit = unit_find(number);
  for (struct unit *spare = units; !unit && spare < units + MOST_UNITS; spare++)
    unit = atomic_exchange(&spare->is_taken, true) ? NULL : spare;
  if (!unit)
    return;
  while (length && name[length - 1] == ' ')
    length--;
  struct text text = TEXT_ON(unit->name);
  text_add_bytes(&text, length ? name : "", length);
  unit->number = number;
  unit->is_open = true;
}

struct place {
  struct transfer transfer;
  const char *variable;
};

static void place_describe(const void *data, struct description *description) {
  const struct place *place = data;
  const int32_t number = place->transfer.unit;
  text_add(&description->variable, place->variable ?: "");
  if (place->transfer.is_internal)
    return;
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

bool room_make(void *array, size_t count, size_t item_size) {
  if (count & (count - 1))
    return true;
  void *grown = realloc(*(void **)array, (count ? 2 * count : 1) * item_size);
  if (grown)
    *(void **)array = grown;
  return grown;
}

// Most items are one finite number.
static inline void item_each(const struct item *item, numbers_visitor *visit, void *data) {
  const struct numbers *element = &item->grid.element;
  if (element->type != NO_FLOAT_TYPE && element->first &&
      (item->grid.rank || element->is_complex || !number_is_finite(element->type, element->first)))
    grid_each(&item->grid, visit, data);
}

// A list may leave a variable as it was, so the NaNs that were there before do not get its origin.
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

static void newcomers_take(const struct numbers *numbers, void *data) {
  struct leftovers *old = data;
  if (!old->count)
    passage_take(numbers, &old->passage);
  size_t next = 0;
  for (char *number; old->count && (number = special_find(numbers, &next));)
    if (!bsearch(&number, old->addresses, old->count, sizeof *old->addresses, address_compare))
      passage_take_one(old->passage, numbers->type, number);
}

void list_read(struct call *call, struct transfer transfer, const struct item *items,
               size_t count) {
  struct place place = {transfer, NULL};
  struct leftovers old = {.passage = {PASSAGE_PARSED, place_describe, &place}};
  for (size_t i = 0; i < count; i++)
    item_each(&items[i], leftovers_add, &old);
  if (old.count)
    qsort(old.addresses, old.count, sizeof *old.addresses, address_compare);
  call_make_alone(call, 0);
  for (size_t i = 0; i < count && !old.is_incomplete; i++) {
    place.variable = items[i].name;
    item_each(&items[i], newcomers_take, &old);
  }
  if (old.addresses)
    free(old.addresses);
}

void item_note_read(struct transfer transfer, const struct item *item) {
  item_each(item, passage_take,
            &(struct passage){transfer.form == FORM_UNFORMATTED ? PASSAGE_READ : PASSAGE_PARSED,
                              place_describe, &(struct place){transfer, item->name}});
}

// A scratch file is the program's own memory.
static void output_take(const struct numbers *numbers, void *data) {
  const struct transfer *transfer = &((const struct place *)data)->transfer;
  if (transfer->form == FORM_NONE || numbers_are_finite(numbers))
    return;
  const struct unit *unit = transfer->is_internal ? NULL : unit_find(transfer->unit);
  if (!unit || *unit->name)
    passage_take(numbers, &(struct passage){transfer->is_internal ? PASSAGE_CAPITALISED
                                            : transfer->form == FORM_UNFORMATTED ? PASSAGE_STORED
                                                                                 : PASSAGE_PRINTED,
                                            place_describe, data});
}

void item_note_written(struct transfer transfer, const struct item *item) {
  item_each(item, output_take, &(struct place){transfer, item->name});
}

void characters_note_written(struct transfer transfer, const char *text, size_t length) {
  if (!transfer.is_internal && transfer.form != FORM_NONE)
    text_note_written(text, strnlen(text, length), place_describe, &(struct place){transfer, NULL});
}
