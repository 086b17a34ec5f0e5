// This process's memory and modules, as a signal handler may look at them.
#ifndef LIBFPE_MEMORY_H
#define LIBFPE_MEMORY_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMORY_PAGE = 4096 };

bool memory_is_readable(uint64_t address);

// Copies as many leading bytes as are readable, and returns how many.
size_t memory_read(uint64_t address, void *buffer, size_t size);

// The addresses that a module's segments span.
void module_bounds(const struct dl_phdr_info *module, uint64_t *start, uint64_t *end);

// The path by which a module was loaded.
const char *module_path(const struct dl_phdr_info *module);

// The path of the module that covers `address`, or NULL; and, unless NULL, the offset in it.
const char *module_path_at(uint64_t address, uint64_t *offset);

// Whether `address` is in this library.
bool module_is_ours(uint64_t address);

#endif
