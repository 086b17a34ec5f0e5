#include "libfpe/defaults/excuses.h"

#include "common/libraries.h"
#include "libfpe/defaults/classes.h"
#include "libfpe/defaults/java.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"

// glibc's vector functions compute all lanes as if they were ordinary, and then hand each lane that
// was not to libm. So every error of a call is raised again there, on the user's own argument, and
// what libmvec itself raises is none. That does not hold for an underflow, nor for powf,
// which works in double precision and overflows as it converts its result.
static bool is_inner_step(const struct fault *fault, const struct dl_phdr_info *module) {
  return !trap_is_x87(fault->context) &&
         !(fault->raised & ~(TRAP_INVALID | TRAP_DIVIDE_BY_ZERO | TRAP_OVERFLOW)) &&
         path_is_libmvec(module->dlpi_name) && class_of_module(module) == MODULE_SYSTEM &&
         !((fault->raised & TRAP_OVERFLOW) && code_converts_precision(fault->pc));
}

// A function of the user's that ends with a call, as in `return log(x)`, leaves no frame between
// the library and the interpreter's way into native code.
static bool may_hide_users_frame(const struct stack *stack, size_t caller, const char *path) {
  struct dl_phdr_info callee;
  return caller > 0 && (!path || string_starts_with(file_name(path), "libffi")) &&
         module_at(stack->frames[caller - 1].pc, &callee) &&
         class_of_module(&callee) == MODULE_SYSTEM &&
         !string_starts_with(file_name(callee.dlpi_name), "libffi") &&
         (path || path_is_libm(callee.dlpi_name)) &&
         (path ? process_has_users_code() : java_has_gates());
}

static struct passed_file *excuse(enum passed_reason reason, const char *path, struct stack *stack,
                                  size_t last_frame) {
  stack->count = last_frame + 1;
  stack->slot_count = last_frame < stack->slot_count ? last_frame : stack->slot_count;
  return passed_open(reason, path);
}

// The innermost frame that is either the user's or an interpreter's decides.
struct passed_file *defaults_find_excuse(const struct fault *fault, struct stack *stack) {
  // A trap that the program switched on would end it without us too, and that wants explaining.
  if (!fault->raised || !fault->can_resume || process.options.strict ||
      watch_find_setter(fault->raised))
    return NULL;
  bool in_interpreter = process.class == PROGRAM_INTERPRETER;
  for (size_t i = 0; i < stack->count; i++) {
    struct dl_phdr_info module;
    const char *path = module_at(stack->frames[i].pc, &module) ? module_path(&module) : NULL;
    if (may_hide_users_frame(stack, i, path))
      return NULL;
    if (!path && (in_interpreter || java_has_gates()))
      return excuse(PASSED_GENERATED, process.executable, stack, i);
    if (!path)
      continue;
    if (i == 0 && is_inner_step(fault, &module))
      return excuse(PASSED_INNER, path, stack, i);
    enum module_class class = class_of_module(&module);
    if (class != MODULE_SYSTEM)
      return class == MODULE_USERS ? NULL : excuse(PASSED_INTERPRETER, path, stack, i);
  }
  // A thread of a library's own, or assembly that cannot be unwound.
  return in_interpreter ? passed_open(PASSED_INTERPRETER,
                                      module_path_at(fault->pc, NULL) ?: process.executable)
                        : NULL;
}

struct passed_file *defaults_count_ignored(const struct fault *fault, enum passed_reason reason) {
  struct passed_file *count =
      passed_open(reason, module_path_at(fault->pc, NULL) ?: process.executable);
  passed_add(count, 1);
  return count;
}
