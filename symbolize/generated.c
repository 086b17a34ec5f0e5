#include "symbolize/generated.h"

#include "common/libraries.h"
#include "symbolize/debugfile.h"
#include "symbolize/module.h"
#include "symbolize/names.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  MOST_LISTS = 4096,
  MOST_OBJECTS = 1 << 16,
  MOST_SECTIONS = 1 << 14,
  LARGEST_OBJECT = 1 << 28
};

/* As gdb's manual gives them. */
struct jit_descriptor {
  uint32_t version, action;
  uint64_t relevant_entry, first_entry;
};
struct jit_entry {
  uint64_t next, previous, object, size;
};

static bool read_all(const machine *process, uint64_t address, void *buffer, size_t size) {
  return process->read(process->context, address, buffer, size) == size;
}

/* An object's sections have the addresses at which they were loaded. Gives the index, or 0. */
static size_t find_section(const machine *process, uint64_t object, uint64_t pc, uint64_t *offset) {
  Elf64_Ehdr header;
  Elf64_Shdr section;
  if (!read_all(process, object, &header, sizeof header))
    return 0;
  for (size_t i = 1; i < header.e_shnum && i < MOST_SECTIONS; i++)
    if (read_all(process, object + header.e_shoff + i * sizeof section, &section, sizeof section) &&
        (section.sh_flags & SHF_EXECINSTR) && (*offset = pc - section.sh_addr) < section.sh_size)
      return i;
  return 0;
}

/* libdw relocates the debug information of an object only if it may place the sections itself. */
static void forget_addresses(uint8_t *object, size_t size) {
  const Elf64_Ehdr *header = (const void *)object;
  if (size < sizeof *header || header->e_type != ET_REL || header->e_shoff > size ||
      header->e_shnum * sizeof(Elf64_Shdr) > size - header->e_shoff)
    return;
  for (size_t i = 0; i < header->e_shnum; i++)
    memset(object + header->e_shoff + i * sizeof(Elf64_Shdr) + offsetof(Elf64_Shdr, sh_addr), 0,
           sizeof(Elf64_Addr));
}

static module *open_object(const machine *process, const struct jit_entry *entry, arena *memory) {
  void *bytes = entry->size <= LARGEST_OBJECT ? malloc(entry->size) : NULL;
  int fd = memfd_create("", MFD_CLOEXEC);
  const char *why_not;
  const bool is_read = bytes && read_all(process, entry->object, bytes, entry->size);
  if (is_read)
    forget_addresses(bytes, entry->size);
  module *code = is_read && write(fd, bytes, entry->size) == (ssize_t)entry->size
                     ? module_open(arena_printf(memory, "/proc/self/fd/%d", fd), &why_not)
                     : NULL;
  free(bytes);
  if (fd >= 0)
    close(fd);
  return code;
}

static bool describe_from_list(const machine *process, uint64_t list, const activation *call,
                               arena *memory, frame_list *frames) {
  struct jit_descriptor descriptor;
  if (!read_all(process, list, &descriptor, sizeof descriptor) || descriptor.version != 1)
    return false;
  struct jit_entry entry = {.next = descriptor.first_entry};
  for (int i = 0;
       i < MOST_OBJECTS && entry.next && read_all(process, entry.next, &entry, sizeof entry); i++) {
    char magic[SELFMAG];
    if (!read_all(process, entry.object, magic, sizeof magic) ||
        memcmp(magic, ELFMAG, SELFMAG) != 0)
      return false;
    uint64_t offset;
    size_t section =
        find_section(process, entry.object, call->address - call->is_return_address, &offset);
    module *code = section ? open_object(process, &entry, memory) : NULL;
    if (!code)
      continue;
    activation in_object = {.code = code,
                            .path = GENERATED_MODULE,
                            .address = module_section_address(code, section, offset) +
                                       call->is_return_address,
                            .is_return_address = call->is_return_address};
    activation_describe(&in_object, memory, frames);
    module_close(code);
    return true;
  }
  return false;
}

/* A stripped module has no name for the list's head, but it starts as version 1 with no entries.
 * Whatever else starts so leads to no object that holds the address. */
static void guess_lists(module *code, uint64_t bias, generated_lists *lists, arena *memory) {
  static const struct jit_descriptor fresh = {.version = 1};
  for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
    GElf_Shdr header;
    const bool is_data = gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
                         (header.sh_flags & SHF_WRITE);
    const Elf_Data *data = is_data ? elf_getdata(section, NULL) : NULL;
    for (size_t at = 0; data && data->d_buf && at + sizeof fresh <= data->d_size &&
                        lists->addresses.count < MOST_LISTS;
         at += sizeof(uint64_t))
      if (!memcmp((const char *)data->d_buf + at, &fresh, sizeof fresh))
        *LIST_ADD(memory, lists->addresses) = bias + header.sh_addr + at;
  }
}

