#include "libfpe/interpose/deep.h"

#include "libfpe/bindings.h"
#include "libfpe/fault/store.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/symbols.h"

#include <dlfcn.h>
#include <string.h>

static _Thread_local bool is_deep;

void deep_note_mode(int mode) {
  is_deep = mode & RTLD_DEEPBIND;
}

// Not the poison's allocators: the library may have been opened so to keep an allocator of its own.
static bool name_is_needed(const char *name) {
  static const char *const starts[] = {"fe",          "pthread_", "thrd_", "timer_",     "exec",
                                       "posix_spawn", "system",   "popen", "_exit",      "_Exit",
                                       "_Fork",       "syscall",  "dl",    "_gfortran_", "__ieee_"};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
    if (string_starts_with(name, starts[i]))
      return true;
  return strstr(name, "sig") || strstr(name, "context") || strstr(name, "longjmp");
}

void deep_rebind(const struct dl_phdr_info *module) {
  struct dl_phdr_info ours;
  if (!is_deep || !module_at((uintptr_t)&process, &ours))
    return;
  const struct symbols symbols = symbols_of(module);
  bool is_done = true;
  for (size_t table = 0; table < 2; table++)
    for (size_t i = 0; i < symbols.relocations[table].count; i++) {
      const Elf64_Rela *relocation = &symbols.relocations[table].first[i];
      const Elf64_Sym *symbol = &symbols.first[ELF64_R_SYM(relocation->r_info)];
      const char *name = symbols.names + symbol->st_name;
      const void *function = *name && symbol->st_shndx == SHN_UNDEF && name_is_needed(name)
                                 ? module_find_definition(&ours, name)
                                 : NULL;
      if (function)
        is_done &= symbols_write(&symbols, (uint64_t *)(module->dlpi_addr + relocation->r_offset),
                                 (uintptr_t)function);
    }
  if (!is_done)
    store_gap(module_path(module), "was opened with RTLD_DEEPBIND, and could not be followed");
}
