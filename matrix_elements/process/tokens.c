#include "matrix_elements/process/tokens.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n\v\f"
#define MARKS "<>=/@$|,();[]{}!#"

enum { LOOKAHEAD = 4 };

static size_t token_length(const char *text) {
  if (*text == '{')
    return strcspn(text, "}") + (strchr(text, '}') != NULL);
  if (!strchr(MARKS, *text))
    return strcspn(text, SPACE MARKS);
  return (strchr("<>=!", *text) && text[1] == '=') || (*text == '$' && text[1] == '$') ? 2 : 1;
}

tokens tokens_read(pool *p, const char *text) {
  if (strnlen(text, PROCESS_MAX_TEXT + 1) > PROCESS_MAX_TEXT)
    pool_fail(p, FPE_ME_TOO_LARGE, "the process is longer than %d characters", PROCESS_MAX_TEXT);
  const char **list = pool_take(p, strlen(text) + LOOKAHEAD, sizeof *list), **end = list;
  for (bool starts_line = false; *text;) {
    if (*text == '#') {
      text += strcspn(text, "\r\n");
    } else if (strchr(SPACE, *text)) {
      starts_line |= strchr("\r\n", *text++) != NULL;
    } else {
      size_t length = token_length(text);
      const char *token = text_format(p, "%.*s", (int)length, text);
      if (starts_line &&
          (token_is(token, "define") || token_is(token, "generate") || token_is(token, "add")))
        *end++ = ";";
      *end++ = token;
      text += length;
      starts_line = false;
    }
  }
  for (int i = 0; i < LOOKAHEAD; i++)
    *end++ = "";
  return list;
}

bool token_is_word(const char *token) {
  return !strchr(MARKS, *token);
}

bool token_is_number(const char *token, int *number) {
  const char *digits = token + (*token == '-');
  size_t length = strspn(digits, "0123456789");
  if (length == 0 || length > 6 || digits[length])
    return false;
  *number = (int)strtol(token, NULL, 10);
  return true;
}

char *text_format(pool *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = pool_take(p, size, 1);
  va_start(arguments, format);
  vsnprintf(text, size, format, arguments);
  va_end(arguments);
  return text;
}
