// The functions that were linked into the executable, by the table of symbols in its file.
#ifndef LIBFPE_ORIGINS_WAYS_PROGRAM_H
#define LIBFPE_ORIGINS_WAYS_PROGRAM_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct program {
  const struct dl_phdr_info *module;
  const char *file;
  size_t file_size;
  const Elf64_Sym *symbols;
  size_t count; // 0 if it is stripped, or cannot be read
  const char *names;
  size_t names_size;
};

struct program program_open(const struct dl_phdr_info *module);
void program_close(const struct program *program);

// NULL if there is none.
const Elf64_Sym *program_function(const struct program *program, const char *name);

// Whether the function has a second name with this prefix.
bool program_has_alias(const struct program *program, const Elf64_Sym *function,
                       const char *prefix);

#endif
