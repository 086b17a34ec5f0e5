#include "libfpe/defaults/classes.h"

#include "common/libraries.h"
#include "common/provenance.h"
#include "libfpe/fault/shortcuts.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/symbols.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

// Names, with spaces between them, and what a file of such a name must show. Each list ends in {0}.
struct known {
  const char *names, *evidence;
};

// A tool came with the system, or holds this text.
static const struct known tools[] = {
    {"sh bash", "GNU bash"},
    {"sh ash busybox", "BusyBox v"},
    {"zsh", "ZSH_VERSION"},
    {"ksh ksh93 mksh", "KSH_VERSION"},
    {"awk gawk", "GNU Awk"},
    {"awk mawk", "MAWKBINMODE"},
    {"sort seq printf od numfmt sleep timeout tail dd", "GNU coreutils"},
    {"gnuplot", "GNUPLOT_LIB"},
    {"cc1 cc1plus cc1obj f951 lto1", "fancy_abort"}, // in the first pages, if it takes plugins
    {"cc1 cc1plus cc1obj f951 lto1", "GCC_COLORS"},
    {"clang clang++ clang-tidy clang-format flang flang-new lld ld.lld", "LLVM"},
    {"rustc", "librustc_driver"},
    {"cicc ptxas cudafe++", "NVIDIA"},
    {"cmake ctest", "CMAKE_ROOT"},
    {"make gmake", "MAKEFLAGS"},
    {"ninja", ".ninja_log"},
    {"sqlite3", "SQLite format 3"},
    {"gdb", "GNU gdb"},
    {"dash csh tcsh fish nawk original-awk jq bc dc xargs find time top ps gs convert vim emacs "
     "git",
     NULL},
    {0}};

static const char launchers[] =
    "fpe srun sbatch salloc aprun jsrun mpirun mpiexec orterun orted prterun prte prted "
    "hydra_pmi_proxy docker podman apptainer singularity starter shifter";

// An interpreter's executable defines this symbol, or takes it from the interpreter's library.
static const struct known interpreters[] = {{"python platform-python", "Py_BytesMain"},
                                            {"python platform-python", "Py_Main"},
                                            {"pypy", "pypy_main_startup"},
                                            {"perl", "perl_run"},
                                            {"node nodejs", "_ZN4node5StartEiPPc"},
                                            {"deno bun", "napi_create_double"},
                                            {"java javac jshell", "JLI_Launch"},
                                            {"ruby", "ruby_run_node"},
                                            {"lua luajit", "luaL_newstate"},
                                            {"php", "php_module_startup"},
                                            {"tclsh", "Tcl_MainEx"},
                                            {"wish", "Tk_MainEx"},
                                            {"R", "Rf_initialize_R"},
                                            {"julia", "jl_load_repl"},
                                            {"octave-cli", "_ZN6octave15cli_application7executeEv"},
                                            {0}};

// These two kinds of library define the symbol.
static const struct known interpreter_libraries[] = {
    {"libpython", "Py_Initialize"},
    {"libpypy", "pypy_main_startup"},
    {"libperl", "perl_run"},
    {"libnode", "napi_create_double"},
    {"libv8", "_ZN2v82V810GetVersionEv"},
    {"libjvm", "JNI_CreateJavaVM"},
    {"libruby", "ruby_run_node"},
    {"liblua libluajit", "luaL_newstate"},
    {"libtcl", "Tcl_MainEx"},
    {"libR", "Rf_initialize_R"},
    {"libjulia", "jl_load_repl"},
    {"liboctave", "liboctave_version_name"},
    {"liboctinterp", "_ZN6octave15cli_application7executeEv"},
    {"libLLVM", "LLVMContextCreate"},
    {"libclang", "clang_createIndex"},
    {"libnvrtc", "nvrtcCreateProgram"},
    {0}};

static const struct known linear_algebra[] = {
    {"libblas", "zher2k_"},
    {"libcblas", "cblas_zher2k"},
    {"liblapack", "ilaver_"},
    {"libopenblas libopenblasp libopenblaso", "openblas_get_config"},
    {"libopenblas libopenblasp", "openblas_get_config64_"},
    {0}};

static const char java_libraries[] =
    "libjava libjli libjimage libjsvml libsleef libnio libnet libzip libverify libmanagement "
    "libextnet libawt libawt_xawt libawt_headless libfontmanager liblcms libmlib_image";

