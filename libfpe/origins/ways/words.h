// The words that stand for a NaN or an infinity in text, and whether one is a number there or only
// part of a message. These may change errno.
#ifndef LIBFPE_ORIGINS_WAYS_WORDS_H
#define LIBFPE_ORIGINS_WAYS_WORDS_H

#include <stdbool.h>
#include <stddef.h>

// A string, and how far it has been searched for such words.
struct string {
  const char *start;
  size_t length, searched;
};

// Moves past the next word for a NaN or an infinity, and gives its start. NULL at the end.
const char *string_next_word(struct string *string, bool *is_nan);

// Whether the start of these bytes shows that they are not text.
bool string_is_binary(const struct string *string);

// The rest are for the word that string_next_word() has just given.

// Whether it is spelled and set apart as a number would be.
bool word_looks_like_number(const struct string *text, const char *word);

// How much of the wording around it the program holds: in its constant data, or in its script.
enum spelling {
  SPELLED_NOWHERE,
  SPELLED_IN_PART, // the word alone, or only with its nearest neighbours
  SPELLED_IN_FULL
};

// The scripts of `python_stack` count too, unless it is NULL. For one thread at a time.
enum spelling word_find_spelling(const struct string *text, const char *word,
                                 const char *python_stack);

#endif
