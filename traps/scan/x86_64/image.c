#include "traps/scan/image.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum { OBJECT_BASE = 0x10000, LONGEST_FUNCTION = 1 << 20 };

typedef struct loader {
  scan_image *image;
  Elf *elf;
  arena *memory;
  bool is_object;
} loader;

static int compare_addresses(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

static int compare_sections(const void *left, const void *right) {
  return compare_addresses(&(*(const scan_section *const *)left)->address,
                           &(*(const scan_section *const *)right)->address);
}

const scan_section *scan_image_section(const scan_image *image, uint64_t address, uint64_t size) {
  size_t low = 0, high = image->by_address.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    const scan_section *section = image->by_address.items[middle];
    if (address < section->address)
      high = middle;
    else if (address - section->address >= section->size)
      low = middle + 1;
    else
      return size <= section->size - (address - section->address) ? section : NULL;
  }
  return NULL;
}

const scan_section *scan_image_read(const scan_image *image, uint64_t address, void *out,
                                    size_t size) {
  const scan_section *section = scan_image_section(image, address, size);
  if (section)
    memcpy(out, section->bytes + (address - section->address), size);
  return section;
}

/* For code with neither symbols nor an unwind table. Some linkers pad functions with int3. */
static uint64_t padding_end(const scan_section *section, uint64_t address) {
  enum { ALIGNMENT = 16, INT3 = 0xcc };
  const uint8_t *bytes = section->bytes + (address - section->address);
  for (uint64_t size = ALIGNMENT + -address % ALIGNMENT; size < LONGEST_FUNCTION; size += ALIGNMENT)
    if (bytes[size - 1] == INT3 && bytes[size - 2] == INT3 && bytes[size - 3] == INT3)
      return address + size;
  return address + LONGEST_FUNCTION;
}

uint64_t scan_image_function_end(const scan_image *image, const scan_section *section,
                                 uint64_t address) {
  size_t low = 0, high = image->functions.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (image->functions.items[middle] <= address)
      low = middle + 1;
    else
      high = middle;
  }
  uint64_t end = section->address + section->size;
  if (low < image->functions.count && image->functions.items[low] < end)
    end = image->functions.items[low];
  return end - address > LONGEST_FUNCTION ? padding_end(section, address) : end;
}

static const char *load_sections(loader *self, size_t count) {
  scan_image *image = self->image;
  image->sections.items = ARENA_NEW(self->memory, scan_section, count);
  image->sections.count = count;
  uint64_t next_free = OBJECT_BASE;
  for (size_t i = 1; i < count; i++) {
    Elf_Scn *source = elf_getscn(self->elf, i);
    GElf_Shdr header;
    if (!gelf_getshdr(source, &header))
      return "damaged: a section header cannot be read";
    if (header.sh_type == SHT_NOBITS && (header.sh_flags & SHF_EXECINSTR))
      return "it holds debug information and no code";
    if (header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL || !header.sh_size)
      continue;
    Elf_Data *data = elf_rawdata(source, NULL);
    if (!data || header.sh_addr + header.sh_size < header.sh_addr)
      return "damaged or cut short: a section lies outside the file";
    if (!(header.sh_flags & SHF_ALLOC))
      continue;
    scan_section *section = &image->sections.items[i];
    *section = (scan_section){.address = self->is_object ? next_free : header.sh_addr,
                              .size = data->d_size,
                              .bytes = data->d_buf,
                              .is_code = header.sh_flags & SHF_EXECINSTR,
                              .is_writable = header.sh_flags & SHF_WRITE};
    next_free += section->size;
    *LIST_ADD(self->memory, image->by_address) = section;
  }
  if (image->by_address.count)
    qsort(image->by_address.items, image->by_address.count, sizeof(void *), compare_sections);
  return NULL;
}

/* 0 for a symbol that another file defines. */
static uint64_t symbol_address(const loader *self, const GElf_Sym *symbol) {
  if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
      symbol->st_shndx >= self->image->sections.count)
    return 0;
  uint64_t base = self->is_object ? self->image->sections.items[symbol->st_shndx].address : 0;
  return base + symbol->st_value;
}

static void load_symbols(loader *self, Elf_Data *symbols) {
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
      *LIST_ADD(self->memory, self->image->functions) = symbol_address(self, &symbol);
}

/* The search table of .eh_frame_hdr lists the functions of a stripped file too. */
static void load_unwind_table(loader *self, const scan_section *table) {
  static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
  enum { HEADER_SIZE = 12, ENTRY_SIZE = 8 };
  if (table->size < HEADER_SIZE || memcmp(table->bytes, usual_header, sizeof usual_header) != 0)
    return;
  for (uint64_t at = HEADER_SIZE; at + ENTRY_SIZE <= table->size; at += ENTRY_SIZE) {
    int32_t start;
    memcpy(&start, table->bytes + at, sizeof start);
    *LIST_ADD(self->memory, self->image->functions) = table->address + (uint64_t)start;
  }
}

