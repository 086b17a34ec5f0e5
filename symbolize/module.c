#include "symbolize/module.h"

#include "symbolize/debugfile.h"
#include "symbolize/unpacked.h"
#include "symbolize/zstd.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *debug_file_find(module *code) {
  if (!code->debug_path) {
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(code->elf, &checksum);
    code->debug_path =
        debugfile_find_by_id(code->memory, code->build_id)
            ?: debugfile_find_by_link(code->memory, code->path, code->build_id, link, checksum) ?: "";
  }
  return code->debug_path;
}

static int open_debug_file(Dwfl_Module *file, void **owner, const char *name, Dwarf_Addr base,
                           const char *binary, const char *link, GElf_Word checksum,
                           char **opened) {
  (void)file, (void)name, (void)base, (void)binary, (void)link, (void)checksum;
  module *code = *owner;
  /* A second call asks for the file that dwz shares between binaries, which libdw finds itself. */
  if (!code || code->debug_file_sought)
    return -1;
  code->debug_file_sought = true;
  const char *path = debug_file_find(code);
  int fd = file_open_regular(path);
  if (fd >= 0)
    *opened = strdup(path);
  return fd;
}

/* libdw has to relocate an object file's debug information, so unpacked_open() cannot serve it. */
static int object_make_readable(int fd) {
  Elf64_Ehdr header;
  bool is_object = pread(fd, &header, sizeof header, 0) == sizeof header && header.e_type == ET_REL;
  int copy = is_object ? zstd_expand(fd) : -1;
  if (copy < 0)
    return fd;
  close(fd);
  return copy;
}

static const char *load(module *code) {
  static const Dwfl_Callbacks callbacks = {.find_debuginfo = open_debug_file,
                                           .section_address = dwfl_offline_section_address};
  int fd = file_open_regular(code->path);
  if (fd < 0)
    return errno == ESPIPE ? "not a regular file" : strerror(errno);
  fd = object_make_readable(fd);
  code->session = dwfl_begin(&callbacks);
  code->file = dwfl_report_elf(code->session, code->path, code->path, fd, 0, true);
  if (!code->file) {
    close(fd);
    return dwfl_errmsg(-1);
  }
  dwfl_report_end(code->session, NULL, NULL);
  GElf_Addr bias;
  GElf_Ehdr header;
  code->elf = dwfl_module_getelf(code->file, &bias);
  if (!code->elf || !gelf_getehdr(code->elf, &header))
    return dwfl_errmsg(-1);
  if (header.e_machine != EM_X86_64)
    return "not code for x86-64";
  code->is_object_file = header.e_type == ET_REL;
  code->is_position_independent = header.e_type == ET_DYN;
  code->build_id = build_id_read(code->memory, code->elf);
  void **owner;
  dwfl_module_info(code->file, &owner, NULL, NULL, NULL, NULL, NULL, NULL);
  *owner = code;
  return NULL;
}

module *module_open(const char *path, const char **why_not) {
  arena *memory = arena_create();
  module *code = ARENA_NEW(memory, module, 1);
  *code = (module){.memory = memory, .path = arena_strdup(memory, path), .wants_lines = true};
  *why_not = load(code);
  if (!*why_not)
    return code;
  module_close(code);
  return NULL;
}

void module_close(module *code) {
  if (!code)
    return;
  unpacked_close(code->unpacked);
  dwfl_end(code->session);
  arena_destroy(code->memory);
}

Dwarf *module_dwarf(module *code, Dwarf_Addr *bias) {
  if (!code->wants_lines)
    return NULL;
  if (!code->unpacked_sought && !code->is_object_file)
    code->unpacked = unpacked_open(elf_has_dwarf(code->elf) ? code->path : debug_file_find(code));
  code->unpacked_sought = true;
  *bias = 0;
  return code->unpacked ? code->unpacked : dwfl_module_getdwarf(code->file, bias);
}

uint64_t module_section_address(module *code, size_t section, uint64_t offset) {
  /* libdw has laid an object file's sections out one after another, in these headers. */
  GElf_Shdr header;
  return gelf_getshdr(elf_getscn(code->elf, section), &header) ? header.sh_addr + offset : offset;
}

known_address *module_recall(module *code, uint64_t address) {
  enum { KNOWN_ADDRESSES = 2039 };
  if (!code->known)
    code->known = ARENA_NEW(code->memory, known_address, KNOWN_ADDRESSES);
  known_address *known = &code->known[address % KNOWN_ADDRESSES];
  if (known->is_set && known->address == address)
    return known;
  *known = (known_address){.address = address, .is_set = true};
  GElf_Off offset;
  GElf_Sym entry;
  const char *name = dwfl_module_addrinfo(code->file, address, &offset, &entry, NULL, NULL, NULL);
  /* A label without a size, such as _init, says nothing about the stripped code after it. */
  if (name && *name && offset < entry.st_size)
    known->function = (symbol){name, address - offset, entry.st_size};
  return known;
}

bool module_find_symbol(module *code, uint64_t address, symbol *found) {
  const symbol function = module_recall(code, address)->function;
  if (function.name)
    *found = function;
  return function.name;
}

static bool find_dynamic(module *code, const char *name, bool is_defined, uint64_t *address) {
  for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
      continue;
    Elf_Data *table = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table, i, &entry); i++) {
      const char *exported = elf_strptr(code->elf, header.sh_link, entry.st_name);
      if ((entry.st_shndx != SHN_UNDEF) == is_defined && exported && !strcmp(exported, name)) {
        *address = entry.st_value;
        return true;
      }
    }
  }
  return false;
}

bool module_find_export(module *code, const char *name, uint64_t *address) {
  return find_dynamic(code, name, true, address);
}

bool module_imports(module *code, const char *name) {
  return find_dynamic(code, name, false, &(uint64_t){0});
}

const uint8_t *module_read_code(module *code, uint64_t address, size_t *size) {
  for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
        address - header.sh_addr >= header.sh_size)
      continue;
    const Elf_Data *data = elf_getdata(section, NULL);
    uint64_t offset = address - header.sh_addr;
    if (!data || !data->d_buf || offset >= data->d_size)
      return NULL;
    *size = data->d_size - offset;
    return (const uint8_t *)data->d_buf + offset;
  }
  return NULL;
}
