// A NaN or infinity that is formatted into a string is a finding only once that text is written.
// Until then it waits here, with its stack. Written text is matched by the word, such as "nan", and
// by the address of that or the characters around it. These keep errno.
#ifndef LIBFPE_ORIGINS_WAYS_TEXTS_H
#define LIBFPE_ORIGINS_WAYS_TEXTS_H

#include "libfpe/origins/ways/passage.h"

#include <stdatomic.h>

// A string, and how far it has been searched for such words.
struct string {
  const char *start;
  size_t length, searched;
};

// Moves past the next word for a NaN or an infinity, and gives its start. NULL at the end.
const char *string_next_word(struct string *string, bool *is_nan);

// An infinity and a NaN with no origin, as doubles.
extern const uint64_t blank_specials[2];

// The number has become `count` words. They are the next of their kind in `string`, unless NULL.
// Fortran capitalises them, as in "NaN"; C and Python never do.
void text_note_formatted(enum fpe_float_type type, const void *number, size_t count,
                         struct string *string, bool is_capitalised);

// The number that this thread formats next has been reported: its text is bound for a file.
void text_expect_reported(void);

extern atomic_size_t texts_waiting; // written text matters only if there are any

// Reports the waiting numbers that this text shows.
void text_note_written(const char *text, size_t length, describer *describe, const void *data);

#endif
