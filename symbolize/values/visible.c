#include "symbolize/values/visible.h"

#include "common/path.h"
#include "symbolize/values/storage.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_NESTING = 32 };

typedef struct fortran_modules {
  LIST(Dwarf_Die) all;
  visible_list variables;
} fortran_modules;

evaluation visible_evaluation(frame_scope *scope) {
  return (evaluation){.call = scope->call, .chain = &scope->chain};
}

/* "this" and Fortran's assumed-shape arrays are marked as artificial too, but have plain names. */
static bool is_compilers_own(Dwarf_Die *declaration, const char *name) {
  return dwarf_hasattr_integrate(declaration, DW_AT_artificial) &&
         (*name == '_' || strchr(name, '.'));
}

static const char *variable_name(Dwarf_Die *die) {
  const int tag = dwarf_tag(die);
  const char *name =
      tag == DW_TAG_variable || tag == DW_TAG_formal_parameter ? dwarf_diename(die) : NULL;
  return name && !is_compilers_own(die, name) ? name : NULL;
}

static void add_children(Dwarf_Die *parent, visible_list *list, arena *memory) {
  const char *owner = dwarf_tag(parent) == DW_TAG_module ? dwarf_diename(parent) : NULL;
  DIE_EACH_CHILD(child, parent) {
    const char *name = variable_name(&child);
    if (name)
      *LIST_ADD(memory, *list) = (visible_variable){child, name, owner};
  }
}

visible_list visible_locals(frame_scope *scope, arena *memory) {
  visible_list list = {0};
  for (int i = scope->outermost; i <= scope->innermost; i++)
    add_children(&scope->chain.scopes[i], &list, memory);
  DIE_EACH_CHILD(child, &scope->chain.scopes[scope->outermost])
    if (dwarf_tag(&child) == DW_TAG_common_block)
      add_children(&child, &list, memory);
  return list;
}

/* The first step of a location that does not depend on any frame, or NULL. */
static const Dwarf_Op *fixed_location(Dwarf_Die *die, Dwarf_Attribute *attribute) {
  Dwarf_Op *steps;
  size_t count;
  if (!dwarf_attr(die, DW_AT_location, attribute) ||
      dwarf_getlocation(attribute, &steps, &count) != 0 || count == 0)
    return NULL;
  const uint8_t first = steps->atom, last = steps[count - 1].atom;
  return first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index ||
                 last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address
             ? steps
             : NULL;
}

static const fortran_modules *modules_of(module *code, Dwarf *dwarf) {
  if (code->fortran_modules)
    return code->fortran_modules;
  code->fortran_modules = ARENA_NEW(code->memory, fortran_modules, 1);
  Dwarf_Die unit;
  for (Dwarf_CU *each = NULL; dwarf_get_units(dwarf, each, &each, NULL, NULL, &unit, NULL) == 0;)
    if (die_is_fortran(&unit))
      DIE_EACH_CHILD(child, &unit)
        if (dwarf_tag(&child) == DW_TAG_module && !dwarf_hasattr(&child, DW_AT_declaration))
          *LIST_ADD(code->memory, code->fortran_modules->all) = child;
  LIST_EACH(each, code->fortran_modules->all)
    add_children(each, &code->fortran_modules->variables, code->memory);
  return code->fortran_modules;
}

visible_list visible_in_any_module(frame_scope *scope) {
  return die_is_fortran(&scope->chain.scopes[scope->outermost])
             ? modules_of(scope->call->code, dwarf_cu_getdwarf(scope->chain.lines.cu))->variables
             : (visible_list){0};
}

typedef struct gathering {
  frame_scope *scope;
  arena *memory;
  visible_list list;
  LIST(const void *) entered; /* modules, which may use each other */
} gathering;

static void add_static(gathering *all, visible_variable found, bool may_be_repeat) {
  Dwarf_Attribute attribute;
  if (!found.name ||
      !(fixed_location(&found.die, &attribute) || dwarf_hasattr(&found.die, DW_AT_declaration) ||
        dwarf_hasattr(&found.die, DW_AT_const_value)))
    return;
  if (may_be_repeat)
    LIST_EACH(each, all->list)
      if (each->die.addr == found.die.addr && each->name == found.name)
        return;
  /* gcc declares a variable, then defines it. */
  Dwarf_Die declaration;
  if (die_reference(&found.die, DW_AT_specification, &declaration))
    LIST_EACH(each, all->list)
      if (each->die.addr == declaration.addr) {
        each->die = found.die;
        return;
      }
  *LIST_ADD(all->memory, all->list) = found;
}

static void gather(gathering *all, Dwarf_Die *parent, int nesting);

/* A file that uses a module only declares it: the variables are in the file that defines it. */
static void gather_module(gathering *all, Dwarf_Die *used, int nesting) {
  const char *name = dwarf_diename(used);
  if (dwarf_hasattr(used, DW_AT_declaration))
    LIST_EACH(each, modules_of(all->scope->call->code, dwarf_cu_getdwarf(used->cu))->all)
      if (name && dwarf_diename(each) && !strcmp(dwarf_diename(each), name))
        used = each;
  LIST_EACH(each, all->entered)
    if (*each == used->addr)
      return;
  *LIST_ADD(all->memory, all->entered) = used->addr;
  gather(all, used, nesting);
}

static void gather_import(gathering *all, Dwarf_Die *import, int nesting) {
  Dwarf_Die target;
  if (!die_reference(import, DW_AT_import, &target))
    return;
  if (dwarf_tag(&target) == DW_TAG_module)
    gather_module(all, &target, nesting);
  else if (variable_name(&target))
    add_static(all,
               (visible_variable){.die = target,
                                  .name = dwarf_diename(dwarf_diename(import) ? import : &target)},
               true);
}

