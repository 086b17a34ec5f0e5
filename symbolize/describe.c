#include "symbolize/activation.h"
#include "symbolize/debugfile.h"
#include "symbolize/module.h"
#include "symbolize/names.h"
#include "symbolize/values/variables.h"
#include "symbolize/values/visible.h"

#include <dwarf.h>
#include <string.h>

static const char *resolve_file(arena *memory, scope_chain *chain, const char *file) {
  return file ? path_resolve(memory, die_string(&chain->lines, DW_AT_comp_dir), file) : NULL;
}

static void locate_instruction(arena *memory, scope_chain *chain, frame *place) {
  Dwarf_Line *row = dwarf_getsrc_die(&chain->lines, chain->pc);
  int line, column;
  if (dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
    return;
  place->file = resolve_file(memory, chain, dwarf_linesrc(row, NULL, NULL));
  place->line = line;
  place->column = column;
}

/* dwarf_decl_file takes index 0 for "none", but DWARF 5 uses it for the main file. */
static const char *file_of(arena *memory, scope_chain *chain, Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word index;
  Dwarf_Die unit;
  Dwarf_Files *files;
  if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
      !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
      dwarf_getsrcfiles(unit.cu == chain->unit.cu ? &chain->lines : &unit, &files, NULL) != 0)
    return NULL;
  return resolve_file(memory, chain, dwarf_filesrc(files, index, NULL, NULL));
}

static void locate_call(arena *memory, scope_chain *chain, Dwarf_Die *inlined, frame *place) {
  place->file = file_of(memory, chain, inlined, DW_AT_call_file);
  place->line = (int64_t)die_number(inlined, DW_AT_call_line);
  place->column = (int64_t)die_number(inlined, DW_AT_call_column);
}

static int64_t first_line(arena *memory, scope_chain *chain, Dwarf_Die *function, const char *in) {
  const char *file = file_of(memory, chain, function, DW_AT_decl_file);
  return file && in && !strcmp(file, in) ? (int64_t)die_number(function, DW_AT_decl_line) : 0;
}

/* With lines alone, as from -g1, no function has a type or parameters. */
static bool has_parameter(Dwarf_Die *function) {
  Dwarf_Die child;
  bool is_there = dwarf_child(function, &child) == 0;
  while (is_there && dwarf_tag(&child) != DW_TAG_formal_parameter)
    is_there = dwarf_siblingof(&child, &child) == 0;
  return is_there;
}

static void describe_result(Dwarf_Die *function, frame *place) {
  Dwarf_Die type;
  place->returns_nothing =
      !dwarf_hasattr_integrate(function, DW_AT_type) && has_parameter(function);
  if (!die_reference(function, DW_AT_type, &type) || dwarf_peel_type(&type, &type) != 0)
    return;
  int tag = dwarf_tag(&type);
  uint64_t encoding = die_number(&type, DW_AT_encoding);
  if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_pointer_type)
    place->result_size = die_number(&type, DW_AT_byte_size);
  place->result_is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
}

static bool has_symbol_table(Elf *elf) {
  GElf_Shdr header;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
    if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
      return true;
  return false;
}

static void explain_lack(module *code, frame *place) {
  Dwarf_Addr bias;
  place->unread = !code && place->module;
  if (!code || !code->wants_lines)
    return;
  bool is_read = module_dwarf(code, &bias);
  place->has_debug_info = is_read || elf_has_dwarf(code->elf);
  place->unread = place->has_debug_info && !is_read;
  place->stripped = !place->has_debug_info && !has_symbol_table(code->elf);
}

void activation_describe(const activation *call, arena *memory, frame_list *frames) {
  frame place = {.module = arena_strdup(memory, call->path),
                 .build_id = arena_strdup(memory, call->build_id),
                 .offset = call->address,
                 .is_return_address = call->is_return_address};
  place.call = call->process ? call : NULL;
  /* A return address may already belong to the next line, or the next function. */
  uint64_t address = call->address - call->is_return_address;
  symbol holder;
  if (call->code && module_find_symbol(call->code, address, &holder)) {
    place.function = name_from_symbol(memory, holder.name);
    place.has_fortran_name = symbol_is_fortran(memory, holder.name);
    place.symbol_offset = call->address - holder.start;
  }
  scope_chain chain = {.count = 0};
  if (call->code && scope_chain_find(call->code, address, &chain)) {
    place.unit = arena_strdup(memory, die_string(&chain.unit, DW_AT_name));
    place.compiler = arena_strdup(memory, die_string(&chain.unit, DW_AT_producer));
    locate_instruction(memory, &chain, &place);
  }
  if (!place.file)
    explain_lack(call->code, &place);
  if (chain.count == 0) {
    frame_classify(&place);
    *LIST_ADD(memory, *frames) = place;
  }
  for (int scope = chain.count - 1, innermost = scope; scope >= 0; scope--) {
    Dwarf_Die *function = &chain.scopes[scope];
    if (dwarf_tag(function) == DW_TAG_lexical_block)
      continue;
    frame *added = LIST_ADD(memory, *frames);
    *added = place;
    added->inlined = scope > 0;
    const char *name = name_from_die(memory, function);
    if (name || added->inlined)
      added->function = name;
    added->function_line = first_line(memory, &chain, function, added->file);
    describe_result(function, added);
    frame_classify(added);
    if (call->process && !added->runtime) {
      frame_scope *kept = ARENA_NEW(memory, frame_scope, 1);
      *kept = (frame_scope){call, chain, scope, .innermost = innermost};
      added->scope = kept;
      variables_collect(added, memory);
    }
    locate_call(memory, &chain, function, &place);
    innermost = scope - 1;
  }
}

void module_describe(module *code, uint64_t address, bool is_return_address, arena *memory,
                     frame_list *frames) {
  activation call = {.code = code,
                     .path = code->path,
                     .build_id = code->build_id,
                     .address = address,
                     .is_return_address = is_return_address};
  activation_describe(&call, memory, frames);
}
