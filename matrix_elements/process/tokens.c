#include "matrix_elements/process/tokens.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n\v\f"
#define WORD_ENDS SPACE ";#"
#define MARKS "<>=/@$|,();[]{}!#"

enum { LOOKAHEAD = 4 };

static size_t token_length(const char *text) {
  if (*text == '{')
    return strcspn(text, "}") + (strchr(text, '}') != NULL);
  if (!strchr(MARKS, *text))
    return strcspn(text, SPACE MARKS);
  return (strchr("<>=!", *text) && text[1] == '=') || (*text == '$' && text[1] == '$') ? 2 : 1;
}

/* A copy without what editors, web pages and MadGraph's own files put into a text. */
static char *text_clean(pool *p, const char *text) {
  static const char *const swaps[][2] = {
      {"\\\r\n", ""},        {"\\\n", ""},
      {"MG5_aMC>", ";"},     {"\xef\xbb\xbf", ""}, /* a byte order mark */
      {"\xc2\xa0", " "},                           /* a blank that does not break */
      {"\xe2\x88\x92", "-"},                       /* a minus sign */
  };
  char *clean = pool_take(p, strlen(text) + 1, 1), *end = clean;
  while (*text) {
    size_t i = 0, count = sizeof swaps / sizeof *swaps;
    while (i < count && strncmp(text, swaps[i][0], strlen(swaps[i][0])) != 0)
      i++;
    if (i < count) {
      end = stpcpy(end, swaps[i][1]);
      text += strlen(swaps[i][0]);
    } else {
      *end++ = *text++;
    }
  }
  return clean;
}

bool token_is_among(const char *token, const char *list) {
  for (size_t length; *list; list += length + (list[length] == ' '))
    if ((length = strcspn(list, " ")) == strlen(token) && strncasecmp(list, token, length) == 0)
      return true;
  return false;
}

bool token_is_command(const char *token) {
  return token_is_among(token, "import set display output launch done exit quit check "
                               "compute_widths convert customize_model install load save");
}

/* An option of a process may stand anywhere in it. These change no diagram. */
static const char *option_skip(pool *p, const char *text) {
  const char *option = text_format(p, "%.*s", (int)strcspn(text, WORD_ENDS), text);
  if (!token_is_among(option, "--no_warning --no_warning=duplicate --optimize"))
    pool_fail(p, FPE_ME_UNSUPPORTED, "the option %.40s is not supported", option);
  return text + strlen(option);
}

tokens tokens_read(pool *p, const char *text) {
  if (strnlen(text, PROCESS_MAX_TEXT + 1) > PROCESS_MAX_TEXT)
    pool_fail(p, FPE_ME_TOO_LARGE, "the process is longer than %d characters", PROCESS_MAX_TEXT);
  text = text_clean(p, text);
  const char **list = pool_take(p, strlen(text) + 1 + LOOKAHEAD, sizeof *list), **end = list;
  const char *first = NULL; /* of the statement */
  for (bool starts_line = false; *text;) {
    const bool is_command = first && token_is_command(first);
    if (*text == '#') {
      text += strcspn(text, "\r\n");
    } else if (strchr(SPACE, *text)) {
      starts_line |= strchr("\r\n", *text++) != NULL;
    } else if (!is_command && strncmp(text, "--", 2) == 0) {
      text = option_skip(p, text);
    } else {
      const bool is_whole_word = is_command && !starts_line && *text != ';';
      size_t length = is_whole_word ? strcspn(text, WORD_ENDS) : token_length(text);
      const char *token = text_format(p, "%.*s", (int)length, text);
      if (first && starts_line &&
          (is_command || token_is(first, "define") || token_is_command(token) ||
           token_is_among(token, "define generate add"))) {
        *end++ = ";";
        first = NULL;
      }
      first = token_is(token, ";") ? NULL : first ? first : token;
      *end++ = token;
      text += length;
      starts_line = false;
    }
  }
  if (first && token_is_command(first))
    *end++ = ";";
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