static bool is_likely_compiler(const struct fpe_record *record, const struct fpe_raw_module *raw) {
  for (size_t i = 0; i < record->frame_count; i++)
    if (record->frames[i].pc - raw->start < raw->end - raw->start)
      return true;
  return !strcmp(raw->path, record->executable);
}

/* The head may be local to its module. */
static void find_lists(const struct fpe_record *record, const struct fpe_raw_module *raw,
                       generated_lists *lists, arena *memory) {
  const char *why_not;
  module *code = path_is_runtime(raw->path) ? NULL : module_open(raw->path, &why_not);
  const size_t count = lists->addresses.count;
  for (int i = code ? dwfl_module_getsymtab(code->file) : 0;
       lists->addresses.count == count && i-- > 0;) {
    GElf_Sym entry;
    const char *name = dwfl_module_getsym(code->file, i, &entry, NULL);
    if (name && entry.st_shndx != SHN_UNDEF &&
        symbols_name_one_function(name, "__jit_debug_descriptor"))
      *LIST_ADD(memory, lists->addresses) = raw->bias + entry.st_value;
  }
  if (code && lists->addresses.count == count && is_likely_compiler(record, raw))
    guess_lists(code, raw->bias, lists, memory);
  module_close(code);
}

/* Each line is "START SIZE NAME". Code may be replaced, so the last that fits counts. */
static bool describe_from_map(int pid, const activation *call, arena *memory, frame_list *frames) {
  FILE *in = file_read_regular(arena_printf(memory, "/tmp/perf-%d.map", pid));
  if (!in)
    return false;
  frame place = {.module = GENERATED_MODULE, .is_return_address = call->is_return_address};
  char *line = NULL, *rest;
  for (size_t capacity = 0; getline(&line, &capacity, in) > 0;) {
    uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);
    if (call->address - call->is_return_address - start >= size || *rest++ != ' ')
      continue;
    rest[strcspn(rest, "\r\n")] = '\0';
    place.function = *rest == '_' ? name_from_symbol(memory, rest) : arena_strdup(memory, rest);
    place.symbol_offset = call->address - start;
  }
  free(line);
  fclose(in);
  if (place.function)
    *LIST_ADD(memory, *frames) = place;
  return place.function;
}

/* numba puts a function's options in its name, and Julia a semicolon after an inlined one's.
 * Julia's own files, which define even its division, are not where it says. Returns whether to keep
 * it. */
static bool tidy(frame *place, arena *memory) {
  const char *name = place->function;
  if (name)
    place->function = arena_strndup(
        memory, name, (size_t)((strstr(name, "[abi:") ?: strchrnul(name, ';')) - name));
  if (place->symbol_offset) /* the same in every process */
    place->offset = place->symbol_offset;
  place->line = place->line < 0 ? 0 : place->line;
  place->system |= place->compiler && !strcmp(place->compiler, "julia") &&
                   (!place->file || access(place->file, R_OK) != 0);
  return !(place->system && place->inlined);
}

bool generated_describe(const struct fpe_record *record, generated_lists *lists,
                        const activation *call, arena *memory, frame_list *frames) {
  if (!call->process)
    return false;
  for (const struct fpe_raw_module *raw = NULL;
       !lists->were_sought && (raw = fpe_record_next_module(record, raw));)
    find_lists(record, raw, lists, memory);
  lists->were_sought = true;
  const size_t first = frames->count;
  bool is_found = false;
  LIST_EACH(list, lists->addresses)
    is_found = is_found || describe_from_list(call->process, *list, call, memory, frames);
  is_found = is_found || describe_from_map(record->fault->pid, call, memory, frames);
  /* An instruction that has run is code, even if nothing names it. Its address differs in each run.
   */
  if (!is_found && call->is_innermost && record->fault->signal == SIGFPE) {
    *LIST_ADD(memory, *frames) = (frame){.module = GENERATED_MODULE};
    return true;
  }
  size_t kept = first;
  for (size_t i = first; i < frames->count; i++)
    if (tidy(&frames->items[i], memory))
      frames->items[kept++] = frames->items[i];
  frames->count = kept;
  return is_found;
}
