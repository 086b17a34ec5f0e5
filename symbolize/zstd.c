#include "symbolize/zstd.h"

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

static const uint64_t largest_section = UINT64_C(1) << 36;

/* The next such section after `section`, or NULL. */
static Elf_Scn *section_next(Elf *elf, Elf_Scn *section, GElf_Chdr *compression) {
  while ((section = elf_nextscn(elf, section)))
    if (gelf_getchdr(section, compression) && compression->ch_type == COMPRESSED_WITH_ZSTD &&
        compression->ch_size <= largest_section)
      break;
  return section;
}

static Elf_Scn *section_find_smallest(Elf *elf) {
  Elf_Scn *smallest = NULL;
  uint64_t size = UINT64_MAX;
  GElf_Chdr compression;
  for (Elf_Scn *section = NULL; (section = section_next(elf, section, &compression));)
    if (compression.ch_size < size) {
      smallest = section;
      size = compression.ch_size;
    }
  return smallest;
}

static size_t size_align(size_t size) {
  return (size + 63) & ~(size_t)63;
}

/* Puts the contents at `offset` in `copy`, and points the copy's header of the section at them. */
static void section_expand(Elf *elf, Elf_Scn *section, const GElf_Chdr *compression, char *copy,
                           size_t offset) {
  const Elf_Data *data = elf_getdata(section, NULL);
  Elf64_Shdr header;
  if (!data || !gelf_getshdr(section, &header) ||
      ZSTD_decompress(copy + offset, compression->ch_size, (char *)data->d_buf + sizeof(Elf64_Chdr),
                      data->d_size - sizeof(Elf64_Chdr)) != compression->ch_size)
    return;
  header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
  header.sh_offset = offset;
  header.sh_size = compression->ch_size;
  header.sh_addralign = compression->ch_addralign;
  memcpy(copy + elf64_getehdr(elf)->e_shoff + elf_ndxscn(section) * sizeof header, &header,
         sizeof header);
}

static int copy_expand(Elf *elf) {
  size_t size;
  const char *bytes = elf_rawfile(elf, &size);
  size_t end = size_align(size), total = end;
  GElf_Chdr compression;
  for (Elf_Scn *section = NULL; (section = section_next(elf, section, &compression));)
    total += size_align(compression.ch_size);
  int fd = bytes ? memfd_create("debug information", MFD_CLOEXEC) : -1;
  if (fd < 0)
    return -1;
  char *copy = ftruncate(fd, (off_t)total) == 0
                   ? mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                   : MAP_FAILED;
  if (copy == MAP_FAILED) {
    close(fd);
    return -1;
  }
  memcpy(copy, bytes, size);
  for (Elf_Scn *section = NULL; (section = section_next(elf, section, &compression));
       end += size_align(compression.ch_size))
    section_expand(elf, section, &compression, copy, end);
  munmap(copy, total);
  return fd;
}

int zstd_expand(int fd) {
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
  Elf_Scn *sample = gelf_getclass(elf) == ELFCLASS64 ? section_find_smallest(elf) : NULL;
  /* Only trying tells, since any version of elfutils may have been built without Zstandard. */
  int copy = sample && elf_compress(sample, 0, 0) < 0 ? copy_expand(elf) : -1;
  elf_end(elf);
  return copy;
}
