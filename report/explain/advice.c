#include "report/explain/advice.h"

#include "common/libraries.h"
#include "report/explain/call.h"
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

static const char *advise_flag(const frame *place, arena *memory) {
  const char *compiler = place->compiler ? place->compiler : "";
  const char *file = place->unit ? file_name(place->unit) : "this code";
  if (frame_is_fortran(place) && *compiler &&
      !strstr(compiler, "GNU ")) /* flang has no such flag */
    return NULL;
  if (frame_is_fortran(place) && !*compiler)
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

typedef enum language {
  LANGUAGE_C,
  LANGUAGE_CXX,
  LANGUAGE_FORTRAN,
  LANGUAGE_RUST,
  LANGUAGE_OTHER
} language;

/* How each language says it without fpe/robust.h, which is for float and double alone. In C++, z
 * may be a std::complex of any type, a _Complex, or a reference to one. */
static const struct {
  const char *is_nan, *is_finite, *is_not_zero;
} idioms[] = {
    [LANGUAGE_C] = {" with isnan()", " with isfinite()", " with z != 0"},
    [LANGUAGE_CXX] = {" with std::isnan()", " with std::isfinite()", " with z != decltype(+z)()"},
    [LANGUAGE_FORTRAN] = {" with ieee_is_nan()", " with ieee_is_finite()", " with abs(z) > 0"},
    [LANGUAGE_RUST] = {" with is_nan()", " with is_finite()", ""},
    [LANGUAGE_OTHER] = {"", "", ""},
};

/* What the advice must compile with. */
typedef struct setting {
  const frame *place;
  language language;
  bool is_complex, is_wide, is_float;
  bool has_origin; /* that of its NaN is known */
} setting;

static language find_language(const frame *place) {
  const char *compiler = place->compiler ?: "";
  static const char *const cxx_files[] = {"*.cc", "*.cpp", "*.cxx", "*.C", "*.cu", NULL};
  if (place->is_script || !strcmp(place->module ?: "", GENERATED_MODULE))
    return LANGUAGE_OTHER;
  return frame_is_fortran(place)                    ? LANGUAGE_FORTRAN
         : strstr(compiler, "rustc")                ? LANGUAGE_RUST
         : text_matches_any(place->unit, cxx_files) ? LANGUAGE_CXX
                                                    : LANGUAGE_C;
}

static bool has_helpers(const setting *in) {
  return in->language <= LANGUAGE_FORTRAN && !in->is_complex && !in->is_wide;
}

static const char *name_helper(const setting *in, const char *helper, arena *memory) {
  const bool is_generic = in->language == LANGUAGE_FORTRAN || !strstr(helper, "safe");
  return arena_printf(memory, "%s%s() from %s", helper, in->is_float && !is_generic ? "f" : "",
                      in->language == LANGUAGE_FORTRAN ? "the module fpe_robust" : "fpe/robust.h");
}

static const char *advise_guard(const setting *in, enum fpe_family family, bool may_be_vector,
                                arena *memory) {
  const bool is_c = in->language != LANGUAGE_FORTRAN;
  if (!has_helpers(in))
    return "give it a harmless operand, such as 1, where its result is not wanted";
  if (family != FPE_FAMILY_DIVISION && family != FPE_FAMILY_ROOT)
    return arena_printf(memory, "compute it only where it is wanted, with %s on an operand",
                        name_helper(in, is_c ? "FPE_BARRIER" : "fpe_barrier", memory));
  const bool divides = family == FPE_FAMILY_DIVISION;
  const char *helper = name_helper(in, divides ? "fpe_safe_div" : "fpe_safe_sqrt", memory);
  return may_be_vector && is_c
             ? arena_printf(memory, "use %s, or FPE_VECTOR_SAFE_%s() for a vector type", helper,
                            divides ? "DIV" : "SQRT")
             : arena_printf(memory, "use %s", helper);
}

static const char *advise_against_speculation(const setting *in, enum fpe_family family,
                                              arena *memory) {
  /* Where the compiler invents nothing, the source itself computes the spare lanes. */
  const char *flag = in->language <= LANGUAGE_FORTRAN ? advise_flag(in->place, memory) : NULL;
  const char *guard = advise_guard(in, family, !flag, memory);
  return flag ? arena_printf(memory, "%s, or %s.", flag, guard)
              : arena_printf(memory, "%s.", guard);
}

const char *advice_against_speculation(const frame *place, enum fpe_family family, arena *memory) {
  return advise_against_speculation(&(setting){.place = place, .language = find_language(place)},
                                    family, memory);
}

static const char *advise_on_root(const setting *in, arena *memory) {
  return arena_printf(memory, "find out why the operand is negative; if only by rounding, %s%s.",
                      has_helpers(in) ? "use " : "raise it to 0 first",
                      has_helpers(in) ? name_helper(in, "fpe_safe_sqrt", memory) : "");
}

static const char *advise_on_divisor(const setting *in, arena *memory) {
  if (has_helpers(in))
    return arena_printf(memory, "find out why the divisor is 0; if it may be, use %s.",
                        name_helper(in, "fpe_safe_div", memory));
  return arena_printf(memory, "find out why the divisor is 0; if it may be, test %s first%s.",
                      in->is_complex ? "that complex number z" : "it",
                      in->is_complex ? idioms[in->language].is_not_zero : "");
}

static const char *advise_on_special(const setting *in, bool is_nan, arena *memory) {
  /* The tests of <cmath> do not take a __float128. */
  const char *how =
      in->is_wide && in->language == LANGUAGE_CXX
          ? (is_nan ? " with __builtin_isnan()" : " with __builtin_isfinite()")
      : has_helpers(in)
          ? arena_printf(memory, " with %s",
                         name_helper(in, is_nan ? "fpe_isnan" : "fpe_isfinite", memory))
      : is_nan ? idioms[in->language].is_nan
               : idioms[in->language].is_finite;
  return arena_printf(memory, "%s; if it is expected, test %s first%s.",
                      !is_nan          ? "find where the infinity comes from"
                      : in->has_origin ? "prevent the NaN at its origin"
                                       : "find where the NaN comes from",
                      in->is_complex ? "both parts" : "for it", how);
}

static const char *advise_on_operands(const setting *in, const struct fpe_operation *operation,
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
    return advise_on_special(in, has_nan, memory);
  if (operation->family == FPE_FAMILY_DIVISION && has_zero && lane->raised != FPE_RAISED_DENORMAL)
    return advise_on_divisor(in, memory);
  if (operation->family == FPE_FAMILY_ROOT && lane->raised == FPE_RAISED_INVALID)
    return advise_on_root(in, memory);
  if (operation->result_format == FPE_INTEGER)
    return "check the value's range before converting it.";
  if (operation->result_format < FPE_DOUBLE)
    return "compute this in double precision, or scale the operands.";
  return "scale the operands, to keep the result in range.";
}

static const char *advise_on_operation(const setting *in, const finding *found, arena *memory) {
  static const struct {
    const char *names, *domain;
  } domains[] = {{" log log2 log10 y0 y1 ", "above 0"},
                 {" log1p ", "above -1"},
                 {" acosh ", "at least 1"},
                 {" acos asin ", "from -1 to 1"},
                 {" atanh ", "between -1 and 1"}};
  const user_operation *operation = &found->operation;
  const bool is_range = found->kind == KIND_OVERFLOW || found->kind == KIND_UNDERFLOW;
  if (operation->has_nan || operation->has_infinity)
    return advise_on_special(in, operation->has_nan, memory);
  if (!strcmp(operation->name, "/") && !is_range)
    return advise_on_divisor(in, memory);
  if (!strcmp(operation->name, "sqrt") && !is_range)
    return advise_on_root(in, memory);
  if (operation->is_operator)
    return is_range ? "scale the operands, to keep the result in range."
                    : "check the value's range first.";
  if (!strcmp(operation->name, "exp") && found->kind == KIND_OVERFLOW && !in->is_complex)
    return arena_printf(memory, "check the argument before calling exp: it must be below %s.",
                        in->is_wide    ? "11356"
                        : in->is_float ? "88.7"
                                       : "709.7");
  for (size_t i = 0; i < sizeof domains / sizeof *domains && !in->is_complex && !is_range; i++)
    if (strstr(domains[i].names, arena_printf(memory, " %s ", operation->name)))
      return arena_printf(memory, "check the argument before calling %s: it must be %s.",
                          operation->name, domains[i].domain);
  return arena_printf(memory, "check the arguments before calling %s.", operation->name);
}

/* The vectoriser calls libmvec with every lane, whatever flags for traps it is given. */
static const char *advise_on_vector_call(const finding *found, arena *memory) {
  const frame *place = finding_blame(found);
  const frame *call = place;
  while (call > found->frames.items && !path_is_libmvec(call->module))
    call--;
  const bool is_inner = path_is_libmvec(found->frames.items->module);
  if (!is_inner && (call == found->frames.items || found->verdict != VERDICT_DISCARDED))
    return NULL;
  return arena_printf(
      memory, "%s Build %s with %s.",
      is_inner
          ? "unless the result itself overflows, this is libmvec's own inner step, and no error of "
            "yours."
          : "the vectoriser calls libmvec for lanes that the source leaves out, even with " GCC_FLAG
            ".",
      place->unit ? file_name(place->unit) : "this code",
      strstr(place->compiler ?: "", "clang") ? "-fveclib=none" : "-fno-tree-vectorize");
}

/* A library of templates often does the work in a constructor, which the user never named. */
static const char *advise_on_library_call(const char *called, arena *memory) {
  const char *scope = strstr(called, "::");
  return scope && strchr(called, '<')
             ? arena_printf(memory, "check the values that this line gives to %.*s.",
                            (int)(scope - called), called)
             : arena_printf(memory, "check the arguments before calling %s.", called);
}

static setting find_setting(const finding *found, const struct fpe_lanes *lanes) {
  const user_operation *operation = &found->operation;
  const frame *place = finding_blame(found);
  setting in = {place,
                find_language(place),
                operation->is_complex,
                operation->name ? operation->is_wide : lanes->unit == FPE_UNIT_X87,
                operation->name ? operation->is_float : lanes->operation.format == FPE_FLOAT,
                found->origin.id != NULL};
  if (operation->name && !operation->is_operator)
    return in;
  in.is_complex |= call_line_is_complex(found);
  return in;
}

const char *advice_for_fault(const finding *found, const struct fpe_lanes *lanes,
                             const char *flush_setter, arena *memory) {
  const setting in = find_setting(found, lanes);
  const frame *place = in.place;
  const char *advice = found->frames.count ? advise_on_vector_call(found, memory) : NULL;
  if (advice)
    return advice;
  if (found->operation.checked_lanes && found->verdict == VERDICT_DISCARDED)
    return "this is SVML's own inner step, and no error of yours. Build this code with "
           "-no-vec.";
  if (found->kind == KIND_INEXACT)
    return "nearly every operation rounds, and that is no error. Leave inexact (also called "
           "precision) out of the traps.";
  if (found->is_deliberate)
    return "the library does this on purpose. If the program traps it, call the library before "
           "switching traps on, or between feholdexcept() and fesetenv().";
  if (place->system && !place->runtime)
    return arena_printf(memory, "this code %s. Check its input; if that is sound, suppress this.",
                        path_is_system(place->module) ? "came with the system" : "is a library's");
  if (found->verdict == VERDICT_DISCARDED)
    return advise_against_speculation(&in, lanes->operation.family, memory);
  /* The compiler calls these for the types that the processor lacks. */
  if (found->called && strncmp(found->called, "__trunc", 7) == 0 &&
      lanes->raised == FPE_RAISED_OVERFLOW)
    return "keep this value in a wider type, or scale it.";
  if (found->operation.name)
    return advise_on_operation(&in, found, memory);
  if (found->called && strncmp(found->called, "sqrt", 4) == 0)
    return advise_on_root(&in, memory);
  if (found->called)
    return advise_on_library_call(found->called, memory);
  const struct fpe_lane *lane = lanes->faulting;
  while (lane < lanes->faulting + lanes->count && lane->raised != lanes->raised)
    lane++;
  if (lane == lanes->faulting + lanes->count)
    return NULL;
  if (lanes->unit == FPE_UNIT_INTEGER)
    return lane->operands[1].value == 0 ? "test the divisor for 0 before dividing."
                                        : "divide in a wider type.";
  if (lanes->was_flushed)
    return arena_printf(
        memory, "link %s without -ffast-math or -Ofast; it may still be compiled with them.",
        *flush_setter ? file_name(flush_setter) : "the program and its libraries");
  advice = advise_on_operands(&in, &lanes->operation, lane, memory);
  const char *flag = found->verdict == VERDICT_UNKNOWN && in.language <= LANGUAGE_FORTRAN
                         ? advise_flag(place, memory)
                         : NULL;
  return flag ? arena_printf(memory, "%s If the source guards against this already, %s.", advice,
                             flag)
              : advice;
}
