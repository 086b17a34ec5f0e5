#include "symbolize/debugfile.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <gelf.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

typedef struct elf_identity {
  const char *path;
  const char *build_id;
  bool has_dwarf;
} elf_identity;

int file_open_regular(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    return -1;
  if (S_ISREG(status.st_mode))
    return open(path, O_RDONLY | O_CLOEXEC);
  errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
  return -1;
}

FILE *file_read_regular(const char *path) {
  int fd = file_open_regular(path);
  return fd >= 0 ? fdopen(fd, "r") : NULL;
}

bool debugfile_add_folder(const char *path) {
  const char *others = getenv(DEBUG_PATH_VARIABLE);
  char *joined;
  if (access(path, R_OK) != 0 || asprintf(&joined, "%s:%s", others ? others : "", path) < 0)
    return false;
  bool is_added = setenv(DEBUG_PATH_VARIABLE, joined, true) == 0;
  free(joined);
  return is_added;
}

const char *build_id_format(arena *memory, const uint8_t *bytes, size_t size) {
  char *text = size ? ARENA_NEW(memory, char, 2 * size + 1) : NULL;
  for (size_t i = 0; i < size; i++)
    snprintf(text + 2 * i, 3, "%02x", bytes[i]);
  return text;
}

const char *build_id_read(arena *memory, Elf *elf) {
  const void *bytes;
  ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  return size > 0 ? build_id_format(memory, bytes, (size_t)size) : NULL;
}

bool elf_has_dwarf(Elf *elf) {
  size_t names;
  if (elf_getshdrstrndx(elf, &names) != 0)
    return false;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header;
    const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : "";
    if (name && (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info")))
      return true;
  }
  return false;
}

/* `checksum`, if not NULL, receives the CRC that a debuglink holds. */
static elf_identity identify(arena *memory, const char *path, uint32_t *checksum) {
  elf_identity identity = {.path = path};
  int fd = file_open_regular(path);
  if (fd < 0)
    return identity;
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
  if (elf_kind(elf) == ELF_K_ELF) {
    identity.build_id = build_id_read(memory, elf);
    identity.has_dwarf = elf_has_dwarf(elf);
    size_t size;
    const char *bytes = checksum ? elf_rawfile(elf, &size) : NULL;
    if (bytes)
      *checksum = (uint32_t)crc32_z(0, (const Bytef *)bytes, size);
  }
  elf_end(elf);
  close(fd);
  return identity;
}

static bool has_id(elf_identity file, const char *build_id) {
  return file.build_id && !strcmp(file.build_id, build_id);
}

static const char *find_in_tree(arena *memory, const char *root, const char *build_id) {
  const char *path = arena_printf(memory, "%s/.build-id/%.2s/%s.debug", root, build_id,
                                  build_id + strnlen(build_id, 2));
  return has_id(identify(memory, path, NULL), build_id) ? path : NULL;
}

/* Folders that are not laid out by build ID are read whole, once for the life of the process. */
static const char *find_by_reading(char *const *roots, const char *build_id) {
  static arena *memory;
  static LIST(elf_identity) files;
  if (!memory) {
    memory = arena_create();
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
      elf_identity file = identify(memory, entry->fts_path, NULL);
      if (!file.build_id)
        continue;
      file.path = arena_strdup(memory, file.path);
      *LIST_ADD(memory, files) = file;
    }
    if (walk)
      fts_close(walk);
  }
  const char *best = NULL;
  LIST_EACH(file, files)
    if (has_id(*file, build_id) && (file->has_dwarf || !best))
      best = file->path;
  return best;
}

const char *debugfile_find_by_id(arena *memory, const char *build_id) {
  if (!build_id)
    return NULL;
  const char *path = find_in_tree(memory, SYSTEM_FOLDER, build_id);
  LIST(char *) roots = {0};
  char *rest = arena_strdup(memory, getenv(DEBUG_PATH_VARIABLE));
  for (char *root; !path && (root = strsep(&rest, ":"));) {
    if (!*root)
      continue;
    *LIST_ADD(memory, roots) = root;
    path = find_in_tree(memory, root, build_id);
  }
  if (path || !roots.count)
    return path;
  *LIST_ADD(memory, roots) = NULL;
  return find_by_reading(roots.items, build_id);
}

const char *debugfile_find_by_link(arena *memory, const char *binary, const char *build_id,
                                   const char *link, uint32_t checksum) {
  char real[PATH_MAX];
  if (!link || !realpath(binary, real))
    return NULL;
  const char *folder = dirname(real);
  const char *candidates[] = {arena_printf(memory, "%s/%s", folder, link),
                              arena_printf(memory, "%s/.debug/%s", folder, link),
                              arena_printf(memory, SYSTEM_FOLDER "%s/%s", folder, link)};
  for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
    uint32_t actual = ~checksum;
    elf_identity file = identify(memory, candidates[i], build_id ? NULL : &actual);
    if (file.has_dwarf && (build_id ? has_id(file, build_id) : actual == checksum))
      return file.path;
  }
  return NULL;
}
