/* Keeps names and source text as text, whatever they hold and wherever they are written. */
#ifndef REPORT_ESCAPE_H
#define REPORT_ESCAPE_H

#include "common/arena.h"

#include <jansson.h>
#include <stdio.h>

/* In each style, a control character or a byte that is not UTF-8 becomes U+FFFD. */
typedef enum escape_style {
  ESCAPE_TERMINAL, /* on one line */
  ESCAPE_XML,      /* and HTML, also in attributes */
  ESCAPE_MARKDOWN, /* on one line, also in a table */
  ESCAPE_GITHUB_MESSAGE,
  ESCAPE_GITHUB_PROPERTY,
  ESCAPE_URI,
} escape_style;

/* A NULL text is an empty one. */
void escape_write(FILE *out, escape_style style, const char *text);
const char *escape_text(arena *memory, escape_style style, const char *text);

/* A JSON string, with U+FFFD for bytes that are not UTF-8; null for NULL. */
json_t *escape_json(const char *text);

const char *skip_byte_order_mark(const char *text);

/* The word itself if it is plain, or else in single quotes. */
const char *shell_quote(arena *memory, const char *word);

/* A stream whose text is copied into an arena when it is closed. */
typedef struct text_buffer {
  FILE *out;
  char *text;
  size_t size;
} text_buffer;

FILE *text_buffer_open(text_buffer *buffer);
const char *text_buffer_close(text_buffer *buffer, arena *memory);

#endif
