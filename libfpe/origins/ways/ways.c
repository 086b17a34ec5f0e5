#include "libfpe/origins/ways/ways.h"

#include "libfpe/bindings.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/fortran.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/origins/ways/program.h"
#include "libfpe/process.h"
#include "libfpe/symbols.h"
#include "libfpe/x86_64/detours.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_PROVIDERS = 64, LONGEST_NAME = 128 };

static const struct family *const families[] = {&family_parsing,  &family_printing, &family_cxx,
                                                &family_gfortran, &family_flang,    &family_python,
                                                &family_netcdf,   &family_hdf5,     &family_mpi};

static struct provider providers[MOST_PROVIDERS];
static struct route routes[CALL_ENTRY_COUNT];
static size_t provider_count;
static atomic_size_t route_count;
static _Thread_local bool is_alone;

void call_serve(struct call *call) {
  const struct route *route = &routes[call->entry];
  call->function = route->function;
  call->context = route;
  if (!is_alone && !thread.busy)
    route->way->serve(call);
}

void call_make_alone(struct call *call, size_t stack_words) {
  is_alone = true;
  call_make(call, stack_words);
  is_alone = false;
}

bool fortran_runtime_has(uint64_t address) {
  for (const struct provider *at = providers; at < providers + provider_count; at++)
    if (at->family->may_be_linked_in && address >= at->start && address < at->end)
      return true;
  return false;
}

void *way_enter(const struct way *way, const struct provider *provider, void *function) {
  const size_t entry =
      function && !module_is_ours((uintptr_t)function) ? route_count++ : CALL_ENTRY_COUNT;
  if (entry >= CALL_ENTRY_COUNT)
    return function;
  routes[entry] = (struct route){function, way, provider, false};
  return call_entry(entry);
}

// Moves the first word of `*list` to `word`. False at the end.
static bool word_take(const char **list, char word[LONGEST_NAME]) {
  *list += strspn(*list, " ");
  const size_t length = strcspn(*list, " ");
  struct text text = text_on(word, LONGEST_NAME);
  text_add_bytes(&text, *list, length);
  *list += length;
  return length > 0;
}

static bool module_is_of(const struct dl_phdr_info *module, const struct program *program,
                         const struct family *family) {
  char name[LONGEST_NAME];
  for (const char *marks = family->marks; word_take(&marks, name);)
    if (program ? program_function(program, name) != NULL
                : module_find_definition(module, name) != NULL)
      return true;
  return false;
}

static bool helpers_find(struct provider *provider) {
  char name[LONGEST_NAME];
  void **helper = provider->helpers;
  for (const char *list = provider->family->helpers ?: ""; word_take(&list, name); helper++) {
    *helper = module_find_definition(&provider->module, name + (*name == '?'));
    if (!*helper && *name != '?')
      return false;
  }
  return true;
}

struct binding {
  struct symbols symbols;
  struct provider *provider;
  const struct program *program; // if the provider was linked into it, and otherwise NULL
  bool is_counting;              // the symbols that would be followed, and changing nothing
  size_t count;
  bool has_failed;
};

// The program calls these directly, so the function itself must lead to us. A linker may have
// folded the one that reads into the one that writes.
static void function_follow(struct binding *binding, const char *name, struct route route) {
  const Elf64_Sym *symbol = program_function(binding->program, name);
  if (!symbol)
    return;
  uint8_t *function = (uint8_t *)(binding->symbols.module->dlpi_addr + symbol->st_value);
  const size_t entry = binding->provider->first_entry + binding->count++;
  if (binding->is_counting) {
    binding->has_failed |= !detour_is_possible(function, symbol->st_size);
    binding->has_failed |=
        program_has_alias(binding->program, symbol, binding->provider->family->prefixes);
    return;
  }
  route.function = detour_install(function, symbol->st_size, call_entry(entry));
  routes[entry] = route;
  binding->has_failed |= !route.function;
}

static void symbol_follow(struct binding *binding, const char *name, struct route route) {
  if (binding->program) {
    function_follow(binding, name, route);
    return;
  }
  Elf64_Sym *symbol = symbols_definition(&binding->symbols, name);
  const uint64_t bias = binding->symbols.module->dlpi_addr;
  if (!symbol || module_is_ours(bias + symbol->st_value))
    return;
  const size_t entry = binding->provider->first_entry + binding->count++;
  if (binding->is_counting)
    return;
  route.function = (void *)(bias + symbol->st_value);
  routes[entry] = route;
  binding->has_failed |=
      !symbols_write(&binding->symbols, &symbol->st_value, (uintptr_t)call_entry(entry) - bias);
}

