// Fortran's input and output statements, whichever runtime carries them out.
#ifndef LIBFPE_ORIGINS_WAYS_FORTRAN_TRANSFERS_H
#define LIBFPE_ORIGINS_WAYS_FORTRAN_TRANSFERS_H

#include "libfpe/origins/ways/numbers.h"
#include "libfpe/origins/ways/ways.h"

struct transfer {
  int32_t unit;
  bool is_internal;
  enum __attribute__((packed)) transfer_form {
    FORM_NONE, // nothing moves, or not during the call
    FORM_UNFORMATTED,
    FORM_FORMATTED,
    FORM_LIST // or namelist
  } form;
};

// A variable that a statement reads or writes. Its type may be NO_FLOAT_TYPE.
struct item {
  const char *name; // in a namelist, and otherwise NULL
  struct grid grid;
};

// A runtime cannot be asked for a unit's name during a statement, which holds the unit's lock. The
// name may end in blanks. A scratch file has none.
void unit_note_open(int32_t number, const char *name, size_t length);
void unit_note_close(int32_t number);

// Makes the call, which reads a list or a namelist.
void list_read(struct call *call, struct transfer transfer, const struct item *items, size_t count);

// After an item has been moved with no error.
void item_note_read(struct transfer transfer, const struct item *item);
void item_note_written(struct transfer transfer, const struct item *item);

void characters_note_written(struct transfer transfer, const char *text, size_t length);

// Makes room for one more in an array from malloc(), or NULL, that grows by doubling.
bool room_make(void *array, size_t count, size_t item_size);

#endif
