#include "libfpe/fault/defaults.h"

#include "common/libraries.h"
#include "common/text.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <string.h>

// Each list is of words. A word matches a name that has only a version or a suffix after it:
// "python" matches python3.11, and "libm" matches libm.so.6 but not libmine.so.

static const char tools[] = "bash dash zsh ksh mksh tcsh busybox awk gawk mawk nawk original-awk "
                            "gnuplot cc1 cc1plus cc1obj f951 lto1 clang clang++ clang-tidy "
                            "clang-format flang flang-new rustc cicc ptxas cudafe++ cmake ctest "
                            "gmake ld.lld sqlite gdb";

// Names that a user's own program might have too.
static const char system_tools[] =
    "sh ash csh fish jq sort seq printf od numfmt sleep timeout tail "
    "dd bc dc make ninja lld xargs find time top ps gs convert vim "
    "emacs git";

static const char interpreters[] = "python pypy perl node nodejs deno bun java ruby lua luajit "
                                   "php tclsh wish R julia octave octave-cli";

static const char interpreter_libraries[] =
    "libpython libpypy libperl libnode libv8 libjvm libjava libjli libjimage libjsvml libawt "
    "libruby liblua libtcl "
    "libR libjulia liboctave liboctinterp libLLVM libclang libnvrtc";

// Under site-packages or dist-packages.
static const char python_packages[] = "numpy scipy pandas matplotlib sklearn numba llvmlite h5py "
                                      "pyarrow torch jaxlib tensorflow awkward_cpp";

// They may lie anywhere: in a conda environment, or beside a compiler.
static const char linear_algebra[] = "libblas libcblas liblapack libopenblas libopenblasp libmkl";

static bool name_is_in(const char *name, const char *words) {
  while (*words) {
    size_t length = strcspn(words, " ");
    if (strncmp(name, words, length) == 0) {
      const char *rest = name + length;
      rest += *rest == '-' && rest[1] >= '0' && rest[1] <= '9';
      rest += strspn(rest, "0123456789.");
      rest += (*rest == 't' || *rest == 'd') && rest > name + length; // python3.13t
      if (!*rest || *rest == '/' ||
          (string_starts_with(words, "lib") ? strchr("-_", *rest) || rest[-1] == '.'
                                            : string_starts_with(rest, "-x86_64")))
        return true;
    }
    words += length + (words[length] == ' ');
  }
  return false;
}

enum program_class defaults_class_of_program(const char *path) {
  const char *name = file_name(path);
  if (name_is_in(name, tools) || (path_is_system(path) && name_is_in(name, system_tools)))
    return PROGRAM_TOOL;
  // Short names such as R and node count only in a folder of programs.
  bool is_installed = strstr(path, "/bin/") || path_is_system(path);
  return is_installed && name_is_in(name, interpreters) ? PROGRAM_INTERPRETER : PROGRAM_PLAIN;
}

static bool path_is_python_own(const char *path) {
  const char *package = strstr(path, "-packages/");
  if (package)
    package += strlen("-packages/");
  return strstr(path, "/lib-dynload/") ||
         (package && (name_is_in(package, python_packages) || path_is_system(path)));
}

enum module_class defaults_class_of_module(const char *path) {
  const char *name = file_name(path);
  if (path_is_runtime(path) || name_is_in(name, linear_algebra) ||
      (strstr(path, "-packages/") && strstr(path, ".libs/")))
    return MODULE_SYSTEM;
  if (defaults_class_of_program(path) != PROGRAM_PLAIN || name_is_in(name, interpreter_libraries) ||
      path_is_python_own(path))
    return MODULE_INTERPRETER;
  return path_is_system(path) || strstr(path, "/jvm/") ? MODULE_SYSTEM : MODULE_USERS;
}

struct passed_file *defaults_find_excuse(const struct fault *fault, struct stack *stack) {
  if (!fault->raised || !fault->can_resume || process.options.strict)
    return NULL;
  bool in_interpreter = process.class == PROGRAM_INTERPRETER;
  for (size_t i = 0; i < stack->count; i++) {
    const char *path = module_path_at(stack->frames[i].pc, NULL);
    enum module_class class = path             ? defaults_class_of_module(path)
                              : in_interpreter ? MODULE_INTERPRETER // compiled just in time
                                               : MODULE_SYSTEM;
    if (class == MODULE_USERS)
      return NULL;
    if (class == MODULE_INTERPRETER) {
      stack->count = i + 1;
      stack->slot_count = i < stack->slot_count ? i : stack->slot_count;
      return path ? passed_open(PASSED_INTERPRETER, path)
                  : passed_open(PASSED_GENERATED, process.executable);
    }
  }
  return in_interpreter ? passed_open(PASSED_INTERPRETER, process.executable) : NULL;
}

struct passed_file *defaults_count_deliberate(const struct fault *fault) {
  struct passed_file *count =
      passed_open(PASSED_DELIBERATE, module_path_at(fault->pc, NULL) ?: process.executable);
  passed_add(count, 1);
  return count;
}
