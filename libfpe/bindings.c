#include "libfpe/bindings.h"

#include "libfpe/memory.h"
#include "libfpe/symbols.h"

#include <sys/mman.h>

struct symbols symbols_of(const struct dl_phdr_info *module) {
  return (struct symbols){
      .module = module,
      .first = module_dynamic_table(module, DT_SYMTAB),
      .count = module_symbol_count(module),
      .names = module_dynamic_table(module, DT_STRTAB),
      .relocations = {{module_dynamic_table(module, DT_RELA),
                       module_dynamic_value(module, DT_RELASZ) / sizeof(Elf64_Rela)},
                      {module_dynamic_table(module, DT_JMPREL),
                       module_dynamic_value(module, DT_PLTRELSZ) / sizeof(Elf64_Rela)}},
  };
}

Elf64_Sym *symbols_definition(const struct symbols *symbols, const char *name) {
  Elf64_Sym *symbol = module_find_symbol(symbols->module, name);
  return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
             ? symbol
             : NULL;
}

bool symbols_import(const struct symbols *symbols, const char *name) {
  const Elf64_Sym *symbol = module_find_symbol(symbols->module, name);
  return symbol && symbol->st_shndx == SHN_UNDEF;
}

// As the loader has left it. Only the whole pages of PT_GNU_RELRO's end are read-only.
static int page_protection(const struct dl_phdr_info *module, uint64_t page) {
  int protection = PROT_READ;
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    const uint64_t start = module->dlpi_addr + at->p_vaddr, end = start + at->p_memsz;
    if (page + MEMORY_PAGE <= start || page >= end)
      continue;
    if (at->p_type == PT_GNU_RELRO && page + MEMORY_PAGE <= end)
      return PROT_READ;
    if (at->p_type == PT_LOAD)
      protection =
          PROT_READ | (at->p_flags & PF_W ? PROT_WRITE : 0) | (at->p_flags & PF_X ? PROT_EXEC : 0);
  }
  return protection;
}

bool symbols_write(const struct symbols *symbols, uint64_t *word, uint64_t value) {
  void *page = (void *)((uintptr_t)word & -(uintptr_t)MEMORY_PAGE);
  const int protection = page_protection(symbols->module, (uintptr_t)page);
  if (mprotect(page, MEMORY_PAGE, protection | PROT_WRITE) != 0)
    return false;
  *word = value;
  mprotect(page, MEMORY_PAGE, protection);
  return true;
}
