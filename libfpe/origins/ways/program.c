#include "libfpe/origins/ways/program.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const void *part_of(const struct program *program, uint64_t offset, uint64_t size) {
  return offset <= program->file_size && size <= program->file_size - offset
             ? program->file + offset
             : NULL;
}

// The file is the loader's, if the program was started through that.
static void symbols_find(struct program *program) {
  const Elf64_Ehdr *header = part_of(program, 0, sizeof *header);
  const size_t segments_size = program->module->dlpi_phnum * sizeof(Elf64_Phdr);
  const void *segments = header ? part_of(program, header->e_phoff, segments_size) : NULL;
  if (!segments || memcmp(segments, program->module->dlpi_phdr, segments_size) != 0)
    return;
  const Elf64_Shdr *sections =
      part_of(program, header->e_shoff, header->e_shnum * sizeof *sections);
  for (size_t i = 0; sections && i < header->e_shnum; i++) {
    if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
      continue;
    const Elf64_Shdr *names = &sections[sections[i].sh_link];
    program->symbols = part_of(program, sections[i].sh_offset, sections[i].sh_size);
    program->names = part_of(program, names->sh_offset, names->sh_size);
    program->names_size = names->sh_size;
    program->count =
        program->symbols && program->names ? sections[i].sh_size / sizeof(Elf64_Sym) : 0;
  }
}

struct program program_open(const struct dl_phdr_info *module) {
  struct program program = {.module = module};
  struct stat status;
  const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return program;
  const void *file = fstat(fd, &status) == 0
                         ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                         : MAP_FAILED;
  close(fd);
  if (file != MAP_FAILED) {
    program.file = file;
    program.file_size = (size_t)status.st_size;
    symbols_find(&program);
  }
  return program;
}

void program_close(const struct program *program) {
  if (program->file)
    munmap((void *)program->file, program->file_size);
}

const Elf64_Sym *program_function(const struct program *program, const char *name) {
  const size_t size = strlen(name) + 1;
  for (size_t i = 0; i < program->count; i++) {
    const Elf64_Sym *symbol = &program->symbols[i];
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
        symbol->st_name + size <= program->names_size &&
        memcmp(program->names + symbol->st_name, name, size) == 0)
      return symbol;
  }
  return NULL;
}

bool program_has_alias(const struct program *program, const Elf64_Sym *function,
                       const char *prefix) {
  for (const Elf64_Sym *other = program->symbols; other < program->symbols + program->count;
       other++)
    if (other != function && other->st_value == function->st_value &&
        other->st_name + strlen(prefix) < program->names_size &&
        memcmp(program->names + other->st_name, prefix, strlen(prefix)) == 0)
      return true;
  return false;
}
