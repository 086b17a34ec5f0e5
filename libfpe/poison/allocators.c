// This library does not define these names, as it does malloc(): a program that looks for mallocx()
// would take jemalloc to be there, and a plugin could get a new that does not go with its delete.
// The allocator's own symbol is made to lead to a wrapper, so each caller gets the function that it
// would have had.
#include "libfpe/poison/allocators.h"

#include "common/libraries.h"
#include "libfpe/bindings.h"
#include "libfpe/fault/store.h"
#include "libfpe/modules.h"
#include "libfpe/poison/heap.h"

#include <limits.h>
#include <string.h>

enum { JEMALLOC_ZERO = 0x40, MOST_ARGUMENTS = 4 };

// A letter for each argument: s the size, or a factor of it; b a block that is resized; p where the
// block is put; f jemalloc's flags; - anything else.
struct entry_point {
  const char *name, *arguments;
  bool gives_no_block; // but a status, or the size to which the block has grown
};

// Each family has those of these that it defines, after its prefix. A function that clears the
// block is not among them.
static const struct entry_point entry_points[] = {
    {"malloc", "s", false},
    {"valloc", "s", false},
    {"pvalloc", "s", false},
    {"memalign", "-s", false},
    {"aligned_alloc", "-s", false},
    {"posix_memalign", "p-s", true},
    {"realloc", "bs", false},
    {"reallocf", "bs", false},
    {"reallocarray", "bss", false},
    {"mallocx", "sf", false},
    {"rallocx", "bsf", false},
    {"xallocx", "bs-f", true},
    {"aligned_malloc", "s", false},
    {"aligned_realloc", "bs", false},
    {"malloc_aligned", "s", false},
    {"realloc_aligned", "bs", false},
    {"malloc_small", "s", false},
    {"mallocn", "ss", false},
    {"reallocn", "bss", false},
    {"heap_malloc", "-s", false},
    {"malloc_skip_new_handler", "s", false},
    {"new", "s", false},
    {"new_n", "ss", false},
    {"new_nothrow", "s", false},
    {"new_aligned", "s", false},
    {"new_aligned_nothrow", "s", false},
    {"newarray", "s", false},
    {"newarray_nothrow", "s", false},
    {"newarray_aligned", "s", false},
    {"newarray_aligned_nothrow", "s", false},
};

// A library is of a family only if it defines the function that measures a block: any library may
// have a tc_new() that is something else.
static const struct family {
  const char *prefix, *measure;
} families[] = {
    {"", "malloc_usable_size"},     {"je_", "je_malloc_usable_size"},
    {"tc_", "tc_malloc_size"},      {"scalable_", "scalable_msize"},
    {"mi_", "mi_usable_size"},      {"sn_", "sn_malloc_usable_size"},
    {"rp", "rpmalloc_usable_size"},
};

// Every form of operator new and new[] starts so, and takes the size first. The placement form,
// which ends in a pointer, allocates nothing.
static bool name_is_operator_new(const char *name) {
  if (!string_starts_with(name, "_Znwm") && !string_starts_with(name, "_Znam"))
    return false;
  name += strlen("_Znwm");
  name += string_starts_with(name, "St11align_val_t") ? strlen("St11align_val_t") : 0;
  return !*name || !strcmp(name, "RKSt9nothrow_t");
}

static const struct entry_point operator_new = {"new", "s", false};

