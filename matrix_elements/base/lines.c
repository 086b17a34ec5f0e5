#include "matrix_elements/base/lines.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "matrix_elements/base/error.h"

void line_reader_start(line_reader *lines, FILE *file, const char *name) {
  lines->file = file;
  lines->name = name;
  lines->number = lines->next = lines->filled = 0;
  lines->cut = false;
}

/* The end of the next line, or of as much of it as fits. NULL if nothing is left. */
static char *line_end_find(line_reader *lines) {
  for (;;) {
    size_t held = lines->filled - lines->next;
    char *end = memchr(lines->buffer + lines->next, '\n', held);
    if (end)
      return end;
    memmove(lines->buffer, lines->buffer + lines->next, held);
    size_t added = fread(lines->buffer + held, 1, LINE_LIMIT - held, lines->file);
    lines->next = 0;
    lines->filled = held + added;
    if (added == 0)
      return held && !ferror(lines->file) ? lines->buffer + held : NULL;
  }
}

bool line_reader_next(line_reader *lines) {
  bool rest_of_cut_line;
  do {
    rest_of_cut_line = lines->cut;
    lines->end = line_end_find(lines);
    if (!lines->end)
      return false;
    lines->text = lines->buffer + lines->next;
    size_t position = (size_t)(lines->end - lines->buffer);
    char *carriage = memchr(lines->text, '\r', position - lines->next);
    if (carriage) {
      if (carriage + 1 < lines->end) /* not the CR of a CRLF */
        position = (size_t)(carriage - lines->buffer);
      lines->end = carriage;
    }
    lines->cut = lines->end - lines->text == LINE_LIMIT;
    lines->next = position < lines->filled ? position + 1 : position;
  } while (rest_of_cut_line);

  *lines->end = '\0';
  lines->number++;
  if (strncmp(lines->text, "\xef\xbb\xbf", 3) == 0)
    lines->text += 3;
  return true;
}

fpe_me_code line_reader_finish(const line_reader *lines, fpe_me_error *error) {
  if (!ferror(lines->file))
    return FPE_ME_OK;
  return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot read %s after line %zu: %s", lines->name,
                     lines->number, strerror(errno));
}

fpe_me_code line_reader_fail(const line_reader *lines, fpe_me_error *error, const char *format,
                             ...) {
  fpe_me_error cause;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause.message, sizeof cause.message, format, arguments);
  va_end(arguments);
  for (char *c = cause.message; *c; c++) /* The cause may quote a binary file. */
    if ((unsigned char)*c < ' ')
      *c = '?';
  return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s, line %zu: %s", lines->name, lines->number,
                     cause.message);
}

/* Not tolower: the caller's locale may be Turkish. */
static int lower(char c) {
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

const char *text_after(const char *text, const char *word) {
  for (; *word; text++, word++)
    if (lower(*text) != lower(*word))
      return NULL;
  return text;
}

int text_word_length(const char *text) {
  size_t length = strcspn(text, " \t");
  return length < 40 ? (int)length : 40;
}
