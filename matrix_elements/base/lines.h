/* Reads a text file line by line in constant memory. LF, CRLF and CR all end a line, the last line
 * needs no ending, and a UTF-8 byte order mark is dropped.
 *
 * The file and its name stay the caller's, and `text` is valid until the next line is read. */
#ifndef FPE_ME_BASE_LINES_H
#define FPE_ME_BASE_LINES_H

#include <stdbool.h>
#include <stdio.h>

#include "fpe/me.h"

enum { LINE_LIMIT = 65536 };

typedef struct line_reader {
  FILE *file;
  const char *name; /* for messages */
  size_t number;    /* of the current line, from 1 */
  char *text;       /* the current line, terminated, without its ending */
  char *end;        /* its terminator; a line may hold NUL bytes before that */
  bool cut;         /* it has LINE_LIMIT bytes or more, and this is only its beginning */
  size_t next, filled;
  char buffer[LINE_LIMIT + 1];
} line_reader;

void line_reader_start(line_reader *lines, FILE *file, const char *name);

/* False at the end of the file, or after a read error: ask line_reader_finish which. */
bool line_reader_next(line_reader *lines);
fpe_me_code line_reader_finish(const line_reader *lines, fpe_me_error *error);

/* Returns FPE_ME_BAD_ARGUMENT, with the message "NAME, line N: ...". */
fpe_me_code line_reader_fail(const line_reader *lines, fpe_me_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool text_is_blank(char c) {
  return c == ' ' || c == '\t';
}

static inline const char *text_skip_blanks(const char *text) {
  while (text_is_blank(*text))
    text++;
  return text;
}

/* If the text starts with `word` in any letter case, what follows it. Otherwise NULL. */
const char *text_after(const char *text, const char *word);

/* The length of the word that the text starts with, at most 40: for quoting with "%.*s". */
int text_word_length(const char *text);

#endif
