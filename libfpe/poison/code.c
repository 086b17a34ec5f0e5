#include "libfpe/poison/code.h"

#include "libfpe/fault/store.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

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

static const Elf64_Phdr *segment_find(const struct dl_phdr_info *module, uintptr_t address) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_LOAD && address - module->dlpi_addr - at->p_vaddr < at->p_memsz)
      return at;
  return NULL;
}

static const struct unwind_index *index_find(const struct dl_phdr_info *module) {
  const struct unwind_index *index = NULL;
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_GNU_EH_FRAME)
      index = (const void *)(module->dlpi_addr + at->p_vaddr);
  const bool is_usable =
      index && memcmp(index->format, unwind_index_format, sizeof index->format) == 0;
  return is_usable ? index : NULL;
}

static uintptr_t index_function(const struct unwind_index *index, size_t row) {
  return (uintptr_t)index + index->rows[row].function;
}

uint32_t code_function_offset(const struct code *code, size_t number) {
  return (uint32_t)(index_function(code->index, code->first_row + number) - (uintptr_t)code->start);
}

// There are several where a tool such as BOLT has rearranged the code.
static bool segments_watch(const struct dl_phdr_info *module, const struct unwind_index *index,
                           bool (*watch)(const struct code *)) {
  struct code code = {.index = index};
  module_bounds(module, &code.module_start, &code.module_end);
  for (size_t row = 0; row < index->count;) {
    code.first_row = row++;
    const Elf64_Phdr *segment = segment_find(module, index_function(index, code.first_row));
    while (row < index->count && segment_find(module, index_function(index, row)) == segment)
      row++;
    if (!segment || segment->p_flags != (PF_R | PF_X))
      continue;
    code.start = (uint8_t *)(module->dlpi_addr + segment->p_vaddr);
    code.size = segment->p_memsz;
    code.function_count = row - code.first_row;
    if (!watch(&code))
      return false;
  }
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
  const bool is_program = !*module->dlpi_name;
  if ((visit->address && (is_program || !segment_find(module, visit->address))) ||
      class_of_module(module) != MODULE_USERS)
    return 0;
  const struct unwind_index *index = index_find(module);
  const bool is_essential = module_is_essential(module);
  if (index && !is_essential) {
    if (!segments_watch(module, index, visit->watch))
      module_give_up(module, "breakpoints cannot be set in it");
  } else if (is_program) {
    module_give_up(module, is_essential ? "it replaces functions of the C library"
                                        : "it has no unwind table");
  }
  return 0;
}

void code_visit(uintptr_t address, bool (*watch)(const struct code *)) {
  dl_iterate_phdr(module_visit, &(struct visit){address, watch});
}
