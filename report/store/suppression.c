#include "report/store/suppression.h"

#include "report/escape.h"
#include "symbolize/names.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FUNCTION = 1, SOURCE_FILE = 2, MODULE = 4, ANY_FRAME = 8, MAX_LINE_LENGTH = 4096 };

static const char built_in[] =
    "*:function:*ieeeck*\n"       /* LAPACK: are there infinities and NaNs? */
    "*:under:H5T__init_native*\n" /* HDF5: how are floats laid out? */
    "*:under:H5T__init_inf\n"
    "*:under:H5T_init\n"
    "*:under:H5_init_library\n"
    "*:under:H5open\n"
    "divide-by-zero:function:VecSetInf\n" /* PETSc, however it is built */
    "divide-by-zero:function:VecFlag\n";

static char *trim(char *text) {
  text += strspn(text, " \t\r\n");
  char *end = strchr(text, '\0');
  while (end > text && strchr(" \t\r\n", end[-1]))
    *--end = '\0';
  return text;
}

/* Takes "WORD:" off the front. */
static bool take_word(char **text, const char *word) {
  size_t length = strlen(word);
  if (strncasecmp(*text, word, length) != 0)
    return false;
  char *colon = *text + length + strspn(*text + length, " \t");
  if (colon[0] != ':' || colon[1] == ':')
    return false;
  *text = trim(colon + 1);
  return true;
}

static bool take_number(char **text, int64_t *number) {
  errno = 0;
  bool is_digit = isdigit((unsigned char)**text);
  *number = strtoll(*text, text, 10);
  return is_digit && errno == 0 && *number > 0;
}

static const char *take_kind(char **text, suppression *rule, arena *memory) {
  for (finding_kind kind = KIND_OTHER + 1; kind < KIND_COUNT && !rule->kind; kind++) {
    if (!take_word(text, kind_rows[kind].name))
      continue;
    rule->kind = kind;
    if (!kind_rows[kind].can_resume)
      return arena_printf(memory, "a program cannot run on past %s, so it cannot be suppressed",
                          kind_rows[kind].name);
  }
  if (rule->kind || take_word(text, "*") || (rule->only_discarded = take_word(text, "discarded")))
    return NULL;
  if (!strchr(*text, ':'))
    return "expected KIND:PATTERN, such as invalid:my_function";
  return arena_printf(
      memory,
      "unknown kind '%.*s': use invalid, divide-by-zero, overflow, underflow, denormal, "
      "printed, discarded or *",
      (int)strcspn(*text, ":"), *text);
}

static const char *take_limit(char *text, suppression *rule) {
  char *limit = strcasestr(text, "max=");
  if (!limit || (limit > text && !strchr(" \t", limit[-1])))
    return NULL;
  *limit = '\0';
  limit += strlen("max=");
  return take_number(&limit, &rule->largest_count) && !*limit
             ? NULL
             : "max= takes a whole number from 1 up, and ends the line";
}

static const char *take_lines(char *text, suppression *rule) {
  char *colon = strrchr(text, ':');
  if (!colon || (colon > text && colon[-1] == ':'))
    return NULL;
  char *lines = trim(colon + 1);
  *colon = '\0';
  bool is_sound = take_number(&lines, &rule->first_line);
  rule->last_line = rule->first_line;
  if (is_sound && *lines == '-') {
    lines++;
    is_sound = take_number(&lines, &rule->last_line) && rule->last_line >= rule->first_line;
  }
  return is_sound && !*lines ? NULL
                             : "expected function:, file:, module: or under: before the pattern, "
                               "or :LINE or :FIRST-LAST after it";
}

static const char *parse_rule(char *text, suppression *rule, arena *memory) {
  const char *problem = take_kind(&text, rule, memory);
  if (problem)
    return problem;
  rule->targets = take_word(&text, "under") ? ANY_FRAME : 0;
  rule->targets |= take_word(&text, "function") ? FUNCTION
                   : take_word(&text, "file")   ? SOURCE_FILE
                   : take_word(&text, "module") ? MODULE
                                                : FUNCTION | SOURCE_FILE | MODULE;
  if ((problem = take_limit(text, rule)) || (problem = take_lines(text, rule)))
    return problem;
  /* A pattern always matches a whole name, so the sanitizers' anchors add nothing. */
  text = trim(text + (*text == '^'));
  text[strcspn(text, "$")] = '\0';
  rule->pattern = text;
  const char *last_word = strrchr(text, ' ');
  if (last_word && !last_word[1 + strspn(last_word + 1, "0123456789")])
    return "write a largest count as max=N, and a line as FILE:N";
  return *text ? NULL : "the pattern is empty; use * for any";
}

/* A comment starts a line or follows a space: "{lambda#1}" is a name. */
static void drop_comment(char *line) {
  for (char *mark = line; (mark = strchr(mark, '#')); mark++)
    if (mark == line || strchr(" \t", mark[-1])) {
      *mark = '\0';
      return;
    }
}

