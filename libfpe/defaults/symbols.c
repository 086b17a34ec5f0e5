#include "libfpe/defaults/symbols.h"

#include <stdint.h>
#include <string.h>

// The loader relocates some of these addresses in place, unless the segment is read-only.
static const void *dynamic_table(const struct dl_phdr_info *module, Elf64_Sxword tag) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    for (const Elf64_Dyn *entry = (const void *)(module->dlpi_addr + at->p_vaddr);
         at->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
      if (entry->d_tag == tag)
        return (const void *)(entry->d_un.d_ptr +
                              (entry->d_un.d_ptr < module->dlpi_addr ? module->dlpi_addr : 0));
  return NULL;
}

struct gnu_hash {
  uint32_t bucket_count, first_hashed, filter_count, filter_shift;
  uint64_t filter[]; // then the buckets, then a word for each symbol from `first_hashed` on
};

// The symbols that share the name's bucket are those from `*first` up to the result.
static size_t bucket_find(const struct gnu_hash *table, const char *name, size_t *first) {
  uint32_t hash = 5381;
  for (; *name; name++)
    hash = hash * 33 + (uint8_t)*name;
  const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_count);
  size_t last = *first = table->bucket_count ? buckets[hash % table->bucket_count] : 0;
  if (!last)
    return 0;
  while (!(buckets[table->bucket_count + last - table->first_hashed] & 1))
    last++;
  return last + 1;
}

static const Elf64_Sym *symbol_find(const struct dl_phdr_info *module, const char *name) {
  const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
  const char *names = dynamic_table(module, DT_STRTAB);
  const struct gnu_hash *table = dynamic_table(module, DT_GNU_HASH);
  const uint32_t *old_table = dynamic_table(module, DT_HASH); // its second word counts the symbols
  struct {
    size_t first, end;
  } ranges[2] = {{0, 0}, {0, table ? table->first_hashed : old_table ? old_table[1] : 0}};
  if (table)
    ranges[0].end = bucket_find(table, name, &ranges[0].first);
  for (int range = 0; range < 2 && symbols && names; range++)
    for (size_t i = ranges[range].first; i < ranges[range].end; i++)
      if (strcmp(names + symbols[i].st_name, name) == 0)
        return &symbols[i];
  return NULL;
}

void *module_find_definition(const struct dl_phdr_info *module, const char *name) {
  const Elf64_Sym *symbol = symbol_find(module, name);
  return symbol && symbol->st_shndx != SHN_UNDEF ? (void *)(module->dlpi_addr + symbol->st_value)
                                                 : NULL;
}

bool module_uses_symbol(const struct dl_phdr_info *module, const char *name) {
  return symbol_find(module, name);
}

bool module_has_versions(const struct dl_phdr_info *module) {
  return dynamic_table(module, DT_VERDEF);
}
