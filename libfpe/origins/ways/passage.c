#include "libfpe/origins/ways/passage.h"

#include "libfpe/origins/ways/texts.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

// Of a pipe or a socket, which has no path: the standard output or error that it is a copy of, or
// -1.
static int descriptor_find_original(int fd) {
  struct stat copy, original;
  for (int standard = STDOUT_FILENO; standard <= STDERR_FILENO; standard++)
    if (fstat(fd, &copy) == 0 && fstat(standard, &original) == 0 &&
        copy.st_dev == original.st_dev && copy.st_ino == original.st_ino)
      return standard;
  return -1;
}

void descriptor_describe(const void *data, struct description *description) {
  static const char *const standard[] = {"standard input", "standard output", "standard error"};
  const int fd = *(const int *)data;
  char link[32], target[PATH_MAX];
  struct text path = TEXT_ON(link);
  text_add(&path, "/proc/self/fd/");
  text_add_decimal(&path, fd);
  const ssize_t length =
      fd == STDOUT_FILENO || fd == STDERR_FILENO ? 0 : readlink(link, target, sizeof target);
  if (length > 0 && *target == '/' && (fd != STDIN_FILENO || memcmp(target, "/dev/", 5) != 0)) {
    text_add_bytes(&description->file, target, (size_t)length);
    return;
  }
  const int original = fd > STDERR_FILENO ? descriptor_find_original(fd) : fd;
  if (original >= 0)
    text_add(&description->file, standard[original]);
}

void stream_describe(const void *data, struct description *description) {
  descriptor_describe(&(int){fileno((FILE *)data)}, description);
}

bool stream_has_file(const void *stream) {
  const int error = errno, fd = fileno((FILE *)stream);
  errno = error;
  return fd >= 0;
}

bool description_is_void(const struct description *description) {
  return strcmp(description->file.start, "/dev/null") == 0;
}

static bool value_is_news_in_file(struct fpe_special value) {
  return value.class == FPE_INFINITE || fpe_tag_is_in(value);
}

// A run of one value is one hit, since each takes an unwinding.
static void outputs_note(const struct numbers *numbers, enum passage_kind kind, const char *file) {
  const enum fpe_float_type type = numbers->type;
  size_t next = 0;
  for (const char *number = special_find(numbers, &next), *other; number; number = other) {
    size_t count = 1;
    while ((other = special_find(numbers, &next)) && number_equals(type, number, other))
      count++;
    if (kind >= PASSAGE_FORMATTED)
      text_note_formatted(type, number, count, NULL, kind == PASSAGE_CAPITALISED);
    else if (kind == PASSAGE_PRINTED || value_is_news_in_file(fpe_special_read(type, number)))
      origin_note_printed(&(struct numbers){.type = type, .first = (void *)number, .count = 1},
                          file);
  }
}

__attribute__((noinline)) static void specials_take(const struct numbers *numbers,
                                                    const struct passage *passage) {
  static const enum fpe_origin_source sources[] = {[PASSAGE_PARSED] = FPE_ORIGIN_PARSED,
                                                   [PASSAGE_RECEIVED] = FPE_ORIGIN_RECEIVED,
                                                   [PASSAGE_READ] = FPE_ORIGIN_READ};
  const bool comes_in = passage->kind <= PASSAGE_READ;
  if (comes_in && !origin_is_wanted(numbers))
    return;
  const int error = errno;
  char file[1024], variable[512];
  struct description description = {TEXT_ON(file), TEXT_ON(variable), -1};
  if (passage->describe)
    passage->describe(passage->data, &description);
  if (comes_in) {
    origin_tag(numbers, &(struct entrance){sources[passage->kind], *file ? file : NULL,
                                           *variable ? variable : NULL, description.rank});
  } else if (!description_is_void(&description)) {
    if (*variable)
      text_add(&description.file, " (", variable, ")");
    outputs_note(numbers, passage->kind, *file ? file : NULL);
  }
  errno = error;
}

void passage_take(const struct numbers *numbers, void *passage) {
  if (!numbers_are_finite(numbers))
    specials_take(numbers, passage);
}
