// A loaded module's dynamic symbols, read from memory. Unlike dlsym(), this is async-signal-safe,
// and does not look in the modules that it depends on.
#ifndef LIBFPE_DEFAULTS_SYMBOLS_H
#define LIBFPE_DEFAULTS_SYMBOLS_H

#include <link.h>
#include <stdbool.h>

// The address of the module's own definition, or NULL.
void *module_find_definition(const struct dl_phdr_info *module, const char *name);

// Whether the module defines the symbol, or takes it from another.
bool module_uses_symbol(const struct dl_phdr_info *module, const char *name);

// Whether it gives its symbols versions, as the runtimes of glibc, GCC and LLVM do.
bool module_has_versions(const struct dl_phdr_info *module);

#endif
