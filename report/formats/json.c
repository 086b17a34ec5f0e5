#include "report/formats/json.h"

#include "report/escape.h"
#include "report/formats/fields.h"
#include "report/formats/formats.h"
#include "symbolize/debugfile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const field text_item = {NULL, 0, TEXT, true, NULL, sizeof(const char *)};

static const field note_item = {NULL, offsetof(note, text), TEXT, true, NULL, sizeof(note)};

static const field variable_fields[] = {
    ALWAYS(variable, name, TEXT),
    ALWAYS(variable, value, TEXT),
    IF_SET(variable, argument, FLAG),
    IF_SET(variable, warning, TEXT),
    {0},
};
static const field variable_item = ITEM(variable, variable_fields);

static const field frame_fields[] = {
    ALWAYS(frame, function, TEXT),
    ALWAYS(frame, file, TEXT),
    ALWAYS(frame, line, NUMBER),
    IF_SET(frame, column, NUMBER),
    ALWAYS(frame, module, TEXT),
    IF_SET(frame, build_id, TEXT),
    ALWAYS(frame, offset, ADDRESS),
    IF_SET(frame, symbol_offset, ADDRESS),
    IF_SET(frame, is_return_address, FLAG),
    ALWAYS(frame, inlined, FLAG),
    IF_SET(frame, tail_call, FLAG),
    IF_SET(frame, runtime, FLAG),
    IF_SET(frame, system, FLAG),
    IF_SET(frame, stripped, FLAG),
    IF_SET(frame, has_debug_info, FLAG),
    IF_SET(frame, unread, FLAG),
    IF_SET(frame, is_script, FLAG),
    FIELD(frame, variables, ARRAY, true, &variable_item, 0),
    {0},
};
static const field frame_item = ITEM(frame, frame_fields);

static const field frame_variables = FIELD(frame, variables, ARRAY, true, &variable_item, 0);

static const field blame_fields[] = {
    ALWAYS(frame, function, TEXT), ALWAYS(frame, file, TEXT),     ALWAYS(frame, line, NUMBER),
    IF_SET(frame, module, TEXT),   IF_SET(frame, compiler, TEXT), {0},
};
static const field blame_item = ITEM(frame, blame_fields);

static const field element_fields[] = {
    ALWAYS(finding_element, operand, NUMBER), ALWAYS(finding_element, value, TEXT),
    ALWAYS(finding_element, name, TEXT),      IF_SET(finding_element, function, TEXT),
    IF_SET(finding_element, from, TEXT),      {0},
};
static const field element_item = ITEM(finding_element, element_fields);

static const field lane_fields[] = {
    ALWAYS(finding_lane, index, NUMBER),
    FIELD(finding_lane, operands, ARRAY, true, &text_item, 0),
    ALWAYS(finding_lane, cause, TEXT),
    FIELD(finding_lane, elements, ARRAY, false, &element_item, 0),
    {0},
};
static const field lane_item = ITEM(finding_lane, lane_fields);

static const field process_fields[] = {
    IF_SET(finding_process, program, TEXT),      IF_SET(finding_process, command, TEXT),
    IF_SET(finding_process, directory, TEXT),    IF_SET(finding_process, input, TEXT),
    IF_SET(finding_process, host, TEXT),         IF_SET(finding_process, rank, TEXT),
    IF_SET(finding_process, label, TEXT),        IF_SET(finding_process, pid, NUMBER),
    IF_SET(finding_process, thread, NUMBER),     IF_SET(finding_process, time_us, NUMBER),
    IF_SET(finding_process, suppressions, TEXT), {0},
};

static const field origin_fields[] = {
    {"kind", offsetof(finding_origin, source), SOURCE, true, NULL, 0},
    ALWAYS(finding_origin, function, TEXT),
    ALWAYS(finding_origin, file, TEXT),
    ALWAYS(finding_origin, line, NUMBER),
    {"source", offsetof(finding_origin, text), TEXT, false, NULL, 0},
    IF_SET(finding_origin, called, TEXT),
    IF_SET(finding_origin, input, TEXT),
    IF_SET(finding_origin, variable, TEXT),
    IF_SET(finding_origin, rank, TEXT),
    IF_SET(finding_origin, id, TEXT),
    FIELD(finding_origin, frames, ARRAY, true, &frame_item, 0),
    {0},
};

static const field link_fields[] = {
    ALWAYS(finding_link, kind, TEXT),
    ALWAYS(finding_link, fingerprint, TEXT),
    {"blame", offsetof(finding_link, place), OBJECT, true, blame_fields, 0},
    {0},
};
static const field link_item = ITEM(finding_link, link_fields);

#define LINKS(name, member)                                                                        \
  { name, offsetof(finding, story.member.first), ARRAY, false, &link_item, 0 }

