#include "symbolize/unpacked.h"

#include "common/folder.h"
#include "common/record.h"
#include "symbolize/debugfile.h"
#include "symbolize/zstd.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum {
  LEAST_PACKED = 256 << 10, /* less is inflated in the time that a reporter takes to start */
  SHARE_OF_DISK = 4,        /* a copy takes at most a quarter of what is free: the job needs room */
  KEPT_SECONDS = 3600,      /* after its last use, where no `fpe run` is there to remove it */
  LOCK_TRIES = 3000,
  LOCK_PAUSE_US = 10000,
};

static char prefix[64]; /* of the names of this job's copies, or "" */

void unpacked_enable(const char *job) {
  snprintf(prefix, sizeof prefix, "%.60s+", job);
}

typedef struct debug_section {
  Elf_Scn *section; /* NULL before the first */
  GElf_Shdr header;
  bool is_gnu_packed; /* the older form, which only its name tells */
} debug_section;

static bool section_next(Elf *elf, debug_section *at) {
  size_t names;
  while (elf_getshdrstrndx(elf, &names) == 0 && (at->section = elf_nextscn(elf, at->section))) {
    const char *name =
        gelf_getshdr(at->section, &at->header) ? elf_strptr(elf, names, at->header.sh_name) : NULL;
    if (!name || at->header.sh_type == SHT_NOBITS)
      continue;
    at->is_gnu_packed = string_starts_with(name, ".zdebug_");
    if (at->is_gnu_packed || string_starts_with(name, ".debug_") ||
        !strcmp(name, ".gnu_debugaltlink"))
      return true;
  }
  return false;
}

static uint64_t packed_size(Elf *elf) {
  uint64_t size = 0;
  for (debug_section at = {0}; section_next(elf, &at);)
    if (at.is_gnu_packed || (at.header.sh_flags & SHF_COMPRESSED))
      size += at.header.sh_size;
  return size;
}

static uint64_t unpacked_size(Elf *elf) {
  uint64_t size = 0;
  for (debug_section at = {0}; section_next(elf, &at);) {
    GElf_Chdr packing;
    size += at.is_gnu_packed ? (uint64_t)dwelf_scn_gnu_compressed_size(at.section)
            : gelf_getchdr(at.section, &packing) ? packing.ch_size
                                                 : at.header.sh_size;
  }
  return size;
}

static bool has_room(int folder, uint64_t size) {
  struct statvfs disk;
  struct rlimit limit;
  return fstatvfs(folder, &disk) == 0 && size < disk.f_bavail * disk.f_frsize / SHARE_OF_DISK &&
         getrlimit(RLIMIT_FSIZE, &limit) == 0 && size < limit.rlim_cur;
}

/* The copy borrows the bytes of the original. */
static Elf_Scn *section_copy(Elf_Scn *from, Elf *to) {
  GElf_Shdr header;
  const Elf_Data *bytes = elf_getdata(from, NULL);
  Elf_Scn *copy = bytes && gelf_getshdr(from, &header) ? elf_newscn(to) : NULL;
  Elf_Data *room = copy ? elf_newdata(copy) : NULL;
  if (room)
    *room = *bytes;
  return room && gelf_update_shdr(copy, &header) ? copy : NULL;
}

static bool sections_copy(Elf *from, Elf *to) {
  for (debug_section at = {0}; section_next(from, &at);) {
    if (at.is_gnu_packed
            ? elf_compress_gnu(at.section, 0, 0) < 0
            : (at.header.sh_flags & SHF_COMPRESSED) && elf_compress(at.section, 0, 0) < 0)
      return false;
    if (!section_copy(at.section, to))
      return false;
  }
  size_t index;
  GElf_Ehdr header;
  Elf_Scn *names =
      elf_getshdrstrndx(from, &index) == 0 ? section_copy(elf_getscn(from, index), to) : NULL;
  if (!names || !gelf_getehdr(from, &header))
    return false;
  header.e_shstrndx = (GElf_Half)elf_ndxscn(names);
  header.e_phoff = header.e_phnum = 0;
  return gelf_update_ehdr(to, &header) && elf_update(to, ELF_C_WRITE) > 0;
}

