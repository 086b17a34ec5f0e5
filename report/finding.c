#include "report/finding.h"

#include "report/escape.h"
#include "symbolize/debugfile.h"
#include "symbolize/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { EXCERPT_MARGIN = 2, MAX_SOURCE_WIDTH = 400 };

static bool is_in_system_folder(const frame *place) {
  return place->is_script || !strcmp(place->module ?: "", GENERATED_MODULE) ||
         path_is_system(place->module) || path_is_system(place->file);
}

static bool is_a_librarys(const frame *place) {
  return place->system;
}

typedef bool frame_test(const frame *place);

static const frame *find_blame(const finding *found, frame_test *is_library) {
  static const frame nowhere;
  const frame *library = NULL;
  LIST_EACH(place, found->frames) {
    if (place->runtime || !place->module)
      continue;
    if (!is_library(place))
      return place;
    library = library ? library : place;
  }
  return library ? library : found->frames.count ? found->frames.items : &nowhere;
}

const frame *finding_blame(const finding *found) {
  return find_blame(found, is_a_librarys);
}

bool finding_fails(const finding *found) {
  return !found->suppressed && !found->is_in_baseline && found->kind != KIND_TERMINATED;
}

const char *finding_kind_name(const finding *found) {
  return found->kind == KIND_OTHER ? found->stored_kind : kind_rows[found->kind].name;
}

bool finding_is_stopped_thread(const finding *found) {
  return found->kind == KIND_TIMEOUT || found->kind == KIND_TERMINATED;
}

const char *finding_site_kind(const finding *found) {
  return found->kind == KIND_BUS ? kind_rows[KIND_SEGV].name : finding_kind_name(found);
}

const char *verdict_name(finding_verdict verdict) {
  static const char *const names[] = {
      [VERDICT_USED] = "used", [VERDICT_UNKNOWN] = "unknown", [VERDICT_DISCARDED] = "discarded"};
  return names[verdict];
}

finding_verdict verdict_find(const char *name) {
  for (finding_verdict verdict = VERDICT_USED; name && verdict <= VERDICT_DISCARDED; verdict++)
    if (!strcmp(verdict_name(verdict), name))
      return verdict;
  return name ? VERDICT_UNKNOWN : VERDICT_NONE;
}

int finding_gravity(const finding *found) {
  return found->verdict == VERDICT_DISCARDED ? 0 : found->verdict == VERDICT_UNKNOWN ? 1 : 2;
}

void finding_note(finding *found, arena *memory, note_topic topic, const char *sentence) {
  if (!sentence || !*sentence)
    return;
  LIST_EACH(each, found->notes)
    if (!strcmp(each->text, sentence))
      return;
  *LIST_ADD(memory, found->notes) = (note){topic, arena_strdup(memory, sentence)};
}

bool finding_has_note(const finding *found, note_topic topic) {
  LIST_EACH(each, found->notes)
    if (each->topic == topic)
      return true;
  return false;
}

/* Without -g, the linker's name still tells. */
bool frame_is_fortran(const frame *place) {
  static const char *const compilers[] = {"*Fortran*", "*flang*", "*F90*", "*ifx*", NULL};
  static const char *const files[] = {"*.[fF]", "*.[fF][0-9][0-9]", "*.[fF][oO][rR]", NULL};
  return place->compiler
             ? text_matches_any(place->compiler, compilers) || text_matches_any(place->file, files)
             : place->has_fortran_name;
}

static bool is_name_character(char c) {
  return isalnum((unsigned char)c) || c == '_';
}

/* Whether what follows a name is an assignment to it or to one of its elements. */
static bool is_assignment(const char *rest) {
  for (int depth = 0; *rest && (depth > 0 || strchr(" \t([", *rest)); rest++)
    depth += (*rest == '(' || *rest == '[') - (*rest == ')' || *rest == ']');
  return rest[0] == '=' && rest[1] != '=';
}

bool finding_reads(const finding *found, const char *name) {
  const char *line = found->source;
  size_t length = strlen(name);
  for (const char *at = line; at && length && (at = strcasestr(at, name)); at += length)
    if ((at == line || !is_name_character(at[-1])) && !is_name_character(at[length]) &&
        !is_assignment(at + length))
      return true;
  return false;
}

/* FNV-1a. White space is left out, so that indenting a line changes nothing. */
static uint64_t hash_text(uint64_t hash, const char *text) {
  const uint64_t prime = 0x100000001b3;
  for (; text && *text; text++)
    if (!isspace((unsigned char)*text))
      hash = (hash ^ (unsigned char)*text) * prime;
  return (hash ^ 0xff) * prime;
}

static const uint64_t HASH_START = 0xcbf29ce484222325;

/* Sets `source` and `excerpt`. Gives how many earlier lines of the function have the same text. */
static int64_t read_source(finding *found, const frame *blamed, FILE *file, arena *memory) {
  LIST(uint64_t) earlier = {0};
  arena *scratch = arena_create();
  char *line = NULL;
  size_t capacity = 0;
  found->excerpt_line = blamed->line > EXCERPT_MARGIN ? blamed->line - EXCERPT_MARGIN : 1;
  for (int64_t number = 1;
       number - EXCERPT_MARGIN <= blamed->line && getline(&line, &capacity, file) >= 0; number++) {
    line[strcspn(line, "\r\n")] = '\0';
    line[strnlen(line, MAX_SOURCE_WIDTH)] = '\0';
    const char *text = skip_byte_order_mark(line);
    if (number >= blamed->function_line && number < blamed->line)
      *LIST_ADD(scratch, earlier) = hash_text(HASH_START, text);
    if (number >= found->excerpt_line)
      *LIST_ADD(memory, found->excerpt) = arena_strdup(memory, text);
    if (number == blamed->line)
      found->source = found->excerpt.items[found->excerpt.count - 1];
  }
  int64_t twins = 0;
  uint64_t own = hash_text(HASH_START, found->source);
  LIST_EACH(hash, earlier)
    twins += *hash == own;
  free(line);
  arena_destroy(scratch);
  return twins;
}

