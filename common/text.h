// Builds a string in a fixed buffer, async-signal-safely. What does not fit is dropped.
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
  char *start; // always ends in NUL
  size_t capacity, length;
  bool overflowed;
};

struct text text_on(char *buffer, size_t capacity);
#define TEXT_ON(array) text_on(array, sizeof(array))

void text_add_bytes(struct text *text, const char *bytes, size_t size);
void text_add_decimal(struct text *text, int64_t number);
void text_add_hex(struct text *text, uint64_t number, unsigned least_digits);

// text_add(&text, "a", "b", ...)
#define text_add(text, ...) text_add_all(text, (const char *const[]){__VA_ARGS__, NULL})
void text_add_all(struct text *text, const char *const *strings);

// The number that the leading digits make, up to 18 of them; 0 if there are none.
int64_t decimal_read(const char *digits);

bool string_starts_with(const char *string, const char *prefix);

// The last component of a path. NULL for NULL.
const char *file_name(const char *path);

#endif