static void name_follow(struct binding *binding, const struct way *way, const char *stem) {
  const struct family *family = binding->provider->family;
  const char *prefixes = family->prefixes ?: "";
  char name[LONGEST_NAME];
  word_take(&prefixes, name);
  do {
    struct text text = {name, sizeof name, strlen(name), false};
    text_add(&text, stem);
    symbol_follow(binding, name, (struct route){NULL, way, binding->provider, false});
    if (family->suffix) {
      text_add(&text, family->suffix);
      symbol_follow(binding, name, (struct route){NULL, way, binding->provider, true});
    }
  } while (word_take(&prefixes, name));
}

static void symbols_follow(struct binding *binding) {
  const struct family *family = binding->provider->family;
  char stem[LONGEST_NAME];
  for (const struct way *way = family->ways; way < family->ways + family->way_count; way++)
    for (const char *names = way->names; word_take(&names, stem);)
      name_follow(binding, way, stem);
}

// Our entry for the provider's function of this name, if that is `function`; or else `function`.
static void *entry_for(const struct provider *provider, const char *name, void *function) {
  if ((uintptr_t)function < provider->start || (uintptr_t)function >= provider->end)
    return function;
  void *entry = module_find_definition(&provider->module, name);
  for (size_t i = provider->first_entry; i < provider->first_entry + provider->entry_count; i++)
    if (call_entry(i) == entry && routes[i].function == function)
      return entry;
  return function;
}

// Modules that are loaded later, and calls that are bound lazily, find our entries by themselves.
static int importer_rebind(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  struct binding *binding = data;
  const struct symbols importer = symbols_of(module);
  const size_t unnamed[2] = {module_dynamic_value(module, DT_RELACOUNT), 0};
  for (size_t table = 0; table < 2 && !module_is_ours((uintptr_t)module->dlpi_phdr); table++)
    for (size_t i = unnamed[table]; i < importer.relocations[table].count; i++) {
      const Elf64_Rela *relocation = &importer.relocations[table].first[i];
      void **word = (void **)(module->dlpi_addr + relocation->r_offset);
      if (!ELF64_R_SYM(relocation->r_info) || (uintptr_t)word % sizeof *word)
        continue;
      const void *entry = entry_for(
          binding->provider,
          importer.names + importer.first[ELF64_R_SYM(relocation->r_info)].st_name, *word);
      if (entry != *word)
        binding->has_failed |= !symbols_write(&importer, (uint64_t *)word, (uintptr_t)entry);
    }
  return 0;
}

// A library that was unloaded leaves its entries to the next of its family.
static struct provider *provider_place(const struct provider *fresh) {
  for (struct provider *old = providers; old < providers + provider_count; old++) {
    struct dl_phdr_info there;
    if (old->family == fresh->family && old->entry_count >= fresh->entry_count &&
        (old->start == fresh->start || !module_at(old->start, &there)))
      return old;
  }
  const size_t first_entry = atomic_fetch_add(&route_count, fresh->entry_count);
  if (provider_count == MOST_PROVIDERS || first_entry + fresh->entry_count > CALL_ENTRY_COUNT)
    return NULL;
  providers[provider_count].first_entry = first_entry;
  return &providers[provider_count++];
}

static bool provider_add(const struct dl_phdr_info *module, const struct program *program,
                         const struct family *family) {
  struct provider fresh = {.family = family, .module = *module};
  struct binding census = {symbols_of(module), &fresh, program, .is_counting = true};
  symbols_follow(&census);
  if (!census.count)
    return true;
  fresh.entry_count = census.count;
  module_bounds(module, &fresh.start, &fresh.end);
  const bool is_known =
      !census.has_failed && helpers_find(&fresh) && (!family->is_known || family->is_known(&fresh));
  struct provider *provider = is_known ? provider_place(&fresh) : NULL;
  if (!provider)
    return false;
  fresh.first_entry = provider->first_entry;
  *provider = fresh;
  struct binding binding = {.symbols = census.symbols, .provider = provider, .program = program};
  symbols_follow(&binding);
  if (!program)
    modules_each(importer_rebind, &binding);
  next_fwrite = entry_for(provider, "fwrite", next_fwrite); // callers find ours of these two first
  next_writev = entry_for(provider, "writev", next_writev);
  if (family->start)
    family->start(provider);
  return !binding.has_failed;
}

void ways_meet(const struct dl_phdr_info *module) {
  const bool is_program = !*module->dlpi_name && class_of_module(module) == MODULE_USERS;
  const struct program program = is_program ? program_open(module) : (struct program){0};
  bool is_followed = true, has_runtime = false;
  for (size_t i = 0; i < sizeof families / sizeof(void *); i++) {
    const struct program *linked = is_program && families[i]->may_be_linked_in ? &program : NULL;
    if (module_is_of(module, linked, families[i])) {
      is_followed &= provider_add(module, linked, families[i]);
      has_runtime |= linked != NULL;
    }
  }
  program_close(&program);
  if (!is_followed || (is_program && !has_runtime && module_has_fortran_runtime(module)))
    store_notice(module_path(module), "reads or prints numbers in a way that is not followed");
}