static void relocate(loader *self, const GElf_Shdr *header, Elf_Data *relocations) {
  if (header->sh_info >= self->image->sections.count)
    return;
  const scan_section *target = &self->image->sections.items[header->sh_info];
  if (self->is_object && !target->bytes)
    return;
  Elf_Data *symbols = elf_getdata(elf_getscn(self->elf, header->sh_link), NULL);
  GElf_Rela entry;
  for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
    GElf_Sym symbol = {0};
    gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol);
    uint64_t place = entry.r_offset + (self->is_object ? target->address : 0);
    uint64_t value = symbol_address(self, &symbol) + (uint64_t)entry.r_addend;
    size_t size = sizeof(uint32_t);
    switch (GELF_R_TYPE(entry.r_info)) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
      value -= place;
      break;
    case R_X86_64_32:
    case R_X86_64_32S:
      break;
    case R_X86_64_64:
    case R_X86_64_RELATIVE:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
      size = sizeof(uint64_t);
      break;
    default:
      continue;
    }
    const scan_section *section = scan_image_section(self->image, place, size);
    if (section)
      memcpy(section->bytes + (place - section->address), &value, size);
  }
}

static void load_dynamic(loader *self, Elf_Data *dynamic) {
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++) {
    if (entry.d_tag == DT_INIT)
      *LIST_ADD(self->memory, self->image->constructors) = entry.d_un.d_ptr;
    if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE))
      self->image->is_program = true;
  }
}

static void load_constructors(loader *self, const scan_section *table) {
  for (uint64_t at = 0; at + sizeof(uint64_t) <= table->size; at += sizeof(uint64_t))
    memcpy(LIST_ADD(self->memory, self->image->constructors), table->bytes + at, sizeof(uint64_t));
}

/* Tables of addresses are read in a second pass, when they have been relocated. */
static const char *load_tables(loader *self, bool is_relocated) {
  size_t names = 0;
  elf_getshdrstrndx(self->elf, &names);
  for (size_t i = 1; i < self->image->sections.count; i++) {
    Elf_Scn *source = elf_getscn(self->elf, i);
    GElf_Shdr header;
    const char *name =
        gelf_getshdr(source, &header) ? elf_strptr(self->elf, names, header.sh_name) : NULL;
    if (!name)
      return "damaged: a section has no name";
    uint32_t type = header.sh_type;
    if (strncmp(name, ".gnu.lto_", strlen(".gnu.lto_")) == 0 && !self->image->by_address.count)
      return "it was compiled with -flto and has no machine code: scan what it is linked into";
    if (is_relocated) {
      if (type == SHT_INIT_ARRAY || strcmp(name, ".ctors") == 0)
        load_constructors(self, &self->image->sections.items[i]);
      else if (strcmp(name, ".eh_frame_hdr") == 0)
        load_unwind_table(self, &self->image->sections.items[i]);
    } else if (type == SHT_SYMTAB || type == SHT_DYNSYM) {
      load_symbols(self, elf_getdata(source, NULL));
    } else if (type == SHT_RELA) {
      relocate(self, &header, elf_getdata(source, NULL));
    } else if (type == SHT_DYNAMIC) {
      load_dynamic(self, elf_getdata(source, NULL));
    }
  }
  return NULL;
}

const char *scan_image_load(scan_image *image, Elf *elf, arena *memory) {
  if (elf_kind(elf) == ELF_K_AR)
    return "it is an archive: scan its object files, or what it is linked into";
  GElf_Ehdr header;
  if (!gelf_getehdr(elf, &header))
    return "not an ELF file";
  if (header.e_machine != EM_X86_64 || gelf_getclass(elf) != ELFCLASS64)
    return "its code is not for x86-64";
  if (header.e_type != ET_REL && header.e_type != ET_EXEC && header.e_type != ET_DYN)
    return "not an executable, a shared library or an object file";
  size_t count;
  if (elf_getshdrnum(elf, &count) != 0 || count == 0)
    return header.e_shoff ? "damaged or cut short: its section headers lie outside the file"
                          : "it has no section headers";

  *image = (scan_image){.is_program = header.e_type == ET_EXEC};
  loader self = {image, elf, memory, header.e_type == ET_REL};
  const char *error = load_sections(&self, count);
  if (!error)
    error = load_tables(&self, false);
  if (!error)
    error = load_tables(&self, true);
  if (image->functions.count)
    qsort(image->functions.items, image->functions.count, sizeof(uint64_t), compare_addresses);
  return error;
}
