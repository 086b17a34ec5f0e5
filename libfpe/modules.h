// The executable and libraries of this process. Async-signal-safe: unlike dl_iterate_phdr(), none
// of this takes the loader's lock, which the program may hold while one of its threads faults.
// A path stays valid for as long as its module is loaded.
#ifndef LIBFPE_MODULES_H
#define LIBFPE_MODULES_H

#include "common/record.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef int module_visitor(struct dl_phdr_info *module, size_t size, void *data);

// As dl_iterate_phdr(). Each call of `visit` runs in memory_guard(), and so is cut short if another
// thread unloads the module meanwhile.
int modules_each(module_visitor *visit, void *data);

// The addresses that a module's segments span.
void module_bounds(const struct dl_phdr_info *module, uint64_t *start, uint64_t *end);

// The path by which a module was loaded.
const char *module_path(const struct dl_phdr_info *module);

// Finds the module that covers `address`. Returns false if there is none.
bool module_at(uint64_t address, struct dl_phdr_info *module);

// The path of that module, or NULL; and, unless NULL, the offset in it.
const char *module_path_at(uint64_t address, uint64_t *offset);

// Fills in a module's addresses and build ID. Once `raw` has its path, the second adds the size and
// time of that file, if it is there.
void module_outline(const struct dl_phdr_info *module, struct fpe_raw_module *raw);
void module_stamp(struct fpe_raw_module *raw);

// Whether `address` is in this library.
bool module_is_ours(uint64_t address);

#endif
