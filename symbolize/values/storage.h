/* Where the dynamic linker put a module's static variables. `call` is any call in that module. */
#ifndef SYMBOLIZE_VALUES_STORAGE_H
#define SYMBOLIZE_VALUES_STORAGE_H

#include "symbolize/activation.h"

/* The address in the process for one in the file. It may lie in another module: the program has
 * its own copy of a library's variable that it uses, and several may define one common block. */
uint64_t storage_of_static(const activation *call, uint64_t address);

/* The same for a variable that the module uses by this linker name, and another defines. */
bool storage_of_import(const activation *call, const char *name, uint64_t *address);

/* The stopped thread's copy of what lies at `offset` in the module's thread-local block. */
bool storage_of_thread_local(const activation *call, uint64_t offset, uint64_t *address);

#endif
