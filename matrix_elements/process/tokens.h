/* The words and marks of a process's text.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_TOKENS_H
#define FPE_ME_PROCESS_TOKENS_H

#include "matrix_elements/base/pool.h"

#include <strings.h>

enum { PROCESS_MAX_TEXT = 16384 };

/* A cursor in a list that ends with several "". A polarisation, with its braces, is one token. */
typedef const char *const *tokens;

/* Comments and options are left out. A ";" comes before a line that starts with "define",
 * "generate", "add" or a command, and after that of a definition or a command. Only blanks part a
 * command's words. */
tokens tokens_read(pool *p, const char *text);

/* Whether it is one of MadGraph's commands that make no process: see commands.h. */
bool token_is_command(const char *token);

/* Whether it is in a list that has a blank between its words. */
bool token_is_among(const char *token, const char *list);

bool token_is_word(const char *token);

/* Whether it is a whole number of at most six digits. */
bool token_is_number(const char *token, int *number);

static inline bool token_is(const char *token, const char *text) {
  return strcasecmp(token, text) == 0;
}

static inline bool tokens_take(tokens *at, const char *text) {
  bool is_there = token_is(**at, text);
  *at += is_there;
  return is_there;
}

/* Formats a string of any length. */
char *text_format(pool *p, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
