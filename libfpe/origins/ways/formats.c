#include "libfpe/origins/ways/formats.h"

#include <wchar.h>

struct reader {
  const char *at;
  bool is_wide;
  size_t next_position;
  struct format *format;
};

static inline int peek(const struct reader *reader) {
  return reader->is_wide ? *(const wchar_t *)reader->at : *reader->at;
}

static inline void skip(struct reader *reader) {
  reader->at += reader->is_wide ? sizeof(wchar_t) : 1;
}

static inline bool take(struct reader *reader, int letter) {
  if (peek(reader) != letter)
    return false;
  skip(reader);
  return true;
}

// Members of a set of the 64 characters from ' ' on, or from 'A' on.
#define SIGN(letter) (1ULL << ((letter) - ' '))
#define LETTER(letter) (1ULL << ((letter) - 'A'))

static inline bool is_in(int letter, int first, uint64_t set) {
  return letter >= first && letter - first < 64 && (set >> ((letter - first) & 63) & 1);
}

static inline size_t digits_take(struct reader *reader) {
  size_t number = 0;
  for (; peek(reader) >= '0' && peek(reader) <= '9'; skip(reader))
    number = number < PRECISION_NONE ? number * 10 + (size_t)(peek(reader) - '0') : number;
  return number;
}

// The number before a '$', or 0.
static inline size_t position_take(struct reader *reader) {
  const char *start = reader->at;
  const size_t position = digits_take(reader);
  if (take(reader, '$'))
    return position;
  reader->at = start;
  return 0;
}

static inline bool conversion_find(struct reader *reader) {
  for (; peek(reader); skip(reader))
    if (take(reader, '%') && peek(reader) != '%')
      return peek(reader);
  return false;
}

static inline void flags_skip(struct reader *reader) {
  while (is_in(peek(reader), ' ',
               SIGN(' ') | SIGN('+') | SIGN('-') | SIGN('#') | SIGN('0') | SIGN('\'') | SIGN('I')))
    skip(reader);
}

// The type of a number with this length, as scanf() has it.
static inline enum fpe_float_type length_take(struct reader *reader) {
  if (take(reader, 'l'))
    return take(reader, 'l') ? FPE_TYPE_EXTENDED : FPE_TYPE_DOUBLE;
  if (take(reader, 'L') || take(reader, 'q'))
    return FPE_TYPE_EXTENDED;
  if (take(reader, 'w')) {
    take(reader, 'f');
    digits_take(reader);
  }
  while (
      is_in(peek(reader), 'A', LETTER('h') | LETTER('j') | LETTER('z') | LETTER('Z') | LETTER('t')))
    skip(reader);
  return FPE_TYPE_FLOAT;
}

static inline bool is_for_number(int letter) {
  return is_in(letter, 'A',
               LETTER('a') | LETTER('e') | LETTER('f') | LETTER('g') | LETTER('A') | LETTER('E') |
                   LETTER('F') | LETTER('G'));
}

static inline bool is_for_word(int letter) {
  return is_in(letter, 'A',
               LETTER('d') | LETTER('i') | LETTER('o') | LETTER('u') | LETTER('x') | LETTER('X') |
                   LETTER('b') | LETTER('B') | LETTER('c') | LETTER('C') | LETTER('s') |
                   LETTER('S') | LETTER('p') | LETTER('n'));
}

static inline bool argument_add(struct reader *reader, size_t position,
                                struct format_argument argument) {
  struct format *format = reader->format;
  position = position ?: ++reader->next_position;
  if (position > MOST_FORMAT_ARGUMENTS)
    return false;
  while (format->count < position)
    format->arguments[format->count++] = (struct format_argument){0};
  format->arguments[position - 1] = argument;
  format->has_numbers |= argument.role == ROLE_NUMBER;
  return true;
}

static inline bool star_add(struct reader *reader) {
  return argument_add(reader, position_take(reader), (struct format_argument){0});
}

static inline bool printing_take(struct reader *reader) {
  const size_t position = position_take(reader);
  flags_skip(reader);
  if (take(reader, '*') && !star_add(reader))
    return false;
  digits_take(reader);
  const bool has_precision = take(reader, '.'), is_star = has_precision && take(reader, '*');
  if (is_star && !star_add(reader))
    return false;
  const size_t precision = has_precision ? digits_take(reader) : PRECISION_NONE;
  const enum fpe_float_type length = length_take(reader);
  const int letter = peek(reader);
  struct format_argument argument = {.precision = precision < PRECISION_NONE ? (uint16_t)precision
                                                                             : PRECISION_NONE};
  argument.type = length == FPE_TYPE_EXTENDED ? FPE_TYPE_EXTENDED : FPE_TYPE_DOUBLE;
  if (is_for_number(letter))
    argument.role = ROLE_NUMBER;
  else if (letter == 's' && length == FPE_TYPE_FLOAT && !(is_star && position))
    argument.role = is_star ? ROLE_STRING_AFTER_PRECISION : ROLE_STRING;
  else if (!is_for_word(letter))
    return take(reader, 'm') || take(reader, '%');
  skip(reader);
  return argument_add(reader, position, argument);
}

static inline bool scanning_take(struct reader *reader, bool is_c89, uint16_t *assignments) {
  const size_t position = position_take(reader);
  flags_skip(reader);
  const bool is_dropped = take(reader, '*');
  flags_skip(reader);
  digits_take(reader);
  take(reader, 'm');
  const enum fpe_float_type length = length_take(reader);
  int letter = peek(reader);
  if (!is_for_number(letter) && !is_for_word(letter) && letter != '[')
    return false;
  skip(reader);
  if (is_c89 && letter == 'a' && length == FPE_TYPE_FLOAT &&
      is_in(peek(reader), 'A', LETTER('s') | LETTER('S') | LETTER('['))) {
    letter = peek(reader);
    skip(reader);
  }
  if (letter == '[') {
    take(reader, '^');
    take(reader, ']');
    while (peek(reader) && !take(reader, ']'))
      skip(reader);
  }
  if (is_dropped)
    return true;
  const struct format_argument argument = {.type = length,
                                           .role = is_for_number(letter) ? ROLE_NUMBER : ROLE_OTHER,
                                           .assignment = *assignments};
  *assignments += letter != 'n';
  return argument_add(reader, position, argument);
}

static inline struct reader reader_start(const void *text, bool is_wide, struct format *format) {
  format->count = 0;
  format->has_numbers = false;
  return (struct reader){text, is_wide, 0, format};
}

__attribute__((flatten)) bool print_format_read(const void *text, bool is_wide,
                                                struct format *format) {
  struct reader reader = reader_start(text, is_wide, format);
  while (text && conversion_find(&reader))
    if (!printing_take(&reader))
      return false;
  return text;
}

__attribute__((flatten)) bool scan_format_read(const void *text, bool is_wide, bool is_c89,
                                               struct format *format) {
  struct reader reader = reader_start(text, is_wide, format);
  for (uint16_t assignments = 0; text && conversion_find(&reader);)
    if (!scanning_take(&reader, is_c89, &assignments))
      return false;
  return text;
}
