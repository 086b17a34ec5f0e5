#include "libfpe/poison/symbols.h"

#include "libfpe/memory.h"

#include <string.h>
#include <sys/mman.h>

struct gnu_hash {
  uint32_t bucket_count, first_symbol, filter_words, shift;
  uint64_t filter[];
};

// The table does not say how many symbols there are. The last ends the chain that starts last.
static size_t hashed_count(const struct gnu_hash *table) {
  const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
  const uint32_t *chains = buckets + table->bucket_count;
  uint32_t last = 0;
  for (uint32_t i = 0; i < table->bucket_count; i++)
    last = buckets[i] > last ? buckets[i] : last;
  if (last < table->first_symbol)
    return table->first_symbol;
  while (!(chains[last - table->first_symbol] & 1))
    last++;
  return last + 1;
}

struct symbols symbols_of(const struct dl_phdr_info *module) {
  struct symbols symbols = {.module = module};
  const Elf64_Dyn *entry = NULL;
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_DYNAMIC)
      entry = (const void *)(module->dlpi_addr + at->p_vaddr);
  for (; entry && entry->d_tag != DT_NULL; entry++) {
    // The loader has added the bias, unless the section is read-only.
    const uint64_t value = entry->d_un.d_val;
    void *place = (void *)(value < module->dlpi_addr ? value + module->dlpi_addr : value);
    if (entry->d_tag == DT_SYMTAB)
      symbols.first = place;
    else if (entry->d_tag == DT_STRTAB)
      symbols.names = place;
    else if (entry->d_tag == DT_HASH)
      symbols.count = ((const uint32_t *)place)[1];
    else if (entry->d_tag == DT_GNU_HASH && !symbols.count)
      symbols.count = hashed_count(place);
    else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
      symbols.relocations[entry->d_tag == DT_JMPREL].first = place;
    else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
      symbols.relocations[entry->d_tag == DT_PLTRELSZ].count = value / sizeof(Elf64_Rela);
  }
  return symbols;
}

static Elf64_Sym *symbol_find(const struct symbols *symbols, const char *name) {
  for (Elf64_Sym *symbol = symbols->first; symbol < symbols->first + symbols->count; symbol++)
    if (symbols->names[symbol->st_name] == *name && !strcmp(symbols->names + symbol->st_name, name))
      return symbol;
  return NULL;
}

Elf64_Sym *symbols_definition(const struct symbols *symbols, const char *name) {
  Elf64_Sym *symbol = symbol_find(symbols, name);
  return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
             ? symbol
             : NULL;
}

bool symbols_import(const struct symbols *symbols, const char *name) {
  const Elf64_Sym *symbol = symbol_find(symbols, name);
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
