/* SARIF 2.1.0, as code scanning services read it. */
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/formats/json.h"
#include "report/formats/wording.h"

#include <string.h>

#define SCHEMA                                                                                     \
  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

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

static json_t *artifact(const report *all, const char *file, arena *memory) {
  const char *path = path_in_repository(all, file), *uri = escape_text(memory, ESCAPE_URI, path);
  return *path == '/' ? json_pack("{s:s+}", "uri", "file://", uri)
                      : json_pack("{s:s, s:s}", "uri", uri, "uriBaseId", "%SRCROOT%");
}

static json_t *location(const report *all, const frame *place, const char *source, arena *memory) {
  json_t *where = json_object(), *region = NULL;
  const char *file = place->file ? place->file : place->module;
  if (place->file && place->line > 0)
    region = json_pack("{s:I, s:o*}", "startLine", (json_int_t)place->line, "snippet",
                       source ? json_pack("{s:o}", "text", escape_json(source)) : NULL);
  if (file)
    json_object_set_new(where, "physicalLocation",
                        json_pack("{s:o, s:o*}", "artifactLocation", artifact(all, file, memory),
                                  "region", region));
  if (place->function)
    json_object_set_new(where, "logicalLocations",
                        json_pack("[{s:o, s:s}]", "fullyQualifiedName",
                                  escape_json(place->function), "kind", "function"));
  return where;
}

static json_t *stacks(const report *all, const finding *found, arena *memory) {
  json_t *frames = json_array();
  for (size_t i = 0, count = frames_of_interest(found); i < count; i++) {
    const frame *place = &found->frames.items[i];
    json_t *where = location(all, place, NULL, memory);
    json_object_set_new(where, "message", message(word_function(memory, place), memory));
    json_array_append_new(frames, json_pack("{s:o}", "location", where));
  }
  return json_pack("[{s:o}]", "frames", frames);
}

static json_t *result(const report *all, const finding *found, arena *memory) {
  json_t *value = json_pack(
      "{s:o, s:s, s:o, s:[o], s:o, s:{s:o}, s:I}", "ruleId", escape_json(finding_kind_name(found)),
      "level", found->verdict == VERDICT_DISCARDED ? "warning" : "error", "message",
      message(word_message(memory, all, found), memory), "locations",
      location(all, finding_blame(found), found->source, memory), "stacks",
      stacks(all, found, memory), "partialFingerprints", "fpe/v1", escape_json(found->fingerprint),
      "occurrenceCount", (json_int_t)found->count);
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

static json_t *tool(const report *all, arena *memory) {
  json_t *rules = json_array();
  for (finding_kind kind = KIND_OTHER + 1; kind < KIND_COUNT; kind++)
    LIST_EACH(found, all->findings)
      if (found->kind == kind) {
        json_array_append_new(rules, json_pack("{s:s, s:o}", "id", kind_rows[kind].name,
                                               "shortDescription",
                                               message(kind_rows[kind].description, memory)));
        break;
      }
  return json_pack("{s:{s:s, s:s, s:o}}", "driver", "name", "fpe", "version", FPE_VERSION, "rules",
                   rules);
}

static json_t *invocation(const report *all, arena *memory) {
  json_t *notifications = json_array();
  string_list remarks = word_remarks(memory, all);
  LIST_EACH(remark, remarks)
    json_array_append_new(notifications, json_pack("{s:o}", "message", message(*remark, memory)));
  return json_pack("{s:b, s:o}", "executionSuccessful", !all->lost_count && !all->gap_count,
                   "toolExecutionNotifications", notifications);
}

void sarif_write(const report *all, FILE *out) {
  arena *memory = all->scratch;
  fputs("{\"$schema\": \"" SCHEMA "\", \"version\": \"2.1.0\", \"runs\": [{\n\"tool\": ", out);
  json_put(tool(all, memory), out);
  fputs(",\n\"invocations\": [", out);
  json_put(invocation(all, memory), out);
  fputs("],\n\"results\": [", out);
  LIST_EACH(found, all->findings) {
    arena_clear(memory);
    fputs(found == all->findings.items ? "\n" : ",\n", out);
    json_put(result(all, found, memory), out);
  }
  fputs("]}]}\n", out);
}
