#include "common/program.h"

#include "common/provenance.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define UNWATCHED ", so it was not watched"

enum { LONGEST_SCRIPT_LINE = 256, MOST_NESTED_SCRIPTS = 4 }; // as in the kernel

static bool file_runs(const char *path, struct stat *status) {
  return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

bool program_find(const char *name, const char *search_path, struct text *found) {
  const char *folder = strchr(name, '/') ? "" : search_path ? search_path : "/bin:/usr/bin";
  do {
    size_t length = strcspn(folder, ":");
    *found = text_on(found->start, found->capacity);
    text_add_bytes(found, folder, length);
    text_add(found, length ? "/" : "", name);
    struct stat status;
    if (file_runs(found->start, &status))
      return true;
    folder += length;
  } while (*folder++);
  return false;
}

static const char *privilege_obstacle(const char *path, const struct stat *status) {
  if ((status->st_mode & S_ISUID) && status->st_uid != getuid())
    return "is setuid" UNWATCHED;
  if ((status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP) && status->st_gid != getgid())
    return "is setgid" UNWATCHED;
  if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
    return "has file capabilities" UNWATCHED;
  return NULL;
}

static const char *elf_obstacle(int fd, const Elf64_Ehdr *header) {
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
    return "is not an x86-64 program" UNWATCHED;
  Elf64_Phdr segment;
  for (size_t i = 0; i < header->e_phnum; i++)
    if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
            sizeof segment ||
        segment.p_type == PT_INTERP)
      return NULL;
  return "is statically linked" UNWATCHED;
}

// `first` is the start of a file, and ends in NUL. Gives the program in its #! line, or NULL.
static const char *interpreter_find(char *first) {
  if (!string_starts_with(first, "#!"))
    return NULL;
  first += 2 + strspn(first + 2, " \t");
  first[strcspn(first, " \t\n")] = '\0';
  return first;
}

static const char *obstacle_find(const char *path, int scripts_left) {
  struct stat status;
  if (!file_runs(path, &status) || string_starts_with(file_name(path), "ld-linux-x86-64"))
    return NULL;
  union {
    Elf64_Ehdr header;
    char text[LONGEST_SCRIPT_LINE + 1];
  } first = {.text = ""};
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  bool is_read = fd >= 0 && read(fd, first.text, LONGEST_SCRIPT_LINE) > 0;
  const char *interpreter = interpreter_find(first.text);
  const char *obstacle = interpreter ? NULL : privilege_obstacle(path, &status);
  if (!obstacle && is_read && memcmp(first.header.e_ident, ELFMAG, SELFMAG) == 0)
    obstacle = elf_obstacle(fd, &first.header);
  if (fd >= 0)
    close(fd);
  if (interpreter && scripts_left > 0 && obstacle_find(interpreter, scripts_left - 1))
    obstacle = "is a script for a program that cannot be watched";
  return obstacle;
}

const char *program_obstacle(const char *path) {
  return obstacle_find(path, MOST_NESTED_SCRIPTS);
}

bool program_is_system_utility(const char *path) {
  struct stat status;
  return file_came_with_system(path) && stat(path, &status) == 0 &&
         !privilege_obstacle(path, &status);
}
