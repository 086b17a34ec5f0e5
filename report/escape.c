#include "report/escape.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the UTF-8 sequence here, or 0 if it is malformed, a control character, or not a
 * character in XML. */
static size_t printable_length(const unsigned char *text) {
  if (*text < 0x80)
    return (*text >= ' ' && *text != 0x7f) || *text == '\t' || *text == '\n';
  size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
  unsigned code = *text & (0xffU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  static const unsigned smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) && (code | 1) != 0xffff;
  return *text >= 0xc0 && code >= smallest[length] && is_character ? length : 0;
}

static void write_character(FILE *out, escape_style style, unsigned char c) {
  static const char *const special[] = {[ESCAPE_TERMINAL] = "\n\t",
                                        [ESCAPE_XML] = "<>&\"'",
                                        [ESCAPE_MARKDOWN] = "\n<>&\\`*_[]|~#!$@:",
                                        [ESCAPE_GITHUB_MESSAGE] = "%\n",
                                        [ESCAPE_GITHUB_PROPERTY] = "%\n:,"};
  if (style == ESCAPE_URI ? isalnum(c) || strchr("/-._~", c) : !strchr(special[style], c))
    putc_unlocked(c, out);
  else if (style == ESCAPE_TERMINAL)
    putc_unlocked(' ', out);
  else
    fprintf(out, style == ESCAPE_XML || style == ESCAPE_MARKDOWN ? "&#%d;" : "%%%02X", c);
}

void escape_write(FILE *out, escape_style style, const char *text) {
  for (const unsigned char *at = (const unsigned char *)text; at && *at;) {
    size_t length = style == ESCAPE_URI ? 1 : printable_length(at);
    if (length == 0)
      fputs(REPLACEMENT, out);
    else if (length == 1)
      write_character(out, style, *at);
    else
      fwrite(at, 1, length, out);
    at += length ? length : 1;
  }
}

const char *escape_text(arena *memory, escape_style style, const char *text) {
  text_buffer buffer;
  escape_write(text_buffer_open(&buffer), style, text);
  return text_buffer_close(&buffer, memory);
}

json_t *escape_json(const char *text) {
  json_t *value = text ? json_string(text) : json_null();
  if (value)
    return value;
  arena *scratch = arena_create();
  value = json_string(escape_text(scratch, ESCAPE_TERMINAL, text));
  arena_destroy(scratch);
  return value;
}

const char *skip_byte_order_mark(const char *text) {
  return strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3;
}

const char *shell_quote(arena *memory, const char *word) {
  bool is_plain = *word;
  for (const char *c = word; *c; c++)
    is_plain &= isalnum((unsigned char)*c) || strchr("/-._+=:,@%", *c);
  if (is_plain)
    return arena_strdup(memory, word);
  char *quoted = ARENA_NEW(memory, char, 4 * strlen(word) + 3), *end = stpcpy(quoted, "'");
  for (; *word; word++)
    end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
  *end = '\'';
  return quoted;
}

FILE *text_buffer_open(text_buffer *buffer) {
  buffer->out = open_memstream(&buffer->text, &buffer->size);
  if (!buffer->out)
    arena_fail();
  return buffer->out;
}

const char *text_buffer_close(text_buffer *buffer, arena *memory) {
  if (fclose(buffer->out) != 0)
    arena_fail();
  const char *text = arena_strdup(memory, buffer->text);
  free(buffer->text);
  return text;
}
