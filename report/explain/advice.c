#include "report/explain/advice.h"

#include "symbolize/names.h"

#include <math.h>
#include <string.h>

#define GCC_FLAG "-ftrapping-math"
#define CLANG_FLAG "-ffp-exception-behavior=maytrap"

/* Of the flags in `compiler` that are among `choices`, the last, which is the one that counts. */
static const char *find_last_flag(const char *compiler, const char *const *choices) {
  const char *last = NULL;
  for (const char *word = compiler; *word; word += strcspn(word, " "), word += strspn(word, " "))
    for (const char *const *choice = choices; *choice; choice++)
      if (strlen(*choice) == strcspn(word, " ") && !strncmp(word, *choice, strlen(*choice)))
        last = *choice;
  return last;
}

/* GCC respects traps unless it is told not to. -Ofast yields to any flag, wherever that stands. */
static const char *find_gcc_culprit(const char *compiler) {
  static const char *const flags[] = {"-ffast-math",
                                      "-funsafe-math-optimizations",
                                      "-fno-trapping-math",
                                      "-fno-fast-math",
                                      "-fno-unsafe-math-optimizations",
                                      GCC_FLAG,
                                      NULL};
  static const char *const level[] = {"-Ofast", NULL};
  const char *last = find_last_flag(compiler, flags);
  if (!last)
    return find_last_flag(compiler, level);
  return last == flags[0] || last == flags[1] || last == flags[2] ? last : NULL;
}

/* clang ignores traps unless it is told not to, and records its flags only if asked. */
static bool clang_respects_traps(const char *compiler) {
  static const char *const flags[] = {"-ffast-math",
                                      "-Ofast",
                                      "-fno-trapping-math",
                                      "-ffp-exception-behavior=ignore",
                                      CLANG_FLAG,
                                      "-ffp-exception-behavior=strict",
                                      "-ffp-model=strict",
                                      GCC_FLAG,
                                      NULL};
  const char *last = find_last_flag(compiler, flags);
  return last && find_last_flag(last, flags + 4);
}

/* Without -g, the linker's name still tells. */
static bool is_fortran(const frame *place) {
  static const char *const compilers[] = {"*Fortran*", "*flang*", "*F90*", "*ifx*", NULL};
  static const char *const files[] = {"*.[fF]", "*.[fF][0-9][0-9]", "*.[fF][oO][rR]", NULL};
  return place->compiler
             ? text_matches_any(place->compiler, compilers) || text_matches_any(place->file, files)
             : place->has_fortran_name;
}

static const char *advise_flag(const frame *place, arena *memory) {
  const char *compiler = place->compiler ? place->compiler : "";
  const char *file = place->unit ? file_name(place->unit) : "this code";
  if (is_fortran(place) && *compiler && !strstr(compiler, "GNU ")) /* flang has no such flag */
    return NULL;
  if (is_fortran(place) && !*compiler)
    return arena_printf(memory, "build %s with " GCC_FLAG " after any -ffast-math", file);
  if (strstr(compiler, "clang"))
    return clang_respects_traps(compiler) ? NULL
                                          : arena_printf(memory, "build %s with " CLANG_FLAG, file);
  if (strncmp(compiler, "GNU ", 4) != 0 || !strstr(compiler, " -"))
    return arena_printf(
        memory, "build %s with " GCC_FLAG " after any -ffast-math (GCC) or " CLANG_FLAG " (clang)",
        file);
  const char *culprit = find_gcc_culprit(compiler);
  return culprit ? arena_printf(memory, "build %s with " GCC_FLAG " after its %s", file, culprit)
                 : NULL;
}

static const char *name_helper(const frame *place, const char *helper, arena *memory) {
  return arena_printf(memory, "%s from %s", helper,
                      is_fortran(place) ? "the module fpe_robust" : "fpe/robust.h");
}

static const char *advise_guard(const frame *place, enum fpe_family family, bool may_be_vector,
                                arena *memory) {
  if (family != FPE_FAMILY_DIVISION && family != FPE_FAMILY_ROOT)
    return arena_printf(
        memory, "compute it only where it is wanted, with %s on an operand",
        name_helper(place, is_fortran(place) ? "fpe_barrier()" : "FPE_BARRIER()", memory));
  const bool divides = family == FPE_FAMILY_DIVISION;
  const char *helper = name_helper(place, divides ? "fpe_safe_div()" : "fpe_safe_sqrt()", memory);
  return may_be_vector && !is_fortran(place)
             ? arena_printf(memory, "use %s, or FPE_VECTOR_SAFE_%s() for a vector type", helper,
                            divides ? "DIV" : "SQRT")
             : arena_printf(memory, "use %s", helper);
}

