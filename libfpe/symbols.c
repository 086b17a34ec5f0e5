#include "libfpe/symbols.h"

#include <stdint.h>
#include <string.h>

uint64_t module_dynamic_value(const struct dl_phdr_info *module, Elf64_Sxword tag) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    for (const Elf64_Dyn *entry = (const void *)(module->dlpi_addr + at->p_vaddr);
         at->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
      if (entry->d_tag == tag)
        return entry->d_un.d_val;
  return 0;
}

// The loader relocates some of these addresses in place, unless the segment is read-only.
void *module_dynamic_table(const struct dl_phdr_info *module, Elf64_Sxword tag) {
  const uint64_t value = module_dynamic_value(module, tag);
  return (void *)(value && value < module->dlpi_addr ? value + module->dlpi_addr : value);
}

struct gnu_hash {
  uint32_t bucket_count, first_hashed, filter_count, filter_shift;
  uint64_t filter[]; // then the buckets, then a word for each symbol from `first_hashed` on
};

static const uint32_t *buckets_of(const struct gnu_hash *table) {
  return (const uint32_t *)(table->filter + table->filter_count);
}

// The symbols that share a bucket are those from its first up to the result. 0 if it has none.
static size_t bucket_end(const struct gnu_hash *table, size_t first) {
  const uint32_t *chains = buckets_of(table) + table->bucket_count;
  while (first && !(chains[first - table->first_hashed] & 1))
    first++;
  return first ? first + 1 : 0;
}

static size_t bucket_find(const struct gnu_hash *table, const char *name, size_t *first) {
  uint32_t hash = 5381;
  for (; *name; name++)
    hash = hash * 33 + (uint8_t)*name;
  *first = table->bucket_count ? buckets_of(table)[hash % table->bucket_count] : 0;
  return bucket_end(table, *first);
}

// Only the older table says. In the newer, the last symbol ends the bucket that starts last.
size_t module_symbol_count(const struct dl_phdr_info *module) {
  const struct gnu_hash *table = module_dynamic_table(module, DT_GNU_HASH);
  const uint32_t *old_table = module_dynamic_table(module, DT_HASH);
  if (old_table || !table)
    return old_table ? old_table[1] : 0;
  uint32_t last = 0;
  for (uint32_t i = 0; i < table->bucket_count; i++)
    last = buckets_of(table)[i] > last ? buckets_of(table)[i] : last;
  return last ? bucket_end(table, last) : table->first_hashed;
}

Elf64_Sym *module_find_symbol(const struct dl_phdr_info *module, const char *name) {
  Elf64_Sym *symbols = module_dynamic_table(module, DT_SYMTAB);
  const char *names = module_dynamic_table(module, DT_STRTAB);
  const struct gnu_hash *table = module_dynamic_table(module, DT_GNU_HASH);
  struct {
    size_t first, end;
  } ranges[2] = {{0, 0}, {0, table ? table->first_hashed : module_symbol_count(module)}};
  if (table)
    ranges[0].end = bucket_find(table, name, &ranges[0].first);
  for (int range = 0; range < 2 && symbols && names; range++)
    for (size_t i = ranges[range].first; i < ranges[range].end; i++)
      if (strcmp(names + symbols[i].st_name, name) == 0)
        return &symbols[i];
  return NULL;
}

void *module_find_definition(const struct dl_phdr_info *module, const char *name) {
  const Elf64_Sym *symbol = module_find_symbol(module, name);
  return symbol && symbol->st_shndx != SHN_UNDEF ? (void *)(module->dlpi_addr + symbol->st_value)
                                                 : NULL;
}

bool module_uses_symbol(const struct dl_phdr_info *module, const char *name) {
  return module_find_symbol(module, name);
}

bool module_has_versions(const struct dl_phdr_info *module) {
  return module_dynamic_table(module, DT_VERDEF);
}
