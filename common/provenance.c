#include "common/provenance.h"

#include "common/libraries.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SECTION_NAMES = 2048 };

static int file_open(const char *path) {
  return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

// Gives the size of the names, or at most 0.
static ssize_t section_names_read(int fd, char names[MOST_SECTION_NAMES]) {
  Elf64_Ehdr header;
  Elf64_Shdr section;
  if (pread(fd, &header, sizeof header, 0) != sizeof header ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      pread(fd, &section, sizeof section,
            (off_t)(header.e_shoff + header.e_shstrndx * sizeof section)) != sizeof section ||
      section.sh_type != SHT_STRTAB || section.sh_size > MOST_SECTION_NAMES)
    return 0;
  return pread(fd, names, section.sh_size, (off_t)section.sh_offset);
}

// Distributions move the debug information to a file that .gnu_debuglink names, or drop it with the
// compiler's comment, which a plain `strip` keeps.
bool file_came_with_system(const char *path) {
  char names[MOST_SECTION_NAMES];
  int fd = path_is_system(path) ? file_open(path) : -1;
  if (fd < 0)
    return false;
  ssize_t size = section_names_read(fd, names);
  close(fd);
#define HAS_SECTION(name) memmem(names, (size_t)size, name, sizeof(name))
  return size > 0 &&
         (HAS_SECTION(".gnu_debuglink") || !(HAS_SECTION(".symtab") || HAS_SECTION(".comment")));
}

bool file_holds_text(const char *path, const char *text) {
  int fd = file_open(path);
  if (fd < 0)
    return false;
  struct stat status;
  void *bytes = fstat(fd, &status) == 0 && S_ISREG(status.st_mode)
                    ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                    : MAP_FAILED;
  close(fd);
  if (bytes == MAP_FAILED)
    return false;
  bool holds = memmem(bytes, (size_t)status.st_size, text, strlen(text));
  munmap(bytes, (size_t)status.st_size);
  return holds;
}
