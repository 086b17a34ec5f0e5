/* What the files of symbolize/ know about an open module. Addresses are those of the ELF file. */
#ifndef SYMBOLIZE_MODULE_H
#define SYMBOLIZE_MODULE_H

#include "symbolize/symbolize.h"

#include <elfutils/libdwfl.h>

enum { RECENT_FUNCTIONS = 16 };

struct module {
  arena *memory;
  const char *path;
  const char *build_id; /* in hexadecimal */
  Dwfl *session;
  Dwfl_Module *file;
  Elf *elf;
  bool is_object_file;
  bool is_position_independent;
  bool wants_lines; /* unpacking libc's line tables would take longer than all the rest */
  bool debug_file_sought, unpacked_sought;
  const char *debug_path; /* of its separate debug file: NULL until it is sought, "" for none */
  Dwarf *unpacked;
  Dwarf_Die recent_functions[RECENT_FUNCTIONS]; /* a search reads a whole unit */
  size_t search_count;
  struct known_address *known;
  struct binding_table *bindings; /* these two are read when first needed */
  struct fortran_modules *fortran_modules;
};

/* The only way to a module's debug information: dwfl_module_getdwarf() would unpack it again.
 * NULL if there is none, or lines are not wanted. Its addresses are the module's less `bias`. */
Dwarf *module_dwarf(module *code, Dwarf_Addr *bias);

typedef struct symbol {
  const char *name; /* as the linker sees it */
  uint64_t start;
  uint64_t size;
} symbol;

bool module_find_symbol(module *code, uint64_t address, symbol *found);

/* What has been worked out about an address: a log's backtraces ask about the same few again and
 * again, and libdw searches symbols one by one. Valid until the next call. */
typedef struct known_address {
  uint64_t address;
  symbol function; /* without a name if there is none */
  bool is_set, is_decoded;
  int length; /* once decoded, of the instruction that ends with this byte */
} known_address;

known_address *module_recall(module *code, uint64_t address);

/* Whether the module defines a dynamic symbol of this name, and if so where. */
bool module_find_export(module *code, const char *name, uint64_t *address);

/* The machine code from `address` to the end of its section, or NULL. */
const uint8_t *module_read_code(module *code, uint64_t address, size_t *size);

enum { MAX_SCOPES = 128 };

/* The function that holds an address, then the inlined calls and blocks inside it that do. */
typedef struct scope_chain {
  Dwarf_Die unit;
  Dwarf_Die lines; /* the unit with the line table: another one under -gsplit-dwarf */
  Dwarf_Addr pc;   /* the address in the debug information */
  Dwarf_Die scopes[MAX_SCOPES];
  int count;
} scope_chain;

/* False if the address has no debug information. An assembler file has a unit and no scopes. */
bool scope_chain_find(module *code, uint64_t address, scope_chain *chain);

/* An attribute of a DIE or of the DIE that it is an instance of; false or NULL if it has none. */
bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target);
const char *die_string(Dwarf_Die *die, unsigned name);
uint64_t die_number(Dwarf_Die *die, unsigned name); /* 0 if it has none */
bool die_is_fortran(Dwarf_Die *die);

#define DIE_EACH_CHILD(child, parent)                                                              \
  for (Dwarf_Die child, *more_##child = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL;      \
       more_##child; more_##child = dwarf_siblingof(&(child), &(child)) == 0 ? &(child) : NULL)

#endif
