#include "common/options.h"

#include "common/exceptions.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TRAPS = TRAP_INVALID | TRAP_DIVIDE_BY_ZERO | TRAP_OVERFLOW, MAX_COUNT = 1000000 };

#define FIELD(name) offsetof(struct options, name), sizeof((struct options *)0)->name

// clang-format off
const struct option_row option_rows[] = {
    {"out", "out", "DIR", OPTION_PATH, OPTION_EVERYWHERE, false, FIELD(out),
     "keep the records in DIR, for `fpe report`"},
    {"trap", "trap", "LIST", OPTION_TRAPS, OPTION_EVERYWHERE, true, FIELD(traps),
     "what to trap: invalid,divide-by-zero,overflow (the default),\n"
     "underflow, denormal; or none, to report crashes only"},
    {"keep_going", "keep-going", "", OPTION_SWITCH, OPTION_EVERYWHERE, true, FIELD(keep_going),
     "run on with the IEEE result, and report each site once at the end"},
    {"origins", "origins", "", OPTION_SWITCH, OPTION_EVERYWHERE, true, FIELD(origins),
     "keep going, say where each NaN was made or came in, and report\n"
     "those that are printed"},
    {"suppressions", "suppressions", "FILE", OPTION_PATH, OPTION_EVERYWHERE, true,
     FIELD(suppressions), "sites that run on and do not fail the run"},
    {"only", "only", "GLOB", OPTION_TEXT, OPTION_EVERYWHERE, true, FIELD(only),
     "watch only the programs whose name or path matches"},
    {"library", "library", "DIR", OPTION_PATHS, OPTION_EVERYWHERE, true, FIELD(library),
     "code under DIR is a library's, not yours; may be repeated"},
    {"poison", "poison", "", OPTION_SWITCH, OPTION_EVERYWHERE, true, FIELD(poison),
     "fill fresh heap and unused stack with signalling NaNs"},
    {"poison_entries", "poison-entries", "N", OPTION_COUNT, OPTION_EVERYWHERE, true,
     FIELD(poison_entries), "fill the stack on the first N entries to each function (100)"},
    {"poison_floats", "poison-floats", "", OPTION_SWITCH, OPTION_EVERYWHERE, true,
     FIELD(poison_floats), "use the poison for floats everywhere, which doubles may not trap on"},
    {"strict", "strict", "", OPTION_SWITCH, OPTION_EVERYWHERE, true, FIELD(strict),
     "watch interpreters and tools too"},
    {"quiet", "quiet", "", OPTION_SWITCH, OPTION_EVERYWHERE, false, FIELD(quiet),
     "print nothing until the command has ended"},
    {"repeat", "repeat", "N", OPTION_COUNT, OPTION_COMMAND_ONLY, false, FIELD(repeat),
     "run N times with the same input, and say how often each fault appears"},
    {"deadline", NULL, NULL, OPTION_TEXT, OPTION_VARIABLE_ONLY, false, FIELD(deadline), NULL},
    {"console", NULL, NULL, OPTION_TEXT, OPTION_VARIABLE_ONLY, false, FIELD(console), NULL},
    {"timeout", "timeout", "SECONDS", OPTION_COUNT, OPTION_PASSED_ON, true, FIELD(timeout),
     "then report where each thread is, end the job, and exit with 124"},
    {"engine", "engine", "", OPTION_SWITCH, OPTION_PASSED_ON, true, FIELD(engine),
     "have madevent use libfpe's matrix-element engine"},
    {0},
};
// clang-format on

// By bit number.
static const char *const trap_names[] = {"invalid", "denormal", "divide-by-zero", "overflow",
                                         "underflow"};
enum { TRAP_NAME_COUNT = sizeof trap_names / sizeof *trap_names };

void options_reset(struct options *options) {
  // Only the first byte of a text: this runs at the start of every process.
  for (const struct option_row *row = option_rows; row->name; row++)
    memset((char *)options + row->offset, 0, row->type == OPTION_COUNT ? row->size : 1);
  options->traps = DEFAULT_TRAPS;
}

static bool word_is(const char *word, size_t length, const char *name) {
  return strlen(name) == length && strncmp(word, name, length) == 0;
}

static bool traps_parse(const char *list, unsigned *traps) {
  *traps = 0;
  if (strcmp(list, "none") == 0)
    return true;
  do {
    size_t length = strcspn(list, ","), bit = 0;
    while (bit < TRAP_NAME_COUNT && !word_is(list, length, trap_names[bit]))
      bit++;
    if (bit == TRAP_NAME_COUNT)
      return false;
    *traps |= 1U << bit;
    list += length;
  } while (*list++);
  return true;
}

static bool count_parse(const char *digits, unsigned *count) {
  for (*count = 0; *digits >= '0' && *digits <= '9' && *count <= MAX_COUNT; digits++)
    *count = *count * 10 + (unsigned)(*digits - '0');
  return !*digits && *count >= 1 && *count <= MAX_COUNT;
}