static const field finding_fields[] = {
    {"kind", offsetof(finding, stored_kind), TEXT, false, NULL, 0},
    ALWAYS(finding, count, NUMBER),
    ALWAYS(finding, fingerprint, TEXT),
    IF_SET(finding, other_fingerprint, TEXT),
    ALWAYS(finding, suppressed, FLAG),
    IF_SET(finding, suppressed_by, TEXT),
    IF_SET(finding, largest_count, NUMBER),
    IF_SET(finding, is_in_baseline, FLAG),
    IF_SET(finding, has_other_stacks, FLAG),
    IF_SET(finding, source, TEXT),
    FIELD(finding, excerpt, ARRAY, false, &text_item, 0),
    IF_SET(finding, excerpt_line, NUMBER),
    IF_SET(finding, called, TEXT),
    ALWAYS(finding, instruction, TEXT),
    IF_SET(finding, shows_call, FLAG),
    IF_SET(finding, lane_count, NUMBER),
    FIELD(finding, lanes, ARRAY, true, &lane_item, 0),
    IF_SET(finding, cause, TEXT),
    ALWAYS(finding, verdict, VERDICT),
    IF_SET(finding, verdict_reason, TEXT),
    FIELD(finding, notes, ARRAY, false, &note_item, 0),
    IF_SET(finding, is_on_nan, FLAG),
    IF_SET(finding, is_on_infinity, FLAG),
    IF_SET(finding, follows_origins, FLAG),
    IF_SET(finding, holder, TEXT),
    FIELD(finding, origin, OBJECT, false, origin_fields, 0),
    FIELD(finding, made, ARRAY, false, &text_item, 0),
    LINKS("follows_from", causes),
    LINKS("may_follow_from", suspects),
    LINKS("printed_by", outputs),
    {"reached_output", offsetof(finding, story.has_reached_output), FLAG, false, NULL, 0},
    IF_SET(finding, fix, TEXT),
    IF_SET(finding, similar_case, TEXT),
    IF_SET(finding, reproduce, TEXT),
    FIELD(finding, process, OBJECT, false, process_fields, 0),
    IF_SET(finding, process_count, NUMBER),
    FIELD(finding, hosts, ARRAY, false, &text_item, 0),
    FIELD(finding, ranks, ARRAY, false, &text_item, 0),
    IF_SET(finding, run_count, NUMBER),
    FIELD(finding, frames, ARRAY, true, &frame_item, 0),
    {0},
};
static const field finding_item = ITEM(finding, finding_fields);

static const field passed_fields[] = {
    ALWAYS(passed_count, reason, TEXT),
    ALWAYS(passed_count, module, TEXT),
    ALWAYS(passed_count, count, NUMBER),
    IF_SET(passed_count, is_partial, FLAG),
    {0},
};
static const field passed_item = ITEM(passed_count, passed_fields);

static const field report_fields[] = {
    FIELD(stored_report, passed_over, ARRAY, false, &passed_item, 0),
    FIELD(stored_report, warnings, ARRAY, false, &text_item, 0),
    IF_SET(stored_report, run_count, NUMBER),
    IF_SET(stored_report, lost_count, NUMBER),
    IF_SET(stored_report, gap_count, NUMBER),
    {0},
};
static const field report_item = ITEM(stored_report, report_fields);

static const field *decode_finding(const json_t *value, finding *found, arena *memory) {
  frame blamed = {0};
  const json_t *blame = json_object_get(value, "blame");
  const field *wrong = field_decode(&finding_item, value, found, memory);
  if (!wrong && blame)
    wrong = field_decode(&blame_item, blame, &blamed, memory);
  if (wrong)
    return wrong;
  found->kind = kind_find(found->stored_kind ? found->stored_kind : "");
  if (found->frames.count == 0)
    *LIST_ADD(memory, found->frames) = blamed;
  /* The compiler is written once, for the blamed frame. */
  found->frames.items[finding_blame(found) - found->frames.items].compiler = blamed.compiler;
  return NULL;
}

static const char *decode_report(const json_t *root, arena *memory, stored_report *stored) {
  const json_t *schema = json_object_get(root, "schema"), *list = json_object_get(root, "findings");
  if (!json_is_integer(schema) || !json_is_array(list))
    return "it is not a report from fpe: it lacks \"schema\" or \"findings\"";
  if (json_integer_value(schema) != JSON_SCHEMA)
    return arena_printf(memory, "it has schema %lld, and this release reads only %d",
                        json_integer_value(schema), JSON_SCHEMA);
  const field *wrong = field_decode(&report_item, root, stored, memory);
  for (size_t i = 0; i < json_array_size(list) && !wrong; i++) {
    finding *found = LIST_ADD(memory, stored->findings);
    wrong = decode_finding(json_array_get(list, i), found, memory);
    if (!wrong && (!found->stored_kind || !found->fingerprint))
      return arena_printf(memory, "finding %zu has no kind or no fingerprint", i + 1);
  }
  return wrong ? arena_printf(memory, "\"%s\" has a value of the wrong type",
                              wrong->name ? wrong->name : "findings")
               : NULL;
}

/* Half of jansson's time goes on malloc and free, so values that are read live in an arena. */
static arena *values;

static void *allocate_value(size_t size) {
  return arena_alloc(values, size, 1);
}

static void keep_value(void *value) {
  (void)value;
}