static bool is_newer_than_binary(FILE *source, const char *binary) {
  struct stat edited, built;
  return binary && fstat(fileno(source), &edited) == 0 && stat(binary, &built) == 0 &&
         (edited.st_mtim.tv_sec != built.st_mtim.tv_sec
              ? edited.st_mtim.tv_sec > built.st_mtim.tv_sec
              : edited.st_mtim.tv_nsec > built.st_mtim.tv_nsec);
}

/* Reads the blamed line, and gives the steadiest thing known that tells it from the function's
 * other lines: its text, else its distance from the function's start. */
static const char *identify_line(finding *found, const frame *blamed, arena *memory) {
  FILE *file = blamed->file && blamed->line > 0 ? file_read_regular(blamed->file) : NULL;
  found->source = NULL;
  found->excerpt = (string_list){0};
  if (file) {
    int64_t twins = read_source(found, blamed, file, memory);
    if (!blamed->is_script && is_newer_than_binary(file, blamed->module))
      finding_note(found, memory, NOTE_OTHER,
                   arena_printf(memory,
                                "%s is newer than %s, so its text may not be what was compiled.",
                                file_name(blamed->file), file_name(blamed->module)));
    fclose(file);
    if (found->source)
      return arena_printf(memory, "%s#%" PRId64, found->source, twins);
  }
  if (blamed->line > 0)
    return arena_printf(memory, "%" PRIu64,
                        (uint64_t)blamed->line - (uint64_t)blamed->function_line);
  return arena_printf(memory, "+%" PRIx64,
                      blamed->function ? blamed->symbol_offset : blamed->offset);
}

static void complete(finding *found, const char *kind, frame_test *is_library, arena *memory) {
  const frame *blamed = find_blame(found, is_library);
  size_t depth = found->frames.count ? (size_t)(blamed - found->frames.items) : 0;
  found->called = depth > 0 ? blamed[-1].function : NULL;
  size_t above = depth + 1;
  while (above < found->frames.count && found->frames.items[above].is_script)
    above++;
  const frame *caller = above < found->frames.count ? &found->frames.items[above] : NULL;
  const char *parts[] = {
      kind, blamed->function, file_name(blamed->file ? blamed->file : blamed->module),
      identify_line(found, blamed, memory),
      caller && !caller->runtime && !is_library(caller) ? caller->function : NULL};
  uint64_t hash = HASH_START;
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    hash = hash_text(hash, parts[i]);
  /* A baseline that excuses one printed NaN must not excuse another. */
  if (found->kind == KIND_PRINTED)
    hash =
        hash_text(hash_text(hash_text(hash, found->is_on_nan ? "NaN" : ""), found->origin.function),
                  found->origin.text);
  found->fingerprint = arena_printf(memory, "%016" PRIx64, hash);
}

void finding_complete(finding *found, arena *memory) {
  finding by_folder = {.kind = found->kind,
                       .stored_kind = found->stored_kind,
                       .frames = found->frames,
                       .is_on_nan = found->is_on_nan,
                       .origin = found->origin};
  bool differs = found->kind == KIND_BUS;
  LIST_EACH(place, found->frames)
    differs |= place->system != is_in_system_folder(place);
  if (differs)
    complete(&by_folder, finding_kind_name(found), is_in_system_folder, memory);
  complete(found, finding_site_kind(found), is_a_librarys, memory);
  found->other_fingerprint = differs && strcmp(by_folder.fingerprint, found->fingerprint) != 0
                                 ? by_folder.fingerprint
                                 : NULL;
}

const frame *origin_blame(const finding_origin *origin) {
  return finding_blame(&(finding){.frames = origin->frames});
}

void origin_complete(finding_origin *origin, arena *memory) {
  finding there = {.kind = KIND_INVALID, .frames = origin->frames};
  finding_complete(&there, memory);
  const frame *blamed = origin_blame(origin);
  origin->function = blamed->function;
  origin->file = blamed->file;
  origin->line = blamed->line;
  origin->text = there.source;
  origin->called = there.called;
}

const char *origin_source_name(enum fpe_origin_source source) {
  static const char *const names[FPE_ORIGIN_SOURCES] = {
      [FPE_ORIGIN_UNKNOWN] = "other", [FPE_ORIGIN_STACK] = "stack",
      [FPE_ORIGIN_HEAP] = "heap",     [FPE_ORIGIN_MADE] = "made",
      [FPE_ORIGIN_PARSED] = "parsed", [FPE_ORIGIN_RECEIVED] = "received",
      [FPE_ORIGIN_READ] = "read"};
  return names[source < FPE_ORIGIN_SOURCES ? source : FPE_ORIGIN_UNKNOWN];
}

enum fpe_origin_source origin_source_find(const char *name) {
  enum fpe_origin_source source = FPE_ORIGIN_SOURCES - 1;
  while (source != FPE_ORIGIN_UNKNOWN && strcmp(origin_source_name(source), name) != 0)
    source--;
  return source;
}
