/* Turns structures into JSON and back, by tables of their members. */
#ifndef REPORT_FORMATS_FIELDS_H
#define REPORT_FORMATS_FIELDS_H

#include "report/finding.h"

#include <jansson.h>

/* One table for each structure serves both writing and reading. */
typedef enum field_type { TEXT, NUMBER, ADDRESS, FLAG, VERDICT, SOURCE, OBJECT, ARRAY } field_type;

typedef struct field {
  const char *name;
  size_t offset;
  field_type type;
  bool is_always_written;    /* in a report, even if it is empty or not known */
  const struct field *parts; /* an object's members, or the one field that is an array's item */
  size_t size;
} field;

#define FIELD(owner, member, ...)                                                                  \
  { #member, offsetof(owner, member), __VA_ARGS__ }
#define ALWAYS(owner, member, type) FIELD(owner, member, type, true, NULL, 0)
#define IF_SET(owner, member, type) FIELD(owner, member, type, false, NULL, 0)
#define ITEM(type, members)                                                                        \
  { NULL, 0, OBJECT, true, members, sizeof(type) }

/* Gives a new value, or NULL for one that is empty and need not be written. */
json_t *field_encode(const field *what, const void *owner);

/* Gives NULL, or the field that has the wrong type. Texts and lists are made in `memory`. */
const field *field_decode(const field *what, const json_t *value, void *owner, arena *memory);

#endif