bool options_set(struct options *options, const struct option_row *row, const char *value,
                 struct text *error) {
  void *field = (char *)options + row->offset;
  const char *expected = NULL;
  switch (row->type) {
  case OPTION_SWITCH:
    *(bool *)field = strcmp(value, "1") == 0 || strcmp(value, "true") == 0;
    if (!*(bool *)field && strcmp(value, "0") != 0 && strcmp(value, "false") != 0)
      expected = "0 or 1";
    break;
  case OPTION_COUNT:
    if (!count_parse(value, field))
      expected = "a number from 1 to 1000000";
    break;
  case OPTION_TRAPS:
    if (!traps_parse(value, field))
      expected = "none, or a list from invalid,divide-by-zero,overflow,underflow,denormal";
    break;
  case OPTION_TEXT:
  case OPTION_PATH:
  case OPTION_PATHS: {
    struct text copy = {field, row->size, row->type == OPTION_PATHS ? strlen(field) : 0, false};
    text_add(&copy, copy.length && *value ? ":" : "", value);
    if (copy.overflowed || !*value)
      expected = *value ? "a shorter value" : "a value";
  }
  }
  if (expected)
    text_add(error, row->name, " needs ", expected, ", not '", value, "'");
  return !expected;
}

static const struct option_row *row_find(const char *name, size_t length, struct text *error) {
  const struct option_row *row = option_rows;
  while (row->name && !word_is(name, length, row->name))
    row++;
  if (!row->name) {
    text_add(error, "unknown option '");
    text_add_bytes(error, name, length);
    text_add(error, "'; the options are");
    for (row = option_rows; row->scope == OPTION_EVERYWHERE; row++)
      text_add(error, row == option_rows ? " " : ", ", row->name);
    return NULL;
  }
  return row;
}

static bool scope_check(const struct options *options, const struct option_row *row,
                        struct text *error) {
  bool is_allowed =
      row->scope != OPTION_COMMAND_ONLY && (row->scope != OPTION_PASSED_ON || *options->console);
  if (!is_allowed)
    text_add(error, row->name, " works only as `fpe run --", row->flag, "`");
  return is_allowed;
}

bool options_parse(struct options *options, const char *text, struct text *error) {
  while (*(text += strspn(text, ":"))) {
    size_t length = strcspn(text, "=:");
    const struct option_row *row = row_find(text, length, error);
    if (!row || !scope_check(options, row, error))
      return false;
    text += length;
    char buffer[PATH_MAX + 1];
    struct text value = TEXT_ON(buffer);
    if (*text == '=') {
      for (text++; *text && *text != ':'; text++) {
        text += text[0] == '\\' && text[1];
        text_add_bytes(&value, text, 1);
      }
    } else if (row->type == OPTION_SWITCH) {
      text_add(&value, "1");
    }
    if (!options_set(options, row, buffer, error))
      return false;
  }
  return true;
}

bool options_anchor(struct options *options, bool *changed, struct text *error) {
  for (const struct option_row *row = option_rows; row->name; row++) {
    char *field = (char *)options + row->offset;
    if (row->type != OPTION_PATH && row->type != OPTION_PATHS)
      continue;
    char buffer[PATH_MAX + 1], here[PATH_MAX];
    struct text absolute = TEXT_ON(buffer);
    for (const char *path = field; *path;) {
      size_t length = strcspn(path, row->type == OPTION_PATHS ? ":" : "");
      if (length && *path != '/') {
        if (!getcwd(here, sizeof here)) {
          text_add(error, row->name, " is a relative path, and the working directory is gone");
          return false;
        }
        text_add(&absolute, here, "/");
        *changed = true;
      }
      length += path[length] == ':';
      text_add_bytes(&absolute, path, length);
      path += length;
    }
    *field = '\0';
    if (absolute.length && !options_set(options, row, buffer, error))
      return false;
  }
  return true;
}

const char *options_get(const struct options *options, const struct option_row *row,
                        char buffer[OPTIONS_MAX_VALUE]) {
  const char *field = (const char *)options + row->offset;
  struct text value = text_on(buffer, OPTIONS_MAX_VALUE);
  if (row->type == OPTION_COUNT) {
    if (*(const unsigned *)field)
      text_add_decimal(&value, *(const unsigned *)field);
  } else if (row->type != OPTION_TRAPS) {
    return !*field ? NULL : row->type == OPTION_SWITCH ? "1" : field;
  } else if (options->traps != DEFAULT_TRAPS) {
    for (unsigned bit = 0; bit < TRAP_NAME_COUNT; bit++)
      if (options->traps >> bit & 1)
        text_add(&value, value.length ? "," : "", trap_names[bit]);
    text_add(&value, options->traps ? "" : "none");
  }
  return value.length ? buffer : NULL;
}

void options_add_escaped(struct text *text, const char *value) {
  for (; *value; value++) {
    text_add(text, *value == ':' || *value == '\\' ? "\\" : "");
    text_add_bytes(text, value, 1);
  }
}

void options_format(const struct options *options, struct text *text) {
  size_t start = text->length;
  for (const struct option_row *row = option_rows; row->name; row++) {
    char buffer[OPTIONS_MAX_VALUE];
    const char *value = options_get(options, row, buffer);
    if (row->scope == OPTION_COMMAND_ONLY || !value)
      continue;
    text_add(text, text->length > start ? ":" : "", row->name, "=");
    options_add_escaped(text, value);
  }
}

bool options_select(const struct options *options, const char *path) {
  return !*options->only || fnmatch(options->only, file_name(path), 0) == 0 ||
         fnmatch(options->only, path, 0) == 0;
}

const char *options_trap_name(unsigned traps) {
  size_t bit = (size_t)__builtin_ctz(traps);
  return bit < TRAP_NAME_COUNT ? trap_names[bit] : "inexact";
}
