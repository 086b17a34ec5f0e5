#include "cases/catalog.h"

#include "common/installed.h"

#include <dirent.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_MANIFEST = 1 << 16 };

static const case_language languages[] = {
    {".c", "C", "CC", "cc", false},
    {".cc", "C++", "CXX", "c++", false},
    {".F90", "Fortran", "FC", "gfortran", false},
    {".cu", "CUDA", "CUDACXX", "nvcc", true},
};

static const case_language *language_of(const char *source) {
  const char *extension = strrchr(source, '.');
  for (size_t i = 0; extension && i < sizeof languages / sizeof *languages; i++)
    if (!strcmp(extension, languages[i].extension))
      return &languages[i];
  return NULL;
}

static bool read_strings(json_t *array, arena *memory, string_list *list) {
  for (size_t i = 0; i < json_array_size(array); i++)
    if (!(*LIST_ADD(memory, *list) = json_string_value(json_array_get(array, i))))
      return false;
  return !array || json_is_array(array);
}

/* The entry's strings still belong to `root` after this. */
static const char *unpack(json_t *root, arena *memory, catalog_case *entry) {
  json_t *features = NULL, *explanation, *fixes, *match = NULL;
  const char *group;
  case_signature *sign = &entry->signature;
  json_error_t error;
  if (json_unpack_ex(root, &error, JSON_STRICT,
                     "{s:s, s:s, s:s, s:s, s?s, s?s, s?{s?s, s?s, s?o}, s:{s:s, s:i, s?s, s?s},"
                     " s:o, s:o, s?s, s?o}",
                     "title", &entry->title, "group", &group, "source", &entry->source, "flags",
                     &entry->flags, "library_flags", &entry->library_flags, "run_options",
                     &entry->run_options, "needs", "compiler", &entry->compiler, "version",
                     &entry->version, "cpu", &features, "expect", "kind", &entry->kind, "line",
                     &entry->line, "verdict", &entry->verdict, "scan", &entry->scan_kind,
                     "explanation", &explanation, "fixes", &fixes, "link", &entry->link, "match",
                     &match) ||
      (match &&
       json_unpack_ex(match, &error, JSON_STRICT, "{s?s, s?s, s?s, s?s, s?s, s?s, s?s, s?s}",
                      "kind", &sign->kind, "verdict", &sign->verdict, "instruction",
                      &sign->instruction, "cause", &sign->cause, "called", &sign->called, "note",
                      &sign->note, "file", &sign->file, "source", &sign->source)))
    return arena_strdup(memory, error.text);
  entry->has_signature = match != NULL;
  for (size_t i = 0; i < json_array_size(fixes); i++) {
    case_fix *fix = LIST_ADD(memory, entry->fixes);
    if (json_unpack_ex(json_array_get(fixes, i), &error, JSON_STRICT, "{s:s, s:s}", "flags",
                       &fix->flags, "how", &fix->how))
      return arena_printf(memory, "in \"fixes\": %s", error.text);
  }
  if (!entry->fixes.count)
    return "\"fixes\" must be a list of at least one fix";
  if (!read_strings(features, memory, &entry->cpu_features) ||
      !read_strings(explanation, memory, &entry->explanation))
    return "\"cpu\" and \"explanation\" must be lists of strings";
  if (entry->version && !entry->compiler)
    return "\"version\" needs a \"compiler\"";
  entry->language = language_of(entry->source);
  return entry->language ? NULL : "\"source\" must end in .c, .cc, .F90 or .cu";
}

static void keep_strings(catalog_case *entry, arena *memory) {
  case_signature *sign = &entry->signature;
  const char **strings[] = {
      &entry->title,       &entry->source,     &entry->flags,   &entry->library_flags,
      &entry->run_options, &entry->compiler,   &entry->version, &entry->kind,
      &entry->verdict,     &entry->scan_kind,  &entry->link,    &sign->verdict,
      &sign->cause,        &sign->instruction, &sign->called,   &sign->note,
      &sign->file,         &sign->source,      &sign->kind};
  for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
    *strings[i] = arena_strdup(memory, *strings[i]);
  LIST_EACH(feature, entry->cpu_features)
    *feature = arena_strdup(memory, *feature);
  LIST_EACH(line, entry->explanation)
    *line = arena_strdup(memory, *line);
  LIST_EACH(fix, entry->fixes)
    *fix = (case_fix){arena_strdup(memory, fix->flags), arena_strdup(memory, fix->how)};
}

