#include "report/formats/fields.h"

#include "report/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef LIST(char) any_list;

json_t *field_encode(const field *what, const void *owner) {
  const void *at = (const char *)owner + what->offset;
  bool always = what->is_always_written;
  json_t *value = NULL;
  if (what->type == TEXT && (always || *(const char *const *)at)) {
    value = escape_json(*(const char *const *)at);
  } else if (what->type == NUMBER && (always || *(const int64_t *)at)) {
    value = json_integer(*(const int64_t *)at);
  } else if (what->type == ADDRESS && (always || *(const uint64_t *)at)) {
    value = json_sprintf("0x%" PRIx64, *(const uint64_t *)at);
  } else if (what->type == FLAG && (always || *(const bool *)at)) {
    value = json_boolean(*(const bool *)at);
  } else if (what->type == VERDICT) {
    value = escape_json(verdict_name(*(const finding_verdict *)at));
  } else if (what->type == SOURCE) {
    value = json_string(origin_source_name(*(const enum fpe_origin_source *)at));
  } else if (what->type == OBJECT) {
    value = json_object();
    for (const field *member = what->parts; member->name; member++)
      json_object_set_new_nocheck(value, member->name, field_encode(member, at));
  } else if (what->type == ARRAY) {
    any_list list;
    memcpy(&list, at, sizeof list);
    value = always || list.count ? json_array() : NULL;
    for (size_t i = 0; i < list.count; i++)
      json_array_append_new(value, field_encode(what->parts, list.items + i * what->parts->size));
  }
  return value;
}

const field *field_decode(const field *what, const json_t *value, void *owner, arena *memory) {
  void *at = (char *)owner + what->offset;
  const field *wrong = NULL;
  if (what->name && (!value || json_is_null(value)))
    return NULL;
  if (what->type == TEXT && json_is_string(value)) {
    *(const char **)at = arena_strdup(memory, json_string_value(value));
  } else if (what->type == NUMBER && json_is_integer(value) && json_integer_value(value) >= 0) {
    *(int64_t *)at = json_integer_value(value);
  } else if (what->type == ADDRESS && json_is_string(value)) {
    *(uint64_t *)at = strtoull(json_string_value(value), NULL, 16);
  } else if (what->type == FLAG && json_is_boolean(value)) {
    *(bool *)at = json_is_true(value);
  } else if (what->type == VERDICT && json_is_string(value)) {
    *(finding_verdict *)at = verdict_find(json_string_value(value));
  } else if (what->type == SOURCE && json_is_string(value)) {
    *(enum fpe_origin_source *)at = origin_source_find(json_string_value(value));
  } else if (what->type == OBJECT && json_is_object(value)) {
    for (const field *member = what->parts; member->name && !wrong; member++)
      wrong = field_decode(member, json_object_get(value, member->name), at, memory);
  } else if (what->type == ARRAY && json_is_array(value)) {
    any_list list = {0};
    for (size_t size = what->parts->size; list.count < json_array_size(value) && !wrong;
         list.count++) {
      list.items = arena_grow(memory, list.items, list.count, size);
      wrong = field_decode(what->parts, json_array_get(value, list.count),
                           list.items + list.count * size, memory);
    }
    memcpy(at, &list, sizeof list);
  } else {
    wrong = what;
  }
  return wrong && !wrong->name ? what : wrong;
}