// A folder under site-packages or dist-packages, and the project that installed the file in it.
static const struct known python_packages[] = {{"numpy", "numpy"},
                                               {"scipy", "scipy"},
                                               {"pandas", "pandas"},
                                               {"matplotlib", "matplotlib"},
                                               {"numba", "numba"},
                                               {"sklearn scikit_learn", "scikit_learn"},
                                               {"llvmlite", "llvmlite"},
                                               {"h5py", "h5py"},
                                               {"pyarrow", "pyarrow"},
                                               {"torch", "torch"},
                                               {"jaxlib", "jaxlib"},
                                               {"tensorflow", "tensorflow"},
                                               {"awkward_cpp", "awkward_cpp"},
                                               {0}};

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

// Whether `name` is one of `names` with at most a version or a suffix: clang-14, libR.so, numpy/.
// With `joins_version` there may be no separator, as in python3.13t.
static bool name_is_in(const char *name, const char *names, bool joins_version) {
  for (size_t length; *names; names += length + (names[length] == ' ')) {
    length = strcspn(names, " ");
    if (strncmp(name, names, length) != 0)
      continue;
    const char *rest = name + length;
    if (strchr("./", *rest) || (joins_version && is_digit(*rest)) ||
        (*rest == '-' && is_digit(rest[1 + (rest[1] == 'r')])))
      return true;
  }
  return false;
}

bool program_is_tool(const char *path) {
  for (const struct known *tool = tools; tool->names; tool++)
    if (name_is_in(file_name(path), tool->names, false) &&
        (file_came_with_system(path) || (tool->evidence && file_holds_text(path, tool->evidence))))
      return true;
  return false;
}

static int program_test(struct dl_phdr_info *program, size_t size, void *symbol) {
  (void)size;
  return module_uses_symbol(program, symbol) ? 1 : -1;
}

// The executable is the first module. At start-up no other thread can hold the loader's lock.
enum program_class class_of_this_program(void) {
  for (const struct known *row = interpreters; row->names; row++)
    if (name_is_in(file_name(process.executable), row->names, true) &&
        dl_iterate_phdr(program_test, (void *)row->evidence) > 0)
      return PROGRAM_INTERPRETER;
  return program_is_tool(process.executable) ? PROGRAM_TOOL : PROGRAM_PLAIN;
}

bool this_program_is_julia(void) {
  return name_is_in(file_name(process.executable), "julia", true) &&
         class_of_this_program() == PROGRAM_INTERPRETER;
}

static int program_needs_libm(struct dl_phdr_info *program, size_t size, void *unused) {
  (void)size, (void)unused;
  const char *names = module_dynamic_table(program, DT_STRTAB);
  for (const Elf64_Dyn *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_NEEDED && path_is_libm(names + entry->d_un.d_val))
      return 1;
  return -1;
}

bool this_program_only_assists(void) {
  return name_is_in(file_name(process.executable), launchers, false) ||
         (process.class == PROGRAM_PLAIN && path_is_system(process.executable) &&
          dl_iterate_phdr(program_needs_libm, NULL) < 0);
}

static bool library_is_in(const struct dl_phdr_info *module, const struct known *row) {
  for (; row->names; row++)
    if (name_is_in(file_name(module->dlpi_name), row->names, true) &&
        module_find_definition(module, row->evidence))
      return true;
  return false;
}

static bool has_neighbour(const char *path, const char *name) {
  char buffer[PATH_MAX];
  struct text neighbour = TEXT_ON(buffer);
  text_add_bytes(&neighbour, path, (size_t)(file_name(path) - path));
  text_add(&neighbour, name);
  return access(buffer, F_OK) == 0;
}

// Python's standard modules, and the libraries that Julia and Java bring with them.
static bool is_in_private_folder(const char *path) {
  return (strstr(path, "/lib-dynload/") && has_neighbour(path, "../os.py")) ||
         (strstr(path, "/julia/") && has_neighbour(path, "libjulia-internal.so")) ||
         (name_is_in(file_name(path), java_libraries, false) &&
          has_neighbour(path, "server/libjvm.so"));
}