const char *advice_against_speculation(const frame *place, enum fpe_family family, arena *memory) {
  /* Where the compiler invents nothing, the source itself computes the spare lanes. */
  const char *flag = advise_flag(place, memory);
  const char *guard = advise_guard(place, family, !flag, memory);
  return flag ? arena_printf(memory, "%s, or %s.", flag, guard)
              : arena_printf(memory, "%s.", guard);
}

static const char *advise_on_root(const frame *place, arena *memory) {
  return arena_printf(memory, "find out why the operand is negative; if only by rounding, use %s.",
                      name_helper(place, "fpe_safe_sqrt()", memory));
}

static const char *advise_on_operands(const frame *place, const struct fpe_operation *operation,
                                      const struct fpe_lane *lane, arena *memory) {
  bool has_nan = false, has_infinity = false, has_zero = false;
  for (int i = 0; i < lane->operand_count; i++) {
    if (lane->operands[i].is_signalling)
      return "set the operand before it is used: no arithmetic makes a signalling NaN.";
    has_nan |= isnan(lane->operands[i].value);
    has_infinity |= isinf(lane->operands[i].value) != 0;
    has_zero |= lane->operands[i].value == 0;
  }
  if (has_nan || has_infinity)
    return arena_printf(
        memory, "find where the %s comes from; if it is expected, test for it first with %s.",
        has_nan ? "NaN" : "infinity",
        name_helper(place, has_nan ? "fpe_isnan()" : "fpe_isfinite()", memory));
  if (operation->family == FPE_FAMILY_DIVISION && has_zero && lane->raised != FPE_RAISED_DENORMAL)
    return arena_printf(memory, "find out why the divisor is 0; if it may be, use %s.",
                        name_helper(place, "fpe_safe_div()", memory));
  if (operation->family == FPE_FAMILY_ROOT && lane->raised == FPE_RAISED_INVALID)
    return advise_on_root(place, memory);
  if (operation->result_format == FPE_INTEGER)
    return "check the value's range before converting it.";
  if (operation->result_format < FPE_DOUBLE)
    return "compute this in double precision, or scale the operands.";
  return "scale the operands, to keep the result in range.";
}

const char *advice_for_fault(const finding *found, const struct fpe_lanes *lanes,
                             const char *flush_setter, arena *memory) {
  const frame *place = finding_blame(found);
  if (place->system && !place->runtime)
    return "this code came with the system. Check its input; if that is sound, suppress this.";
  if (found->verdict == VERDICT_DISCARDED)
    return advice_against_speculation(place, lanes->operation.family, memory);
  if (found->called && strncmp(found->called, "sqrt", 4) == 0)
    return advise_on_root(place, memory);
  /* The compiler calls these for the types that the processor lacks. */
  if (found->called && strncmp(found->called, "__trunc", 7) == 0 &&
      lanes->raised == FPE_RAISED_OVERFLOW)
    return "keep this value in a wider type, or scale it.";
  if (found->called)
    return arena_printf(memory, "check the arguments before calling %s.", found->called);
  const struct fpe_lane *lane = lanes->faulting;
  while (lane < lanes->faulting + lanes->count && lane->raised != lanes->raised)
    lane++;
  if (lane == lanes->faulting + lanes->count || lanes->raised == FPE_RAISED_INEXACT)
    return NULL;
  if (lanes->unit == FPE_UNIT_INTEGER)
    return lane->operands[1].value == 0 ? "test the divisor for 0 before dividing."
                                        : "divide in a wider type.";
  if (lanes->was_flushed)
    return arena_printf(
        memory, "link %s without -ffast-math or -Ofast; it may still be compiled with them.",
        *flush_setter ? file_name(flush_setter) : "the program and its libraries");
  const char *advice = advise_on_operands(place, &lanes->operation, lane, memory);
  const char *flag = found->verdict == VERDICT_UNKNOWN ? advise_flag(place, memory) : NULL;
  return flag ? arena_printf(memory, "%s If the source guards against this already, %s.", advice,
                             flag)
              : advice;
}