typedef void *allocator(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct target {
  allocator *function;
  const struct entry_point *entry;
  block_measure *measure;
  uint64_t start, end; // of the code whose own calls are passed on
};

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n)                                                                           \
  EIGHT(X, n##0)                                                                                   \
  EIGHT(X, n##1)                                                                                   \
  EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_WRAPPER(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) // numbered in octal

enum { MOST_TARGETS = 128 };
static struct target targets[MOST_TARGETS];
static size_t target_count;

__attribute__((noinline)) static void *target_call(const struct target *target,
                                                   const uintptr_t arguments[MOST_ARGUMENTS],
                                                   const uintptr_t *frame) {
  size_t size = 1;
  void *resized = NULL, **place = NULL;
  bool is_passed_on = frame[1] >= target->start && frame[1] < target->end;
  for (size_t i = 0; target->entry->arguments[i]; i++) {
    const char role = target->entry->arguments[i];
    size *= role == 's' ? arguments[i] : 1;
    resized = role == 'b' ? (void *)arguments[i] : resized;
    place = role == 'p' ? (void **)arguments[i] : place;
    is_passed_on |= role == 'f' && (arguments[i] & JEMALLOC_ZERO);
  }
  const size_t kept = resized && !is_passed_on ? target->measure(resized) : 0;
  void *result = target->function(arguments[0], arguments[1], arguments[2], arguments[3]);
  void *block = !target->entry->gives_no_block ? result
                : !place                       ? resized
                : (int)(intptr_t)result        ? NULL
                                               : *place;
  if (!is_passed_on)
    block_poison(block, kept, size, target->measure, frame);
  return result;
}

#define WRAPPER_DEFINE(n)                                                                          \
  static void *wrapper_##n(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) { \
    return IN_OWN_FRAME(target_call(&targets[n], (uintptr_t[]){first, second, third, fourth},      \
                                    __builtin_frame_address(0)));                                  \
  }
#define WRAPPER_NAME(n) wrapper_##n,
EACH_WRAPPER(WRAPPER_DEFINE)
static allocator *const wrappers[MOST_TARGETS] = {EACH_WRAPPER(WRAPPER_NAME)};

static void miss_tell(const struct dl_phdr_info *module, const char *name) {
  char buffer[256];
  struct text what = TEXT_ON(buffer);
  text_add(&what, "gives out blocks that are not poisoned, by ",
           name_is_operator_new(name) ? "operator new" : name);
  store_notice(module_path(module), buffer);
}

// A library that is loaded again at the same place takes its old wrappers.
static void symbol_wrap(const struct symbols *symbols, Elf64_Sym *symbol, struct target target) {
  const uint64_t bias = symbols->module->dlpi_addr;
  target.function = (allocator *)(bias + symbol->st_value);
  if (module_is_ours((uintptr_t)target.function))
    return;
  size_t index = 0;
  while (index < target_count && memcmp(&targets[index], &target, sizeof target) != 0)
    index++;
  if (index < MOST_TARGETS) {
    targets[index] = target;
    target_count += index == target_count;
  }
  if (index == MOST_TARGETS ||
      !symbols_write(symbols, &symbol->st_value, (uintptr_t)wrappers[index] - bias))
    miss_tell(symbols->module, symbols->names + symbol->st_name);
}

static bool name_is_interposed(const char *name) {
  static const char *const names[] = {"malloc", "realloc", "aligned_alloc", "memalign",
                                      "valloc", "pvalloc", "posix_memalign"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (!strcmp(name, names[i]))
      return true;
  return false;
}

static bool family_wrap(const struct symbols *symbols, const struct family *family) {
  const Elf64_Sym *measure = symbols_definition(symbols, family->measure);
  if (!measure)
    return false;
  struct target target = {.measure =
                              (block_measure *)(symbols->module->dlpi_addr + measure->st_value)};
  module_bounds(symbols->module, &target.start, &target.end);
  for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
    char buffer[NAME_MAX];
    struct text name = TEXT_ON(buffer);
    target.entry = &entry_points[i];
    text_add(&name, family->prefix, target.entry->name);
    Elf64_Sym *symbol = name_is_interposed(buffer) ? NULL : symbols_definition(symbols, buffer);
    if (symbol)
      symbol_wrap(symbols, symbol, target);
  }
  return true;
}

// An operator new that can have its memory only from malloc() or calloc() is right as it is.
static bool module_has_own_new(const struct symbols *symbols) {
  if (!symbols_definition(symbols, "_Znwm") && !symbols_definition(symbols, "_Znam"))
    return false;
  return !(symbols_import(symbols, "malloc") || symbols_import(symbols, "calloc")) ||
         symbols_import(symbols, "mmap") || symbols_import(symbols, "mmap64") ||
         symbols_import(symbols, "sbrk");
}

static bool name_may_give_fresh_block(const char *name) {
  static const char *const others[] = {"calloc", "zalloc", "dalloc", "dealloc",
                                       "nalloc", "salloc", "free",   "size",
                                       "stats",  "trim",   "info",   "allocation"};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (strstr(name, others[i]))
      return false;
  return strstr(name, "alloc") && *name != '_' && !name_is_interposed(name);
}

// Modules that are loaded later, and calls that are bound lazily, find the wrappers by themselves.
static int importer_rebind(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  const struct symbols *provider = data, importer = symbols_of(module);
  for (size_t table = 0; table < 2 && !module_is_ours((uintptr_t)module->dlpi_phdr); table++)
    for (size_t i = 0; i < importer.relocations[table].count; i++) {
      const Elf64_Rela *relocation = &importer.relocations[table].first[i];
      const char *name = importer.names + importer.first[ELF64_R_SYM(relocation->r_info)].st_name;
      const Elf64_Sym *symbol = strstr(name, "alloc") || strstr(name, "new") ||
                                        strstr(name, "align") || name_is_operator_new(name)
                                    ? symbols_definition(provider, name)
                                    : NULL;
      if (!symbol)
        continue;
      const uint64_t wrapper = provider->module->dlpi_addr + symbol->st_value;
      uint64_t *word = (uint64_t *)(module->dlpi_addr + relocation->r_offset);
      bool is_missed = !module_is_ours(wrapper) &&
                       module->dlpi_phdr != provider->module->dlpi_phdr &&
                       name_may_give_fresh_block(name);
      for (size_t index = 0; index < target_count; index++)
        if ((uintptr_t)wrappers[index] == wrapper && *word == (uintptr_t)targets[index].function)
          is_missed = !symbols_write(&importer, word, wrapper);
      if (is_missed)
        miss_tell(provider->module, name);
    }
  return 0;
}

void allocators_meet(const struct dl_phdr_info *module) {
  if (path_is_runtime(module_path(module)))
    return;
  struct symbols symbols = symbols_of(module);
  const bool has_own_new = module_has_own_new(&symbols);
  if (!*module->dlpi_name) { // its calls to itself go through no symbol
    const bool has_malloc = symbols_definition(&symbols, "malloc");
    if (has_malloc || has_own_new)
      miss_tell(module, has_malloc ? "malloc" : "_Znwm");
    return;
  }
  bool is_allocator = has_own_new || symbols_definition(&symbols, "malloc");
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    is_allocator |= family_wrap(&symbols, &families[i]);
  for (Elf64_Sym *symbol = symbols.first; has_own_new && symbol < symbols.first + symbols.count;
       symbol++)
    if (name_is_operator_new(symbols.names + symbol->st_name) && symbol->st_shndx != SHN_UNDEF &&
        ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
      symbol_wrap(&symbols, symbol, (struct target){.entry = &operator_new});
  if (is_allocator)
    modules_each(importer_rebind, &symbols);
}
