#include "symbolize/module.h"

#include <dwarf.h>

bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target) != NULL;
}

const char *die_string(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

uint64_t die_number(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value;
  return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : 0;
}

bool die_is_fortran(Dwarf_Die *die) {
  /* After link-time optimisation only the original of a DIE is in a unit of its language. */
  Dwarf_Die origin, unit;
  if (!dwarf_diecu(die_reference(die, DW_AT_abstract_origin, &origin) ? &origin : die, &unit, NULL,
                   NULL))
    return false;
  int language = dwarf_srclang(&unit);
  return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
         language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
         language == DW_LANG_Fortran08;
}

typedef struct search {
  scope_chain *chain;
  bool zero_is_code;
} search;

/* Unlike dwarf_haspc, passes over functions that the linker dropped, which it leaves at 0. */
static bool covers(const search *wanted, Dwarf_Die *die) {
  Dwarf_Addr base, start, end, pc = wanted->chain->pc;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
    if (start <= pc && pc < end && (start || wanted->zero_is_code))
      return true;
  return false;
}

static bool find_unit(const search *wanted, Dwarf *dwarf) {
  scope_chain *chain = wanted->chain;
  Dwarf_Die *unit = &chain->lines;
  /* clang writes no address index, so the units may have to be tried in turn. */
  bool found = dwarf_addrdie(dwarf, chain->pc, unit) && covers(wanted, unit);
  for (Dwarf_CU *each = NULL;
       !found && dwarf_get_units(dwarf, each, &each, NULL, NULL, unit, NULL) == 0;)
    found = covers(wanted, unit);
  uint8_t type;
  if (!found || dwarf_cu_info(unit->cu, NULL, &type, NULL, &chain->unit, NULL, NULL, NULL) != 0)
    return false;
  if (type != DW_UT_skeleton || !chain->unit.addr)
    chain->unit = *unit;
  return true;
}

static int check_function(Dwarf_Die *function, void *context) {
  const search *wanted = context;
  if (!covers(wanted, function))
    return DWARF_CB_OK;
  wanted->chain->scopes[wanted->chain->count++] = *function;
  return DWARF_CB_ABORT;
}

static void find_function(module *code, search *wanted) {
  for (size_t i = 0; i < code->search_count && i < RECENT_FUNCTIONS; i++)
    if (check_function(&code->recent_functions[i], wanted) == DWARF_CB_ABORT)
      return;
  dwarf_getfuncs(&wanted->chain->unit, check_function, wanted, 0);
  if (wanted->chain->count > 0)
    code->recent_functions[code->search_count++ % RECENT_FUNCTIONS] = wanted->chain->scopes[0];
}

static bool descend(const search *wanted) {
  scope_chain *chain = wanted->chain;
  DIE_EACH_CHILD(child, &chain->scopes[chain->count - 1]) {
    int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        covers(wanted, &child)) {
      chain->scopes[chain->count++] = child;
      return true;
    }
  }
  return false;
}

bool scope_chain_find(module *code, uint64_t address, scope_chain *chain) {
  chain->count = 0;
  Dwarf_Addr bias;
  Dwarf *dwarf = module_dwarf(code, &bias);
  if (!dwarf)
    return false;
  chain->pc = address - bias;
  search wanted = {chain, code->is_object_file};
  if (!find_unit(&wanted, dwarf))
    return false;
  find_function(code, &wanted);
  while (chain->count > 0 && chain->count < MAX_SCOPES && descend(&wanted))
    continue;
  return true;
}
