#include "symbolize/values/storage.h"

#include "symbolize/module.h"

#include <string.h>

/* What the dynamic linker does for one variable. */
typedef struct binding {
  const char *name;
  uint64_t start, size; /* of the module's own definition; no size if it has none */
  uint64_t slot;        /* gets its address or, in a program, a copy of it */
  uint64_t type;        /* of the relocation */
} binding;

typedef struct binding_table {
  LIST(binding) all;
} binding_table;

static void read_bindings(module *code, Elf_Scn *section, Elf_Scn *symbols) {
  Elf_Data *relocations = elf_getdata(section, NULL);
  GElf_Shdr table;
  GElf_Rela entry;
  GElf_Sym target;
  if (!gelf_getshdr(symbols, &table) || table.sh_type != SHT_DYNSYM)
    return;
  for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
    const uint64_t type = GELF_R_TYPE(entry.r_info);
    if ((type == R_X86_64_GLOB_DAT || type == R_X86_64_COPY || type == R_X86_64_DTPMOD64) &&
        gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &target) &&
        GELF_ST_TYPE(target.st_info) != STT_FUNC)
      *LIST_ADD(code->memory, code->bindings->all) =
          (binding){elf_strptr(code->elf, table.sh_link, target.st_name), target.st_value,
                    target.st_shndx == SHN_UNDEF ? 0 : target.st_size, entry.r_offset, type};
  }
}

static const binding_table *bindings_of(module *code) {
  if (code->bindings)
    return code->bindings;
  code->bindings = ARENA_NEW(code->memory, binding_table, 1);
  GElf_Shdr header;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));)
    if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
      read_bindings(code, section, elf_getscn(code->elf, header.sh_link));
  return code->bindings;
}

static bool read_word(const activation *call, uint64_t address, uint64_t *word) {
  return call->process->read(call->process->context, address, word, sizeof *word) == sizeof *word;
}

uint64_t storage_of_static(const activation *call, uint64_t address) {
  uint64_t start;
  LIST_EACH(each, bindings_of(call->code)->all)
    if (each->type == R_X86_64_GLOB_DAT && address - each->start < each->size &&
        read_word(call, each->slot + call->bias, &start))
      return start + (address - each->start);
  return address + call->bias;
}

bool storage_of_import(const activation *call, const char *name, uint64_t *address) {
  LIST_EACH(each, bindings_of(call->code)->all)
    if (each->type != R_X86_64_DTPMOD64 && each->name && !strcmp(each->name, name)) {
      *address = each->slot + call->bias;
      return each->type == R_X86_64_COPY || read_word(call, *address, address);
    }
  return false;
}

/* glibc keeps each thread's blocks in a table of pairs of words, by the number of the module. The
 * pair before the first has the table's length. */
static bool find_block(const activation *call, uint64_t number, uint64_t *block) {
  enum { TABLE_POINTER = 8, PAIR = 16 };
  uint64_t table, length;
  return read_word(call, call->process->thread_pointer + TABLE_POINTER, &table) &&
         read_word(call, table - PAIR, &length) && number <= length &&
         read_word(call, table + PAIR * number, block) && *block && *block != UINT64_MAX;
}

bool storage_of_thread_local(const activation *call, uint64_t offset, uint64_t *address) {
  GElf_Phdr segment;
  uint64_t number = 0; /* the program is module 1; a library is told its number */
  for (int i = 0; gelf_getphdr(call->code->elf, i, &segment); i++)
    number |= segment.p_type == PT_INTERP;
  LIST_EACH(each, bindings_of(call->code)->all)
    if (!number && each->type == R_X86_64_DTPMOD64 &&
        (!each->name || !*each->name || offset - each->start < each->size))
      read_word(call, each->slot + call->bias, &number);
  if (!number || !find_block(call, number, address))
    return false;
  *address += offset;
  return true;
}
