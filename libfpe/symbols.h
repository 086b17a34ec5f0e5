// A loaded module's dynamic symbols, read from memory. Unlike dlsym(), this is async-signal-safe,
// and does not look in the modules that it depends on.
#ifndef LIBFPE_SYMBOLS_H
#define LIBFPE_SYMBOLS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An entry of the dynamic section, as a number or as what it points to. 0 or NULL if there is none.
uint64_t module_dynamic_value(const struct dl_phdr_info *module, Elf64_Sxword tag);
void *module_dynamic_table(const struct dl_phdr_info *module, Elf64_Sxword tag);

size_t module_symbol_count(const struct dl_phdr_info *module);

// Defined or not. NULL if the module does not know the name.
Elf64_Sym *module_find_symbol(const struct dl_phdr_info *module, const char *name);

// The address of the module's own definition, or NULL.
void *module_find_definition(const struct dl_phdr_info *module, const char *name);

// Whether the module defines the symbol, or takes it from another.
bool module_uses_symbol(const struct dl_phdr_info *module, const char *name);

// Whether it gives its symbols versions, as the runtimes of glibc, GCC and LLVM do.
bool module_has_versions(const struct dl_phdr_info *module);

#endif
