// A loaded module's dynamic symbols, and the words that the loader has filled from them. All of it
// needs the loader's lock.
#ifndef LIBFPE_BINDINGS_H
#define LIBFPE_BINDINGS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols {
  const struct dl_phdr_info *module;
  Elf64_Sym *first;
  size_t count; // 0 if the module has none
  const char *names;
  struct {
    const Elf64_Rela *first;
    size_t count;
  } relocations[2]; // of data, and of the PLT
};

struct symbols symbols_of(const struct dl_phdr_info *module);

// The plain function of this name that the module defines, or NULL.
Elf64_Sym *symbols_definition(const struct symbols *symbols, const char *name);
bool symbols_import(const struct symbols *symbols, const char *name);

// Writes a word of the module, even on a read-only page. False if the system forbids that.
bool symbols_write(const struct symbols *symbols, uint64_t *word, uint64_t value);

#endif
