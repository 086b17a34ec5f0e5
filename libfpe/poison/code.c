#include "libfpe/poison/code.h"

#include "libfpe/memory.h"
#include "libfpe/process.h"
#include "libfpe/store.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

// .eh_frame_hdr, as every linker writes it. It is there even in a stripped file.
struct unwind_index {
  uint8_t format[4];
  int32_t frames;
  uint32_t count;
  struct {
    int32_t function, description; // from the start of the index; sorted by `function`
  } rows[];
};

static const uint8_t unwind_index_format[] = {1, 0x1b, 0x03, 0x3b};

// Our signal handler runs with SIGTRAP blocked, and so does the end of a thread, which calls
// free(). A breakpoint would be fatal there, so a module that defines one of these gets none.
static const char *const essentials[] = {"free",    "memcpy", "memset",
                                         "strlen",  "write",  "mprotect",
                                         "syscall", "getpid", "ZydisDecoderInit"};

struct visit {
  uintptr_t address;
  bool (*watch)(const struct code *);
};

uint32_t code_function_offset(const struct code *code, size_t number) {
  return (uint32_t)((const uint8_t *)code->index + code->index->rows[number].function -
                    code->start);
}

bool code_set_writable(void *start, size_t size, bool writable) {
  const size_t into_page = (uintptr_t)start % MEMORY_PAGE;
  return mprotect((char *)start - into_page, into_page + size,
                  PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0)) == 0;
}

static const Elf64_Phdr *segment_find(const struct dl_phdr_info *module, uintptr_t address) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_LOAD && address - module->dlpi_addr - at->p_vaddr < at->p_memsz)
      return at;
  return NULL;
}

static bool module_is_users(const struct dl_phdr_info *module) {
  const char *path = module->dlpi_name;
  if (!*path)
    return process.class == PROGRAM_PLAIN;
  return defaults_class_of_module(path) == MODULE_USERS &&
         !string_starts_with(file_name(path), "libunwind") &&
         !segment_find(module, getauxval(AT_SYSINFO_EHDR)) &&
         !segment_find(module, (uintptr_t)module_is_users);
}

static bool code_find(const struct dl_phdr_info *module, struct code *code) {
  const struct unwind_index *index = NULL;
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_GNU_EH_FRAME)
      index = (const void *)(module->dlpi_addr + at->p_vaddr);
  if (!index || memcmp(index->format, unwind_index_format, sizeof index->format) != 0 ||
      index->count == 0)
    return false;

  const Elf64_Phdr *segment = segment_find(module, (uintptr_t)index + index->rows[0].function);
  if (!segment || segment->p_flags != (PF_R | PF_X))
    return false;
  *code = (struct code){.start = (uint8_t *)(module->dlpi_addr + segment->p_vaddr),
                        .size = segment->p_memsz,
                        .function_count = index->count,
                        .index = index};
  while (code_function_offset(code, code->function_count - 1) >= code->size)
    code->function_count--;
  return true;
}

// An executable that only takes a function's address may give it a place in its PLT.
static bool module_defines(const struct dl_phdr_info *module, void *function) {
  Dl_info info;
  const Elf64_Sym *symbol = NULL;
  return segment_find(module, (uintptr_t)function) &&
         !(dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF);
}

static bool module_is_essential(const struct dl_phdr_info *module) {
  for (size_t i = 0; i < sizeof essentials / sizeof *essentials; i++)
    if (module_defines(module, dlsym(RTLD_DEFAULT, essentials[i])))
      return true;
  return false;
}

static void module_give_up(const struct dl_phdr_info *module, const char *reason) {
  char buffer[PATH_MAX + 128];
  struct text line = TEXT_ON(buffer);
  text_add(&line, "the stack is not poisoned for the functions of ", module_path(module), ": ",
           reason);
  store_print_line(buffer);
}

static int module_visit(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  const struct visit *visit = argument;
  struct code code;
  if ((visit->address && !segment_find(module, visit->address)) || !module_is_users(module))
    return 0;
  if (module_is_essential(module)) {
    if (!*module->dlpi_name)
      module_give_up(module, "it replaces functions of the C library");
  } else if (!code_find(module, &code)) {
    if (!*module->dlpi_name)
      module_give_up(module, "it has no unwind table");
  } else if (!visit->watch(&code)) {
    module_give_up(module, "breakpoints cannot be set in it");
  }
  return 0;
}

void code_visit(uintptr_t address, bool (*watch)(const struct code *)) {
  dl_iterate_phdr(module_visit, &(struct visit){address, watch});
}