bool suppressions_parse(FILE *in, const char *name, arena *memory, suppression_list *rules,
                        FILE *errors) {
  bool is_sound = true;
  char line[MAX_LINE_LENGTH];
  for (long number = 1, ended = false; !ended; number++) {
    size_t length = 0;
    int c;
    while ((c = getc(in)) != EOF && c && c != '\n' && c != '\r' && length + 1 < sizeof line)
      line[length++] = (char)c;
    line[length] = '\0';
    if (c == '\r' && (c = getc(in)) != '\n' && c != EOF)
      ungetc(c, in), c = '\n';
    ended = c != '\n';
    const char *problem = ferror(in)          ? strerror(errno)
                          : c == '\0'         ? "this is not text in UTF-8"
                          : ended && c != EOF ? "the line is longer than 4095 bytes"
                                              : NULL;
    char *text = line + (skip_byte_order_mark(line) - line);
    drop_comment(text);
    text = trim(text);
    if (!problem && !*text)
      continue;
    suppression rule = {.description =
                            arena_printf(memory, "%s (%s:%ld)", text, file_name(name), number)};
    problem = problem ? problem : parse_rule(arena_strdup(memory, text), &rule, memory);
    if (!problem)
      *LIST_ADD(memory, *rules) = rule;
    else if (errors)
      fprintf(errors, "fpe: %s:%ld: %s\n", name, number,
              escape_text(memory, ESCAPE_TERMINAL, problem));
    is_sound &= !problem;
  }
  return is_sound;
}

bool suppressions_read(const char *path, arena *memory, suppression_list *rules, FILE *errors) {
  FILE *in = fopen(path, "re");
  if (!in) {
    if (errors)
      fprintf(errors, "fpe: cannot read the suppressions in %s: %s\n", path, strerror(errno));
    return false;
  }
  bool is_sound = suppressions_parse(in, path, memory, rules, errors);
  fclose(in);
  return is_sound;
}

/* Only * is special: fnmatch would misread "operator[]". `length` is the text's. */
static bool glob_matches(const char *pattern, const char *text, size_t length, bool any_case) {
  const char *star = NULL, *retry = NULL, *end = text + length;
  while (text < end) {
    if (*pattern == '*') {
      star = ++pattern;
      retry = text;
    } else if (*text == (any_case ? tolower((unsigned char)*pattern) : *pattern) ||
               *text == *pattern) {
      pattern++, text++;
    } else if (star) {
      pattern = star;
      text = ++retry;
    } else {
      return false;
    }
  }
  return !pattern[strspn(pattern, "*")];
}

/* The whole name, or what follows any of its separators. */
static bool tail_matches(const char *pattern, const char *name, size_t length,
                         const char *separator, bool any_case) {
  for (const char *tail = name; tail && tail < name + length;) {
    if (glob_matches(pattern, tail, length - (size_t)(tail - name), any_case))
      return true;
    tail = strstr(tail, separator);
    tail = tail ? tail + strlen(separator) : NULL;
  }
  return false;
}

/* Fortran's names may be written in capitals, or with the linker's underscore, and templates
 * without their arguments. */
static bool function_matches(const char *pattern, const char *name) {
  bool any_case = !strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (tail_matches(pattern, name, strlen(name), "::", any_case))
    return true;
  char bare[MAX_LINE_LENGTH];
  if (strlen(name) + sizeof "_" > sizeof bare)
    return false;
  size_t length = strlen(name_without_templates(name, bare));
  memcpy(bare + length, "_", sizeof "_");
  return tail_matches(pattern, bare, length, "::", any_case) ||
         (any_case && tail_matches(pattern, bare, length + 1, "::", true));
}

/* "libfoo.so" stands for libfoo.so.3.1 as well. */
static bool module_matches(const char *pattern, const char *path) {
  const char *version = strstr(file_name(path), ".so.");
  return tail_matches(pattern, path, strlen(path), "/", false) ||
         (version && tail_matches(pattern, path, (size_t)(version - path) + 3, "/", false));
}

static bool frame_matches(const suppression *rule, const frame *place) {
  const char *pattern = rule->pattern;
  if (rule->first_line && (place->line < rule->first_line || place->line > rule->last_line))
    return false;
  return !strcmp(pattern, "*") ||
         (rule->targets & FUNCTION && place->function &&
          function_matches(pattern, place->function)) ||
         (rule->targets & SOURCE_FILE && place->file &&
          tail_matches(pattern, place->file, strlen(place->file), "/", false)) ||
         (rule->targets & MODULE && place->module && module_matches(pattern, place->module));
}

bool suppression_matches(const suppression *rule, const finding *found) {
  /* A rule for any kind is about arithmetic: a STOP must be named. */
  if ((found->kind == KIND_STOP && rule->kind != KIND_STOP) || !kind_rows[found->kind].can_resume ||
      (rule->kind && rule->kind != found->kind) ||
      (rule->only_discarded && found->verdict != VERDICT_DISCARDED))
    return false;
  const frame *blamed = finding_blame(found);
  LIST_EACH(place, found->frames) {
    if ((place <= blamed || rule->targets & ANY_FRAME) && frame_matches(rule, place))
      return true;
    if (found->has_other_stacks && !place->inlined) /* the rest are not those of every hit */
      break;
  }
  return false;
}

void suppressions_apply(suppression_list rules, finding *found) {
  LIST_EACH(rule, rules) {
    if (found->suppressed_by || !suppression_matches(rule, found))
      continue;
    found->suppressed = true;
    found->suppressed_by = rule->description;
    found->largest_count = rule->largest_count;
  }
}

bool finding_is_deliberate_probe(const finding *found, arena *memory) {
  suppression_list rules = {0};
  FILE *in = fmemopen((void *)built_in, strlen(built_in), "r");
  if (!in)
    arena_fail();
  suppressions_parse(in, "built in", memory, &rules, stderr);
  fclose(in);
  finding copy = *found;
  suppressions_apply(rules, &copy);
  return copy.suppressed_by != found->suppressed_by;
}
