#include "matrix_elements/fpe-me/attach/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void must(bool has_worked, const char *verb, const char *path) {
  if (!has_worked)
    die(EXIT_FAILURE, "cannot %s %s: %s", verb, path, strerror(errno));
}

const char *directory_enter(const command *self, int argc, char **argv) {
  const char *path =
      *command_parse(self, argc, argv, &(command_option){0}, 0, &(engine_settings){0}, 1, 1).words;
  must(chdir(path) == 0, "enter", path);
  static const char *const parts[] = {"SubProcesses/subproc.mg", "Source/make_opts", "lib"};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    if (access(parts[i], F_OK) != 0)
      die(EXIT_FAILURE, "%s is not a directory from MadGraph's `output madevent`: it has no %s",
          path, parts[i]);
  flock(open(".", O_RDONLY | O_CLOEXEC), LOCK_EX); /* not every file system has locks */
  return path;
}

/* A gridpack is not built again when it runs. And it holds each channel's cross section, which fits
 * only the channel weights that it was made with. */
void gridpack_refuse(const char *path, const char *verb) {
  const image card = file_read("Cards/grid_card.dat");
  regex_t setting;
  must(regcomp(&setting, "^[ \t]*\\.?t[a-z]*\\.?[ \t]*=[ \t]*GridRun",
               REG_EXTENDED | REG_ICASE | REG_NEWLINE) == 0,
       "read", "Cards/grid_card.dat");
  const bool is_gridpack = card.bytes && regexec(&setting, card.bytes, 0, NULL, 0) == 0;
  regfree(&setting);
  free(card.bytes);
  if (is_gridpack)
    die(EXIT_FAILURE,
        "%s is a finished gridpack (GridRun in Cards/grid_card.dat), whose grids fit only the "
        "program "
        "that made them: %s the directory that it came from, and make the gridpack again",
        path, verb);
}

char *text_make(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0)
    die(EXIT_FAILURE, "out of memory");
  return text;
}

glob_t paths_find(const char *pattern) {
  glob_t found = {0};
  const int code = glob(pattern, GLOB_BRACE, NULL, &found);
  must(code == 0 || code == GLOB_NOMATCH, "list", pattern);
  return found;
}

image file_read(const char *path) {
  FILE *file = fopen(path, "rbe");
  if (!file && errno == ENOENT)
    return (image){0};
  struct stat status = {0};
  must(file && fstat(fileno(file), &status) == 0, "read", path);
  const image whole = {allocate((size_t)status.st_size + 1, 1), (size_t)status.st_size};
  must(fread(whole.bytes, 1, whole.size, file) == whole.size, "read", path);
  fclose(file);
  return whole;
}

static bool file_holds(const char *path, const char *bytes, size_t size) {
  const image whole = file_read(path);
  const bool holds = whole.bytes && whole.size == size && memcmp(whole.bytes, bytes, size) == 0;
  free(whole.bytes);
  return holds;
}

bool files_are_equal(const char *first, const char *second) {
  const image whole = file_read(first);
  const bool are_equal = whole.bytes && file_holds(second, whole.bytes, whole.size);
  free(whole.bytes);
  return are_equal;
}

bool makefile_is_planted(const char *path) {
  const image whole = file_read(path);
  const bool is_planted =
      whole.bytes && strncmp(whole.bytes, PLANTED_MARK, strlen(PLANTED_MARK)) == 0;
  free(whole.bytes);
  return is_planted;
}

static void parents_make(const char *path) {
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    char *folder = text_make("%.*s", (int)(slash - path), path);
    must(mkdir(folder, 0777) == 0 || errno == EEXIST, "make", folder);
    free(folder);
  }
}

/* The draft is in the engine's folder, so that detaching removes one that is left. */
void file_write(const char *path, const char *bytes, size_t size) {
  static const char draft[] = ENGINE_FOLDER "/draft";
  if (file_holds(path, bytes, size))
    return;
  parents_make(draft);
  parents_make(path);
  FILE *file = fopen(draft, "wbe");
  must(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0 &&
           rename(draft, path) == 0,
       "write", path);
}

void file_copy(const char *from, const char *to) {
  const image whole = file_read(from);
  must(whole.bytes, "read", from);
  file_write(to, whole.bytes, whole.size);
  free(whole.bytes);
}

void entry_copy(const char *from, const char *to) {
  struct stat status;
  must(lstat(from, &status) == 0, "read", from);
  tree_remove(to);
  if (S_ISLNK(status.st_mode)) {
    char target[PATH_MAX] = "";
    must(readlink(from, target, sizeof target - 1) > 0 && symlink(target, to) == 0, "copy", from);
  } else {
    file_copy(from, to);
    must(chmod(to, status.st_mode) == 0, "copy", from);
  }
}

void entry_move(const char *from, const char *to) {
  must(rename(from, to) == 0, "move", from);
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

void tree_remove(const char *path) {
  const int most_open = 16;
  must(nftw(path, entry_remove, most_open, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT, "remove",
       path);
}