const char *catalog_case_read(FILE *in, arena *memory, catalog_case *entry) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  char text[LARGEST_MANIFEST + 1];
  size_t size = fread(text, 1, sizeof text, in);
  if (size > LARGEST_MANIFEST)
    return "it is larger than 64 KiB";
  size_t start = size >= 3 && !memcmp(text, byte_order_mark, 3) ? 3 : 0;
  json_error_t error;
  json_t *root = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &error);
  if (!root)
    return arena_printf(memory, "line %d: %s", error.line, error.text);
  const char *problem = unpack(root, memory, entry);
  if (!problem)
    keep_strings(entry, memory);
  json_decref(root);
  return problem;
}

static void load_case(const char *root, const char *name, arena *memory, catalog *cases,
                      string_list *problems) {
  catalog_case entry = {.name = arena_strdup(memory, name),
                        .folder = arena_printf(memory, "%s/%s", root, name)};
  const char *path = arena_printf(memory, "%s/case.json", entry.folder);
  FILE *in = fopen(path, "re");
  const char *problem = in ? catalog_case_read(in, memory, &entry) : arena_printf(memory, "%m");
  if (in)
    fclose(in);
  if (!problem)
    *LIST_ADD(memory, *cases) = entry;
  else if (problems)
    *LIST_ADD(memory, *problems) = arena_printf(memory, "cannot read %s: %s", path, problem);
}

static int is_case_folder(const struct dirent *entry) {
  return entry->d_name[0] != '.' && entry->d_type != DT_REG;
}

catalog catalog_load(arena *memory, string_list *problems) {
  const char *root = installed_path(memory, "share/libfpe/cases");
  catalog cases = {0};
  struct dirent **entries;
  int count = scandir(root, &entries, is_case_folder, alphasort);
  if (count < 0) {
    if (problems)
      *LIST_ADD(memory, *problems) = arena_printf(memory, "cannot read %s: %m", root);
    return cases;
  }
  for (int i = 0; i < count; i++) {
    load_case(root, entries[i]->d_name, memory, &cases, problems);
    free(entries[i]);
  }
  free(entries);
  return cases;
}

static bool matches(const char *pattern, const char *text) {
  return !pattern || (text && fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0);
}

static bool has_signature(const finding *found, const case_signature *sign) {
  static const char *const topics[] = {[NOTE_UNSET] = "unset",
                                       [NOTE_FLUSH_BY_LIBRARY] = "flush-by-library",
                                       [NOTE_ABSENT] = "absent",
                                       [NOTE_RECURSION] = "recursion",
                                       [NOTE_EAGER] = "eager"};
  bool has_note = !sign->note, has_cause = matches(sign->cause, found->cause);
  for (note_topic topic = NOTE_UNSET; topic < sizeof topics / sizeof *topics; topic++)
    has_note |= finding_has_note(found, topic) && matches(sign->note, topics[topic]);
  LIST_EACH(lane, found->lanes)
    has_cause |= matches(sign->cause, lane->cause);
  return has_note && has_cause && matches(sign->verdict, verdict_name(found->verdict)) &&
         matches(sign->instruction, found->instruction) && matches(sign->called, found->called) &&
         matches(sign->file, finding_blame(found)->file) && matches(sign->source, found->source);
}

/* 0 for none. Of two cases that match, the one that asks for more is the better. A library's
 * name or a note says more than an operand. */
static int resemblance(const catalog_case *entry, const finding *found) {
  const case_signature *sign = &entry->signature;
  if (entry->scan_kind && kind_find(entry->scan_kind) == found->kind)
    return matches(sign->instruction, found->instruction) &&
                   matches(sign->file, finding_blame(found)->file)
               ? 2 + !!sign->file
               : 1;
  if (!entry->has_signature ||
      !matches(sign->kind ? sign->kind : entry->kind, finding_kind_name(found)) ||
      !has_signature(found, sign))
    return 0;
  return 1 + !!sign->verdict + !!sign->instruction + !!sign->cause + !!sign->file + !!sign->source +
         3 * (!!sign->called + !!sign->note);
}

const char *catalog_match(const catalog *cases, const finding *found) {
  const char *name = NULL;
  int best = 0;
  for (size_t i = 0; i < cases->count; i++) {
    int score = resemblance(&cases->items[i], found);
    if (score > best) {
      best = score;
      name = cases->items[i].name;
    }
  }
  return name;
}