/* Parses up to a delimiter. The value lasts until the next call, and is not to be released. */
static const char *parse(FILE *in, int delimiter, arena *memory, const json_t **value) {
  char *text = NULL;
  size_t capacity = 0;
  ssize_t length = getdelim(&text, &capacity, delimiter, in);
  const char *start = length > 0 ? skip_byte_order_mark(text) : "";
  values = values ? values : arena_create();
  arena_clear(values);
  json_error_t error;
  json_set_alloc_funcs(allocate_value, keep_value);
  *value = json_loadb(start, length > 0 ? (size_t)(text + length - start) : 0, 0, &error);
  json_set_alloc_funcs(malloc, free);
  free(text);
  if (ferror(in))
    return strerror(errno);
  return *value
             ? NULL
             : arena_printf(memory, "it is not valid JSON (line %d: %s)", error.line, error.text);
}

const char *json_read(FILE *in, arena *memory, stored_report *stored) {
  *stored = (stored_report){0};
  const json_t *root;
  const char *problem = parse(in, '\0', memory, &root);
  return problem ? problem : decode_report(root, memory, stored);
}

static const char *parse_line(const char *path, int skipped, arena *memory, const json_t **value) {
  *value = NULL;
  FILE *in = file_read_regular(path);
  if (!in)
    return strerror(errno);
  for (int c; skipped > 0 && (c = getc_unlocked(in)) != EOF;)
    skipped -= c == '\n';
  const char *problem = parse(in, '\n', memory, value);
  fclose(in);
  return problem;
}

const char *json_load(const char *path, arena *memory, finding *found) {
  const json_t *root;
  stored_report stored = {0};
  const char *problem = parse_line(path, 0, memory, &root);
  if (problem || (problem = decode_report(root, memory, &stored)))
    return problem;
  if (stored.findings.count != 1)
    return "it does not hold one finding";
  *found = *stored.findings.items;
  return NULL;
}

const char *json_load_variables(const char *path, arena *memory, frame_list frames) {
  const json_t *lists;
  const char *problem = parse_line(path, 1, memory, &lists);
  for (size_t i = 0; i < frames.count && !problem; i++)
    if (field_decode(&frame_variables, json_array_get(lists, i), &frames.items[i], memory))
      problem = "its variables are damaged";
  return problem;
}

const char *json_read_file(const char *path, arena *memory, stored_report *stored) {
  FILE *in = fopen(path, "re");
  if (!in)
    return strerror(errno);
  const char *problem = json_read(in, memory, stored);
  fclose(in);
  return problem;
}

static json_t *encode_finding(const finding *found) {
  json_t *value = json_pack("{s:o, s:o}", "kind", escape_json(finding_kind_name(found)), "blame",
                            field_encode(&blame_item, finding_blame(found)));
  json_object_update_new(value, field_encode(&finding_item, found));
  if (!found->origin.id)
    json_object_del(value, "origin");
  return value;
}

size_t json_put(json_t *value, FILE *out) {
  char *text = json_dumps(value, JSON_ENCODE_ANY);
  if (!text)
    arena_fail();
  size_t length = strlen(text);
  fputs(text, out);
  free(text);
  json_decref(value);
  return length;
}

/* One finding a line, and only one in memory at a time. */
static void write_findings(const char *name, const finding *findings, size_t count, FILE *out) {
  fprintf(out, ",\n\"%s\": [", name);
  for (size_t i = 0; i < count; i++) {
    fputs(i ? ",\n" : "\n", out);
    json_put(encode_finding(&findings[i]), out);
  }
  fputs("]", out);
}

static void write_texts(const char *name, string_list texts, FILE *out) {
  fprintf(out, ",\n\"%s\": ", name);
  json_put(
      field_encode(&(field){.type = ARRAY, .is_always_written = true, .parts = &text_item}, &texts),
      out);
}

void json_write(const report *all, FILE *out) {
  fprintf(out, "{\"schema\": %d, \"run_count\": %" PRId64 ", \"lost_count\": %zu", JSON_SCHEMA,
          all->run_count, all->lost_count);
  fprintf(out, ", \"gap_count\": %zu", all->gap_count);
  write_texts("warnings", all->warnings, out);
  write_texts("unused_suppressions", all->unused_suppressions, out);
  fputs(",\n\"passed_over\": ", out);
  json_put(field_encode(&(field){.type = ARRAY, .is_always_written = true, .parts = &passed_item},
                        &all->passed_over),
           out);
  write_findings("findings", all->findings.items, all->findings.count, out);
  write_findings("gone", all->gone.items, all->gone.count, out);
  fputs("}\n", out);
}

void json_store(const finding *found, FILE *out) {
  json_t *value = encode_finding(found), *variables = json_array(), *place;
  size_t i;
  json_array_foreach(json_object_get(value, "frames"), i, place) {
    json_array_append(variables, json_object_get(place, "variables"));
    json_object_del(place, "variables");
  }
  json_put(json_pack("{s:i, s:[o]}", "schema", JSON_SCHEMA, "findings", value), out);
  fputc('\n', out);
  json_put(variables, out);
  fputc('\n', out);
}