/* Whether the frame's function, or what it is an instance of, lies inside a DIE. */
static bool holds_function(gathering *all, Dwarf_Die *die) {
  Dwarf_Die next, function = all->scope->chain.scopes[all->scope->outermost];
  const Dwarf_Off end = dwarf_siblingof(die, &next) == 0 ? dwarf_dieoffset(&next) : UINT64_MAX;
  for (int i = 0; i < 2; i++) {
    const Dwarf_Off offset = dwarf_dieoffset(&function);
    if (function.cu == die->cu && offset > dwarf_dieoffset(die) && offset < end)
      return true;
    if (!die_reference(&function, DW_AT_abstract_origin, &function))
      break;
  }
  return false;
}

static void gather(gathering *all, Dwarf_Die *parent, int nesting) {
  static const char *const librarys[] = {"std", "__*", NULL};
  const int kind = dwarf_tag(parent);
  const char *owner =
      kind == DW_TAG_module || kind == DW_TAG_namespace ? dwarf_diename(parent) : NULL;
  if (++nesting > MAX_NESTING)
    return;
  DIE_EACH_CHILD(child, parent) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_variable)
      add_static(all, (visible_variable){child, variable_name(&child), owner},
                 kind == DW_TAG_module);
    else if (tag == DW_TAG_imported_module || tag == DW_TAG_imported_declaration)
      gather_import(all, &child, nesting);
    else if (tag == DW_TAG_module && holds_function(all, &child))
      gather_module(all, &child, nesting);
    else if (tag == DW_TAG_common_block ||
             (tag == DW_TAG_namespace && !text_matches_any(dwarf_diename(&child), librarys)) ||
             ((tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) &&
              holds_function(all, &child)))
      gather(all, &child, nesting);
  }
}

static void gather_imports(gathering *all, Dwarf_Die *scope) {
  DIE_EACH_CHILD(child, scope)
    if (dwarf_hasattr(&child, DW_AT_import))
      gather_import(all, &child, 0);
}

visible_list visible_statics(frame_scope *scope, arena *memory) {
  if (scope->statics)
    return *scope->statics;
  gathering *all = ARENA_NEW(memory, gathering, 1);
  *all = (gathering){.scope = scope, .memory = memory};
  for (int i = scope->innermost; i >= scope->outermost; i--) {
    Dwarf_Die origin;
    gather_imports(all, &scope->chain.scopes[i]);
    if (die_reference(&scope->chain.scopes[i], DW_AT_abstract_origin, &origin))
      gather_imports(all, &origin);
  }
  gather(all, &scope->chain.unit, 0);
  scope->statics = &all->list;
  return all->list;
}

static bool find_definition(Dwarf_Die *parent, uint64_t address, int nesting,
                            visible_variable *found) {
  DIE_EACH_CHILD(child, parent) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_module || tag == DW_TAG_namespace) && nesting < MAX_NESTING &&
        find_definition(&child, address, nesting + 1, found))
      return true;
    Dwarf_Attribute attribute, indexed;
    const Dwarf_Op *step = tag == DW_TAG_variable ? fixed_location(&child, &attribute) : NULL;
    Dwarf_Addr start = step ? step->number : 0;
    if (!step ||
        (step->atom != DW_OP_addr && (dwarf_getlocation_attr(&attribute, step, &indexed) != 0 ||
                                      dwarf_formaddr(&indexed, &start) != 0)))
      continue;
    *found = (visible_variable){.die = child, .name = variable_name(&child)};
    if (start == address && found->name)
      return true;
  }
  return false;
}

bool visible_static_at(frame_scope *scope, uint64_t address, visible_variable *found) {
  const activation *call = scope->call;
  Dwarf_Addr bias, end;
  Dwarf *dwarf = module_dwarf(call->code, &bias);
  Dwarf_Die unit;
  symbol holder;
  dwfl_module_info(call->code->file, NULL, NULL, &end, NULL, NULL, NULL, NULL);
  if (address - call->bias >= end || !module_find_symbol(call->code, address - call->bias, &holder))
    return false;
  for (Dwarf_CU *each = NULL; dwarf_get_units(dwarf, each, &each, NULL, NULL, &unit, NULL) == 0;)
    if (find_definition(&unit, holder.start - bias, 0, found))
      return true;
  return false;
}

/* A variable that another file defines has only a name. */
static bool locate_declared(const activation *call, Dwarf_Die *die, uint64_t *address) {
  const char *name = die_string(die, DW_AT_linkage_name);
  name = name ? name : dwarf_diename(die);
  if (storage_of_import(call, name, address))
    return true;
  GElf_Sym entry;
  GElf_Addr start;
  GElf_Word section;
  for (int i = dwfl_module_getsymtab(call->code->file); i-- > 0;) {
    const char *each =
        dwfl_module_getsym_info(call->code->file, i, &entry, &start, &section, NULL, NULL);
    if (!each || strcmp(each, name) != 0 || section == SHN_UNDEF ||
        GELF_ST_BIND(entry.st_info) == STB_LOCAL)
      continue;
    *address = start + call->bias;
    return GELF_ST_TYPE(entry.st_info) != STT_TLS ||
           storage_of_thread_local(call, entry.st_value, address);
  }
  return false;
}

bool visible_locate(evaluation at, visible_variable *declared, location *where) {
  if (location_of_variable(at, &declared->die, where))
    return true;
  *where = (location){.in_memory = true};
  return dwarf_hasattr(&declared->die, DW_AT_declaration) &&
         locate_declared(at.call, &declared->die, &where->address);
}
