#include "libfpe/memory.h"

#include "libfpe/hooks.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel reads the set before it looks at the invalid first argument. Unlike
// process_vm_readv() no sandbox forbids this, and unlike a pipe it takes no descriptor.
bool memory_is_readable(uint64_t address) {
  uint64_t word = address & ~(uint64_t)7;
  return word && syscall(SYS_rt_sigprocmask, -1, word, NULL, sizeof word) < 0 && errno == EINVAL;
}

size_t memory_read(uint64_t address, void *buffer, size_t size) {
  size_t readable = 0;
  while (readable < size && memory_is_readable(address + readable))
    readable += MEMORY_PAGE - (address + readable) % MEMORY_PAGE;
  size = readable < size ? readable : size;
  bytes_copy_unseen(buffer, address, size);
  if (fpe_poison_hide)
    fpe_poison_hide(address, buffer, size);
  return size;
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
  const char *path;
};

static int module_test(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  struct search *search = data;
  uint64_t start, end;
  module_bounds(module, &start, &end);
  if (search->address < start || search->address >= end)
    return 0;
  *search = (struct search){search->address - module->dlpi_addr, module_path(module)};
  return 1;
}

const char *module_path_at(uint64_t address, uint64_t *offset) {
  struct search search = {.address = address};
  dl_iterate_phdr(module_test, &search);
  if (offset)
    *offset = search.address;
  return search.path;
}

bool module_is_ours(uint64_t address) {
  extern const char __ehdr_start[] __attribute__((visibility("hidden")));
  extern const char __etext[] __attribute__((visibility("hidden")));
  return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}
