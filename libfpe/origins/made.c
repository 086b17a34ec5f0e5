// Built with general registers only, for made_take_known().
#include "libfpe/origins/made.h"

#include "common/libraries.h"
#include "libfpe/fault/python.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/origins/ledger.h"
#include "libfpe/origins/names.h"
#include "libfpe/symbols.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/origins/detour.h"

static const struct origin_facts facts = {.source = FPE_ORIGIN_MADE, .rank = -1};

static bool function_is(const struct dl_phdr_info *module, uint64_t function, const char *stem,
                        const char *suffix) {
  char buffer[16];
  struct text name = TEXT_ON(buffer);
  text_add(&name, stem, suffix);
  return function && (uintptr_t)module_find_definition(module, buffer) == function;
}

// glibc's wrappers of the first take their NaN from a constant, and the second, of libgcc and
// libquadmath, build one in software.
static bool function_needs_detour(const struct dl_phdr_info *module, uint64_t function,
                                  enum fpe_float_type *type) {
  static const char *const wrapped[] = {"acos", "asin", "log", "log2",  "log10",
                                        "y0",   "y1",   "yn",  "tgamma"};
  static const char *const soft[] = {"__addtf3", "__subtf3", "__multf3", "__divtf3", "sqrtq",
                                     "logq",     "log10q",   "powq",     "acosq",    "asinq"};
  static const char *const suffixes[] = {
      [FPE_TYPE_FLOAT] = "f", [FPE_TYPE_DOUBLE] = "", [FPE_TYPE_EXTENDED] = "l"};
  for (size_t i = 0; path_is_libm(module->dlpi_name) && i < sizeof wrapped / sizeof *wrapped; i++)
    for (*type = FPE_TYPE_FLOAT; *type <= FPE_TYPE_EXTENDED; ++*type)
      if (function_is(module, function, wrapped[i], suffixes[*type]))
        return true;
  *type = FPE_TYPE_QUAD;
  for (size_t i = 0; i < sizeof soft / sizeof *soft; i++)
    if (function_is(module, function, soft[i], ""))
      return true;
  return false;
}

// For the outermost call within the faulting instruction's module.
static void detour_plan(const struct fault *fault, const struct stack *stack, struct made *made) {
  struct dl_phdr_info module;
  if (!module_at(fault->pc, &module))
    return;
  uint64_t start, end, inner = context_pc(fault->context);
  module_bounds(&module, &start, &end);
  const struct stack_slot *slot = stack->slots, *last = slot + stack->slot_count;
  for (; slot < last && (slot->value - start < end - start || module_is_ours(slot->value)); slot++)
    inner = slot->value - 1;
  if (slot < last && function_needs_detour(&module, stack_function_at(inner), &made->return_type)) {
    made->return_address = slot->value;
    made->return_offset = (uintptr_t)slot->address - context_sp(fault->context);
  }
}

struct made made_plan(const struct fault *fault, const struct stack *stack, bool is_tolerated) {
  struct made made = {.id = ledger_add_stack(stack, &facts),
                      .script_depth = is_tolerated && python_is_loaded() ? stack->count : 0};
  detour_plan(fault, stack, &made);
  return made;
}

static uint64_t tag_take(const struct made *made, uint64_t id, uint64_t sp) {
  const uint64_t tag = id ? fpe_tag_of(id) : 0;
  if (tag && made->return_address)
    detour_lay(&(struct detour){made->return_address, (uint64_t *)(sp + made->return_offset), tag,
                                made->return_type});
  return tag;
}

static bool id_recall(const struct made *made, uint64_t *id) {
  *id = made->id;
  return !made->id || !made->script_depth || names_recall(made->id, id);
}

// The stack pointer may be another than at the first hit, as when a trap of the x87 comes late.
bool made_take_known(const struct made *made, uint64_t sp, uint64_t *tag) {
  uint64_t id;
  if (!id_recall(made, &id) ||
      (made->return_address &&
       *(const uint64_t *)(sp + made->return_offset) != made->return_address))
    return false;
  *tag = tag_take(made, id, sp);
  return true;
}

struct taking {
  struct made made;
  const struct fault *fault;
  uint64_t tag;
};

static void unknown_take(void *argument) {
  struct taking *taking = argument;
  struct made *made = &taking->made;
  struct stack stack;
  stack_unwind(taking->fault, &stack);
  made->return_address = 0;
  detour_plan(taking->fault, &stack, made);
  uint64_t id;
  if (!id_recall(made, &id)) {
    stack.count = stack.count < made->script_depth ? stack.count : made->script_depth;
    id = names_enter(made->id, &stack, facts);
  }
  taking->tag = tag_take(made, id, context_sp(taking->fault->context));
}

uint64_t made_take(const struct made *made, const struct fault *fault) {
  struct taking taking = {*made, fault, 0};
  if (!made_take_known(made, context_sp(fault->context), &taking.tag))
    thread_call(unknown_take, &taking);
  return taking.tag;
}
