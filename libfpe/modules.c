// The loader keeps a list of modules for debuggers, which is read here as they read it.
#include "libfpe/modules.h"

#include "libfpe/interpose/thread.h"
#include "libfpe/memory.h"
#include "libfpe/process.h"

#include <string.h>
#include <sys/stat.h>

enum { MOST_MODULES = 1 << 16 }; // a freed entry may lead anywhere, even in a circle

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

// Every glibc has these in its link_map, after the public part, at an offset that varies.
struct headers {
  const Elf64_Phdr *first;
  Elf64_Addr entry;
  Elf64_Half count;
};

// Found in our own entry, whose values we know. They cannot be taken from the start of a module:
// patchelf moves them, and a prelinked module does not start at its bias.
static size_t headers_offset(void) {
  static _Atomic size_t known;
  if (known)
    return known;
  const struct link_map *ours = _r_debug.r_map;
  while (ours->l_ld != _DYNAMIC)
    ours = ours->l_next;
  const char *first = (const char *)&__ehdr_start + __ehdr_start.e_phoff;
  for (size_t offset = sizeof *ours;; offset += sizeof first) {
    const struct headers *headers = (const void *)((const char *)ours + offset);
    if ((const char *)headers->first == first && headers->count == __ehdr_start.e_phnum) {
      known = offset;
      return offset;
    }
  }
}

struct walk {
  module_visitor *visit;
  void *data;
  const struct link_map *map;
  int result;
};

static struct dl_phdr_info module_of(const struct link_map *map) {
  const struct headers *headers = (const void *)((const char *)map + headers_offset());
  return (struct dl_phdr_info){.dlpi_addr = map->l_addr,
                               .dlpi_name = map->l_name,
                               .dlpi_phdr = headers->first,
                               .dlpi_phnum = headers->count};
}

static void walk_one(void *argument) {
  struct walk *walk = argument;
  struct dl_phdr_info module = module_of(walk->map);
  walk->result = walk->visit(&module, offsetof(struct dl_phdr_info, dlpi_adds), walk->data);
}

static void walk_all(void *argument) {
  struct walk *walk = argument;
  walk->map = _r_debug.r_map;
  for (int i = 0; i < MOST_MODULES && walk->map && !walk->result; i++) {
    memory_guard(walk_one, walk);
    walk->map = walk->map->l_next;
  }
}

int modules_each(module_visitor *visit, void *data) {
  struct walk walk = {.visit = visit, .data = data};
  memory_guard(walk_all, &walk);
  return walk.result;
}

// The linker sends our copy of gcc's unwinder here. From glibc 2.35 on it needs no such call.
int __real_dl_iterate_phdr(module_visitor *visit, void *data);
int __wrap_dl_iterate_phdr(module_visitor *visit, void *data);
int __wrap_dl_iterate_phdr(module_visitor *visit, void *data) {
  return thread.busy || thread.is_unwinding ? modules_each(visit, data)
                                            : __real_dl_iterate_phdr(visit, data);
}

void module_bounds(const struct dl_phdr_info *module, uint64_t *start, uint64_t *end) {
  *start = UINT64_MAX;
  *end = 0;
  for (const Elf64_Phdr *segment = module->dlpi_phdr;
       segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
    uint64_t first = module->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD && first < *start)
      *start = first;
    if (segment->p_type == PT_LOAD && first + segment->p_memsz > *end)
      *end = first + segment->p_memsz;
  }
}

const char *module_path(const struct dl_phdr_info *module) {
  return *module->dlpi_name ? module->dlpi_name : process.executable;
}

struct search {
  uint64_t address;
  struct dl_phdr_info *found;
};

static int module_test(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  const struct search *search = data;
  uint64_t start, end;
  module_bounds(module, &start, &end);
  *search->found = *module;
  return search->address >= start && search->address < end;
}

// From glibc 2.35 on: a search that takes no lock and no system call. Older headers lack it.
struct found_object {
  uint64_t flags;
  void *start, *end;
  const struct link_map *map;
  uint64_t rest[8];
};
__attribute__((weak)) int object_find(uint64_t address,
                                      struct found_object *) __asm__("_dl_find_object");

// That search does not know a module until it has been relocated.
bool module_at(uint64_t address, struct dl_phdr_info *module) {
  struct found_object found;
  if (!object_find || object_find(address, &found) != 0)
    return modules_each(module_test, &(struct search){address, module});
  *module = module_of(found.map);
  return true;
}

const char *module_path_at(uint64_t address, uint64_t *offset) {
  struct dl_phdr_info module;
  bool is_found = module_at(address, &module);
  if (offset)
    *offset = address - (is_found ? module.dlpi_addr : 0);
  return is_found ? module_path(&module) : NULL;
}

bool module_is_ours(uint64_t address) {
  return address >= (uintptr_t)&__ehdr_start && address < (uintptr_t)__etext;
}

static void build_id_find(const struct dl_phdr_info *module, struct fpe_raw_module *raw) {
  for (const Elf64_Phdr *segment = module->dlpi_phdr;
       segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
    uint64_t at = module->dlpi_addr + segment->p_vaddr, end = at + segment->p_memsz;
    uint64_t padding = segment->p_align == 8 ? 7 : 3;
    struct {
      Elf64_Nhdr header;
      char name[4];
    } note;
    while (segment->p_type == PT_NOTE && at + sizeof note <= end &&
           memory_read(at, &note, sizeof note) == sizeof note) {
      at = (at + sizeof note.header + note.header.n_namesz + padding) & ~padding;
      if (note.header.n_type == NT_GNU_BUILD_ID && memcmp(note.name, "GNU", 4) == 0 &&
          note.header.n_descsz <= sizeof raw->build_id)
        raw->build_id_size = memory_read(at, raw->build_id, note.header.n_descsz);
      at = (at + note.header.n_descsz + padding) & ~padding;
    }
  }
}

void module_outline(const struct dl_phdr_info *module, struct fpe_raw_module *raw) {
  *raw = (struct fpe_raw_module){.bias = module->dlpi_addr};
  module_bounds(module, &raw->start, &raw->end);
  build_id_find(module, raw);
}

void module_stamp(struct fpe_raw_module *raw) {
  struct stat status;
  if (stat(raw->path, &status) != 0)
    return;
  raw->file_size = status.st_size;
  raw->file_mtime_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
}
