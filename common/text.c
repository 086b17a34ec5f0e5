#include "common/text.h"

#include <string.h>

struct text text_on(char *buffer, size_t capacity) {
  buffer[0] = '\0';
  return (struct text){.start = buffer, .capacity = capacity};
}

void text_add_bytes(struct text *text, const char *bytes, size_t size) {
  size_t room = text->capacity - text->length - 1;
  if (size > room) {
    size = room;
    text->overflowed = true;
  }
  memcpy(text->start + text->length, bytes, size);
  text->length += size;
  text->start[text->length] = '\0';
}

void text_add_all(struct text *text, const char *const *strings) {
  for (; *strings; strings++)
    text_add_bytes(text, *strings, strlen(*strings));
}

static void digits_add(struct text *text, uint64_t number, unsigned base, unsigned least_digits) {
  char digits[20];
  size_t count = 0;
  do {
    digits[sizeof digits - ++count] = "0123456789abcdef"[number % base];
    number /= base;
  } while (number || count < least_digits);
  text_add_bytes(text, digits + sizeof digits - count, count);
}

void text_add_decimal(struct text *text, int64_t number) {
  if (number < 0)
    text_add(text, "-");
  digits_add(text, number < 0 ? -(uint64_t)number : (uint64_t)number, 10, 1);
}

void text_add_hex(struct text *text, uint64_t number, unsigned least_digits) {
  digits_add(text, number, 16, least_digits);
}

int64_t decimal_read(const char *digits) {
  int64_t number = 0;
  for (; *digits >= '0' && *digits <= '9' && number < INT64_MAX / 100; digits++)
    number = number * 10 + (*digits - '0');
  return number;
}

bool string_starts_with(const char *string, const char *prefix) {
  return strncmp(string, prefix, strlen(prefix)) == 0;
}

const char *file_name(const char *path) {
  const char *slash = path ? strrchr(path, '/') : NULL;
  return slash ? slash + 1 : path;
}