// An installer lists a project's files in PROJECT-VERSION.dist-info/RECORD. Older ones leave only
// an .egg-info. `file` is the end of `path`, from the package's folder on.
static bool project_has_file(const char *project, const char *path, const char *file) {
  char buffer[PATH_MAX];
  _Alignas(struct dirent64) char entries[4096];
  struct text record = TEXT_ON(buffer);
  text_add_bytes(&record, path, (size_t)(file - path));
  int folder = open(buffer, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    return false;
  bool has_file = false;
  const struct dirent64 *entry;
  for (long size;
       !has_file && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
    for (long at = 0; at < size && !has_file; at += entry->d_reclen) {
      entry = (const void *)(entries + at);
      if (!string_starts_with(entry->d_name, project))
        continue;
      record.length = (size_t)(file - path);
      text_add(&record, entry->d_name, "/RECORD");
      has_file = strstr(entry->d_name, ".egg-info")
                     ? !path_is_system(path) && name_is_in(entry->d_name, project, false)
                     : strstr(entry->d_name, ".dist-info") && file_holds_text(buffer, file);
    }
  close(folder);
  return has_file;
}

// What a wheel bundles in PACKAGE.libs may be called by the user's code too.
static enum module_class class_of_extension(const char *path, const char *file) {
  for (const struct known *row = python_packages; row->names; row++)
    if (name_is_in(file, row->names, false) &&
        (file_came_with_system(path) || project_has_file(row->evidence, path, file)))
      return file[strcspn(file, "./")] == '.' ? MODULE_SYSTEM : MODULE_INTERPRETER;
  return MODULE_USERS;
}

// A library that is found through $ORIGIN has a path such as numpy/_core/../../numpy.libs/NAME.
static void path_add_direct(struct text *direct, const char *path) {
  for (size_t length; *path; path += length) {
    length = 1 + strcspn(path + 1, "/");
    char *parent = strrchr(direct->start, '/');
    if (parent && string_starts_with(path, "/../")) {
      *parent = '\0';
      direct->length = (size_t)(parent - direct->start);
    } else if (!string_starts_with(path, "/./")) {
      text_add_bytes(direct, path, length);
    }
  }
}

static enum module_class class_find(const struct dl_phdr_info *module) {
  const char *path = module_path(module);
  uint64_t start, end;
  module_bounds(module, &start, &end);
  if (!*module->dlpi_name)
    return process.class == PROGRAM_PLAIN ? MODULE_USERS : MODULE_INTERPRETER;
  if (module_is_ours(start) || start == getauxval(AT_SYSINFO_EHDR) ||
      (path_is_runtime(path) && module_has_versions(module)) ||
      library_is_in(module, linear_algebra) ||
      (string_starts_with(file_name(path), "libmkl_") && file_holds_text(path, "Intel")))
    return MODULE_SYSTEM;
  if (library_is_in(module, interpreter_libraries) || is_in_private_folder(path) ||
      module_find_definition(module, "jl_image_pointers")) // Julia code, compiled ahead of time
    return MODULE_INTERPRETER;
  char buffer[PATH_MAX];
  struct text direct = TEXT_ON(buffer);
  path_add_direct(&direct, path);
  const char *packages = strstr(buffer, "-packages/");
  if (packages)
    return class_of_extension(buffer, packages + strlen("-packages/"));
  return file_came_with_system(path) ? MODULE_SYSTEM : MODULE_USERS;
}

// Each entry is a hash of the path and address, with the class in its low bits.
enum module_class class_of_module(const struct dl_phdr_info *module) {
  enum { ENTRIES = 2048, CLASS_BITS = 3 };
  static _Atomic uint64_t remembered[ENTRIES];
  uint64_t hash = hash_add_text(module->dlpi_addr + 1, module_path(module));
  uint64_t key = hash & ~(uint64_t)CLASS_BITS, entry = remembered[hash % ENTRIES];
  if ((entry & ~(uint64_t)CLASS_BITS) != key) {
    int saved_errno = errno;
    remembered[hash % ENTRIES] = entry = key | class_find(module);
    errno = saved_errno;
  }
  return (enum module_class)(entry & CLASS_BITS);
}

static int module_is_users(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  return class_of_module(module) == MODULE_USERS;
}

bool process_has_users_code(void) {
  static _Atomic bool has_some;
  if (!has_some && modules_each(module_is_users, NULL))
    has_some = true;
  return has_some;
}
