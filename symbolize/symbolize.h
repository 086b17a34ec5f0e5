/* Addresses in ELF files to functions, source lines and inlined calls.
 *
 * Debug information comes from the file itself, or from a separate file found by build ID or
 * debuglink on this machine. No debuginfod server is ever asked. Not safe in threads. */
#ifndef SYMBOLIZE_SYMBOLIZE_H
#define SYMBOLIZE_SYMBOLIZE_H

#include "symbolize/frame.h"

/* An executable, a shared library or an object file. */
typedef struct module module;

/* Gives NULL, and a phrase that names the cause in `*why_not`, if the file cannot be read. */
module *module_open(const char *path, const char **why_not);
void module_close(module *code);

/* Appends the frames at `address`, innermost first: one for each inlined call, then the function
 * that holds them. There is always at least one, with the module and offset; with a symbol table
 * it has the function too. `address` is as the ELF file has it, before any load bias. */
void module_describe(module *code, uint64_t address, bool is_return_address, arena *memory,
                     frame_list *frames);

/* Whether it takes a symbol of this name from another module. */
bool module_imports(module *code, const char *name);

/* The address for module_describe() of `offset` bytes into the section with this index. In an
 * object file all sections start at 0, so this is the way to tell them apart. */
uint64_t module_section_address(module *code, size_t section, uint64_t offset);

#endif