static void copy_write(int original, int folder, const char *name) {
  int fd =
      openat(folder, FPE_PART_SUFFIX, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0)
    return;
  int expanded = zstd_expand(original);
  Elf *from = elf_begin(expanded >= 0 ? expanded : original, ELF_C_READ_MMAP_PRIVATE, NULL);
  Elf *to = elf_begin(fd, ELF_C_WRITE, NULL);
  bool is_whole = to && gelf_newehdr(to, gelf_getclass(from)) && sections_copy(from, to);
  elf_end(to);
  elf_end(from);
  if (expanded >= 0)
    close(expanded);
  if (close(fd) != 0 || !is_whole || renameat(folder, FPE_PART_SUFFIX, folder, name) != 0)
    unlinkat(folder, FPE_PART_SUFFIX, 0);
}

static DIR *folder_get(bool creates) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  folder_add_default(&path, getenv("TMPDIR"));
  text_add(&path, "/.unpacked");
  int checked = creates || access(buffer, F_OK) == 0 ? folder_open(buffer) : -1;
  if (checked < 0)
    return NULL;
  DIR *folder = fdopendir(openat(checked, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  close(checked);
  return folder;
}

static void copies_remove(DIR *folder, bool own_too) {
  struct stat status;
  for (const struct dirent *entry; (entry = readdir(folder));)
    if (*entry->d_name != '.' && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
        ((own_too && string_starts_with(entry->d_name, prefix)) ||
         time(NULL) - status.st_mtime >= KEPT_SECONDS))
      unlinkat(dirfd(folder), entry->d_name, 0);
}

static void own_copies_remove(DIR *folder) {
  copies_remove(folder, true);
  if (flock(dirfd(folder), LOCK_EX | LOCK_NB) == 0) /* its writer was killed */
    unlinkat(dirfd(folder), FPE_PART_SUFFIX, 0);
  closedir(folder);
}

void unpacked_remove(const char *job) {
  unpacked_enable(job);
  DIR *folder = folder_get(false);
  if (folder)
    own_copies_remove(folder);
  *prefix = '\0';
}

/* The ranks of a job fault together, and one does the work. But it may have been stopped. */
static bool folder_lock(int folder) {
  for (int tries = 0; flock(folder, LOCK_EX | LOCK_NB) != 0; tries++) {
    if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
      return false;
    usleep(LOCK_PAUSE_US);
  }
  return true;
}

/* Gives a descriptor of the copy of `elf`, which is open as `original`; or -1. */
static int copy_get(Elf *elf, int original) {
  struct stat file;
  DIR *folder = fstat(original, &file) == 0 ? folder_get(true) : NULL;
  if (!folder)
    return -1;
  char name[NAME_MAX];
  snprintf(name, sizeof name, "%s%lx-%lx-%lx-%lx.%lx", prefix, file.st_dev, file.st_ino,
           file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  int at = dirfd(folder);
  if (faccessat(at, name, F_OK, 0) != 0 && folder_lock(at) && faccessat(at, name, F_OK, 0) != 0) {
    copies_remove(folder, false);
    if (has_room(at, unpacked_size(elf)))
      copy_write(original, at, name);
  }
  int copy = openat(at, name, O_RDONLY | O_CLOEXEC);
  futimens(copy, NULL);
  closedir(folder);
  return copy;
}

static Dwarf *copy_read(int copy, int original) {
  Elf *elf = elf_begin(copy, ELF_C_READ_MMAP, NULL);
  /* Once the bytes are in memory, the descriptor only tells libdw in which folder to seek .dwo
   * files and that of dwz. */
  Dwarf *dwarf = elf_rawfile(elf, NULL) && dup2(original, copy) == copy
                     ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
                     : NULL;
  if (!dwarf)
    elf_end(elf);
  return dwarf;
}

Dwarf *unpacked_open(const char *path) {
  int original = file_open_regular(path);
  if (original < 0)
    return NULL;
  Elf *elf = elf_begin(original, ELF_C_READ_MMAP_PRIVATE, NULL);
  int copy = *prefix && packed_size(elf) >= LEAST_PACKED ? copy_get(elf, original) : -1;
  elf_end(elf);
  copy = copy >= 0 ? copy : zstd_expand(original);
  Dwarf *dwarf = copy >= 0 ? copy_read(copy, original) : NULL;
  if (copy >= 0)
    close(copy);
  close(original);
  return dwarf;
}

void unpacked_close(Dwarf *dwarf) {
  Elf *elf = dwarf_getelf(dwarf);
  dwarf_end(dwarf);
  elf_end(elf);
}
