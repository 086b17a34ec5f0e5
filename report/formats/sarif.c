/* SARIF 2.1.0, within the stricter rules of GitHub's code scanning: it refuses a whole file for one
 * location that lacks a file, or for too many results, and it ignores `suppressions`. */
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/formats/json.h"
#include "report/formats/story.h"
#include "report/formats/wording.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA                                                                                     \
  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

/* GitHub takes 10 MB after gzip, which shrinks this text far more than three times. */
enum { MAX_RESULTS = 25000, MAX_BYTES = 30 << 20 };

/* In a SARIF message, brackets make a link and braces a placeholder. */
static json_t *message(const char *text, arena *memory) {
  char *escaped = ARENA_NEW(memory, char, 2 * strlen(text) + 1), *end = escaped;
  for (; *text; text++) {
    if (strchr("[]{}", *text))
      *end++ = (char)(*text == '[' || *text == ']' ? '\\' : *text);
    *end++ = *text;
  }
  return json_pack("{s:o}", "text", escape_json(escaped));
}

/* GitHub cannot show a result in a symbolic link, so the file that it leads to is named. */
static json_t *artifact(const report *all, const char *file, arena *memory) {
  char target[PATH_MAX];
  const char *path = path_in_repository(all, file);
  if (*file == '/' && *path != '/' && realpath(file, target) &&
      *path_in_repository(all, target) != '/')
    path = path_in_repository(all, target);
  const char *uri = escape_text(memory, ESCAPE_URI, path);
  return *path == '/' ? json_pack("{s:s+}", "uri", "file://", uri)
                      : json_pack("{s:s, s:s}", "uri", uri, "uriBaseId", "%SRCROOT%");
}

static bool has_line(const frame *place) {
  return place->file && *place->file && place->line > 0;
}

/* The whole line if its text is known, else its start. Columns count UTF-16 code units. */
static json_t *region(const frame *place, const char *source) {
  json_int_t line = has_line(place) ? place->line : 1, end = 1;
  for (const unsigned char *byte = (const unsigned char *)source; byte && *byte; byte++)
    end += ((*byte & 0xc0) != 0x80) + (*byte >= 0xf0);
  return json_pack("{s:I, s:i, s:I, s:I, s:o*}", "startLine", line, "startColumn", 1, "endLine",
                   line, "endColumn", end, "snippet",
                   source ? json_pack("{s:o}", "text", escape_json(source)) : NULL);
}

/* Code with no source lies in its binary, and generated code in the program. */
static const char *file_of(const finding *found, const frame *place) {
  const char *const choices[] = {place->file, place->module, found->process.program};
  for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
    if (choices[i] && *choices[i])
      return choices[i];
  return "unknown";
}

static json_t *location(const report *all, const finding *found, const frame *place,
                        const char *source, arena *memory) {
  json_t *where =
      json_pack("{s:{s:o, s:o}, s:o}", "physicalLocation", "artifactLocation",
                artifact(all, file_of(found, place), memory), "region", region(place, source),
                "message", message(word_function(memory, place), memory));
  if (place->function)
    json_object_set_new(where, "logicalLocations",
                        json_pack("[{s:o, s:s}]", "fullyQualifiedName",
                                  escape_json(place->function), "kind", "function"));
  return where;
}

/* If the blamed frame has no line, the nearest caller of the user's that has one says more. */
static json_t *primary_location(const report *all, const finding *found, arena *memory) {
  const frame *blamed = finding_blame(found);
  LIST_EACH(place, found->frames)
    if (!blamed->file && place > blamed && has_line(place) && !place->runtime && !place->system)
      return location(all, found, place, NULL, memory);
  return location(all, found, blamed, has_line(blamed) ? found->source : NULL, memory);
}

static json_t *told(json_t *where, const char *text, arena *memory) {
  json_object_set_new(where, "message", message(text, memory));
  return where;
}

static json_t *code_flow(json_t *steps) {
  return json_pack("{s:[{s:o}]}", "threadFlows", "locations", steps);
}

/* The path of a NaN: the calls that lead to its origin, and then the finding. */
static void add_origin(json_t *value, json_t *flows, const report *all, const finding *found,
                       arena *memory) {
  const frame *blamed = origin_blame(&found->origin);
  json_t *origin =
      told(location(all, found, blamed, NULL, memory),
           arena_printf(memory, "The NaN is %s.", word_origin(memory, &found->origin)), memory);
  json_t *steps =
      json_pack("[{s:O}, {s:o}]", "location", origin, "location",
                told(primary_location(all, found, memory), word_title(memory, found), memory));
  LIST_EACH(place, found->origin.frames)
    if (place > blamed && has_line(place) && !place->runtime && !place->system)
      json_array_insert_new(
          steps, 0, json_pack("{s:o}", "location", location(all, found, place, NULL, memory)));
  json_array_append_new(flows, code_flow(steps));
  json_object_set_new(value, "relatedLocations", json_pack("[o]", origin));
}

