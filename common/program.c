#include "common/program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define UNWATCHED ", so it was not watched"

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

const char *program_obstacle(const char *path) {
  struct stat status;
  if (!file_runs(path, &status) || string_starts_with(file_name(path), "ld-linux-x86-64"))
    return NULL;
  const char *obstacle = privilege_obstacle(path, &status);
  int fd = obstacle ? -1 : open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return obstacle;
  Elf64_Ehdr header;
  if (read(fd, &header, sizeof header) == sizeof header &&
      memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
    obstacle = elf_obstacle(fd, &header);
  close(fd);
  return obstacle;
}
