// A NaN or infinity that is formatted into a string is a finding only once that text is written.
// Until then it waits here, with its stack. Written text is matched by the word, such as "nan", and
// by the address of that or the characters around it. These keep errno.
#ifndef LIBFPE_ORIGINS_WAYS_TEXTS_H
#define LIBFPE_ORIGINS_WAYS_TEXTS_H

#include "libfpe/origins/ways/passage.h"
#include "libfpe/origins/ways/words.h"

#include <stdatomic.h>

// An infinity and a NaN with no origin, as doubles.
extern const uint64_t blank_specials[2];

// The number has become `count` words. They are the next of their kind in `string`, unless NULL.
// Fortran capitalises them, as in "NaN"; C and Python never do.
void text_note_formatted(enum fpe_float_type type, const void *number, size_t count,
                         struct string *string, bool is_capitalised);

// The number that this thread formats next has been reported: its text is bound for a file.
void text_expect_reported(void);

extern atomic_size_t texts_waiting;

// Once, at start-up.
void texts_start(void);

// Whether text_note_written() can do anything in this process.
bool text_may_matter(void);

// Reports the waiting numbers that this text shows. Any other word that stands as a number was
// formatted by code that is not followed, and is reported with no origin.
void text_note_written(const char *text, size_t length, describer *describe, const void *data);

// The same for text that goes into a descriptor's buffer, and for text that has been written to a
// descriptor. The second leaves out what the first has seen.
void text_note_buffered(int fd, struct string text);
void text_note_flushed(int fd, struct string text);

#endif