/* GitHub shows a code flow, which runs from the outside in, and no stack. */
static void add_calls(json_t *value, const report *all, const finding *found, arena *memory) {
  json_t *frames = json_array(), *steps = json_array(), *flows = json_array();
  for (size_t i = 0, count = frames_of_interest(found); i < count; i++) {
    const frame *place = &found->frames.items[i];
    json_t *step = json_pack("{s:o}", "location", location(all, found, place, NULL, memory));
    if (has_line(place))
      json_array_insert(steps, 0, step);
    json_array_append_new(frames, step);
  }
  json_object_set_new(value, "stacks", json_pack("[{s:o}]", "frames", frames));
  if (found->origin.id)
    add_origin(value, flows, all, found, memory);
  if (json_array_size(steps) > 1)
    json_array_append_new(flows, code_flow(json_incref(steps)));
  if (json_array_size(flows))
    json_object_set(value, "codeFlows", flows);
  json_decref(steps);
  json_decref(flows);
}

/* GitHub tells alerts apart by primaryLocationLineHash alone, in the form HASH:OCCURRENCE. `seen`
 * counts the results so far of each fingerprint. */
static json_t *fingerprints(const finding *found, json_t *seen, arena *memory) {
  json_int_t occurrence = json_integer_value(json_object_get(seen, found->fingerprint)) + 1;
  json_object_set_new_nocheck(seen, found->fingerprint, json_integer(occurrence));
  return json_pack("{s:o, s:o}", "fpe/v1", escape_json(found->fingerprint),
                   "primaryLocationLineHash",
                   escape_json(arena_printf(memory, "%s:%lld", found->fingerprint, occurrence)));
}

static json_t *result(const report *all, const finding *found, json_t *seen, arena *memory) {
  json_t *value = json_pack(
      "{s:o, s:s, s:o, s:[o], s:o, s:I}", "ruleId", escape_json(finding_kind_name(found)), "level",
      found->kind == KIND_TERMINATED        ? "note"
      : found->verdict == VERDICT_DISCARDED ? "warning"
                                            : "error",
      "message", message(word_message(memory, all, found), memory), "locations",
      primary_location(all, found, memory), "partialFingerprints",
      fingerprints(found, seen, memory), "occurrenceCount", (json_int_t)found->count);
  add_calls(value, all, found, memory);
  if (all->has_baseline)
    json_object_set_new(value, "baselineState",
                        json_string(found->is_in_baseline ? "unchanged" : "new"));
  json_t *suppressions = json_array();
  if (found->suppressed)
    json_array_append_new(suppressions,
                          json_pack("{s:s, s:o}", "kind", "external", "justification",
                                    escape_json(found->suppressed_by ? found->suppressed_by : "")));
  json_object_set_new(value, "suppressions", suppressions);
  return value;
}

static bool is_result(const report *all, const finding *found) {
  return (!found->suppressed && found->kind != KIND_TERMINATED) || all->is_full;
}

static json_t *rule(const kind_row *kind, arena *memory) {
  const char *help = arena_printf(memory,
                                  "%s The alert's message has the cause, and the fix if one is "
                                  "known. `fpe cases list` has examples.",
                                  kind->description);
  return json_pack("{s:s, s:o, s:o, s:o}", "id", kind->name, "shortDescription",
                   message(kind->description, memory), "fullDescription",
                   message(kind->description, memory), "help", message(help, memory));
}

static json_t *tool(const report *all, arena *memory) {
  json_t *rules = json_array();
  for (finding_kind kind = KIND_OTHER + 1; kind < KIND_COUNT; kind++)
    LIST_EACH(found, all->findings)
      if (found->kind == kind && is_result(all, found)) {
        json_array_append_new(rules, rule(&kind_rows[kind], memory));
        break;
      }
  return json_pack("{s:{s:s, s:s, s:o}}", "driver", "name", "fpe", "version", FPE_VERSION, "rules",
                   rules);
}

static json_t *invocation(const report *all, int64_t left_out, arena *memory) {
  json_t *notifications = json_array();
  string_list remarks = word_remarks(memory, all);
  if (left_out)
    *LIST_ADD(memory, remarks) = arena_printf(
        memory, "left out, to keep within GitHub's limits: the last %s. --full writes all.",
        word_count(memory, left_out, "finding"));
  LIST_EACH(remark, remarks)
    json_array_append_new(notifications, json_pack("{s:o}", "message", message(*remark, memory)));
  return json_pack("{s:b, s:o}", "executionSuccessful", !all->lost_count && !all->gap_count,
                   "toolExecutionNotifications", notifications);
}

void sarif_write(const report *all, FILE *out) {
  arena *memory = all->scratch;
  fputs("{\"$schema\": \"" SCHEMA "\", \"version\": \"2.1.0\", \"runs\": [{\n\"tool\": ", out);
  json_put(tool(all, memory), out);
  fputs(",\n\"results\": [", out);
  json_t *seen = json_object();
  int64_t written = 0, left_out = 0;
  size_t size = 0;
  LIST_EACH(found, all->findings) {
    arena_clear(memory);
    if (!all->is_full && (written == MAX_RESULTS || size > MAX_BYTES)) {
      left_out += is_result(all, found);
    } else if (is_result(all, found)) {
      fputs(written++ ? ",\n" : "\n", out);
      size += json_put(result(all, found, seen, memory), out);
    }
  }
  json_decref(seen);
  fputs("],\n\"invocations\": [", out);
  json_put(invocation(all, left_out, memory), out);
  fputs("]}]}\n", out);
}
