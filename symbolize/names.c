#include "symbolize/names.h"

#include "symbolize/module.h"
#include "symbolize/ownership.h"

#include <ctype.h>
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* libiberty's. Each distribution has its header in another place, and gcc's own copy has none. */
char *cplus_demangle_v3(const char *mangled, int options);
char *rust_demangle(const char *mangled, int options);
enum { DMGL_ANSI = 2 };

static bool is_fortran_external(const char *name) {
  size_t length = strlen(name);
  return islower((unsigned char)name[0]) && name[length - 1] == '_' && name[length - 2] != '_' &&
         strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == length;
}

/* Versions (@GLIBC_2.29) and the compiler's clones (.cold, ._omp_fn.1) are the same function. */
static size_t stem_length(const char *linker_name) {
  size_t length = strcspn(linker_name, "@.");
  return length ? length : strlen(linker_name);
}

bool symbols_name_one_function(const char *a, const char *b) {
  return stem_length(a) == stem_length(b) && !strncmp(a, b, stem_length(a));
}

bool symbol_is_fortran(arena *memory, const char *linker_name) {
  static const char *const marked[] = {"MAIN__", "__*_MOD_*", "*_mp_*_", "_Q[MFPQ]*", NULL};
  const char *name = arena_strndup(memory, linker_name, stem_length(linker_name));
  return text_matches_any(name, marked) || is_fortran_external(name);
}

const char *name_from_symbol(arena *memory, const char *linker_name) {
  char *name = arena_strndup(memory, linker_name, stem_length(linker_name));
  /* Rust's older names are valid C++ ones too, and have dots of their own. */
  char *demangled = rust_demangle(linker_name, 0) ?: cplus_demangle_v3(name, DMGL_ANSI);
  if (demangled) {
    name = arena_strdup(memory, demangled);
    free(demangled);
    return name;
  }
  const char *separator = strstr(name, "_MOD_");
  if (separator && !strncmp(name, "__", 2) && separator > name + 2)
    return arena_printf(memory, "%.*s::%s", (int)(separator - name - 2), name + 2, separator + 5);
  if (is_fortran_external(name))
    name[strlen(name) - 1] = '\0';
  return name;
}

/* gcc gives no mangled name to a C++ function that is local to its file. */
static const char *qualify(arena *memory, Dwarf_Die function, const char *name) {
  enum { MAX_LINKS = 8 };
  for (int i = 0; i < MAX_LINKS; i++) {
    Dwarf_Die declaration;
    if (!die_reference(&function, DW_AT_abstract_origin, &declaration) &&
        !die_reference(&function, DW_AT_specification, &declaration))
      break;
    function = declaration;
  }
  Dwarf_Die *scopes = NULL;
  int count = dwarf_getscopes_die(&function, &scopes);
  for (int i = 1; i < count; i++) {
    int tag = dwarf_tag(&scopes[i]);
    bool is_type = tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
    if (!is_type && tag != DW_TAG_namespace && tag != DW_TAG_module && tag != DW_TAG_subprogram)
      continue;
    const char *outer = dwarf_diename(&scopes[i]);
    if (!outer)
      outer = is_type ? "{lambda}" : "(anonymous namespace)";
    name = arena_printf(memory, "%s::%s", outer, name);
  }
  free(scopes);
  return name;
}

const char *name_from_die(arena *memory, Dwarf_Die *function) {
  const char *linkage = die_string(function, DW_AT_linkage_name);
  if (!linkage)
    linkage = die_string(function, DW_AT_MIPS_linkage_name);
  if (linkage &&
      (!strncmp(linkage, "_Z", 2) || !strncmp(linkage, "_R", 2) || strstr(linkage, "_MOD_")))
    return name_from_symbol(memory, linkage);
  const char *name = dwarf_diename(function);
  if (!name)
    return NULL;
  if (strstr(name, "._omp_fn."))
    return name_from_symbol(memory, name);
  Dwarf_Die unit;
  int language = dwarf_srclang(dwarf_diecu(function, &unit, NULL, NULL));
  bool is_c = language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
  name = arena_strdup(memory, name);
  return is_c || linkage ? name : qualify(memory, *function, name);
}

char *name_without_templates(const char *name, char *bare) {
  char *end = bare;
  int depth = 0;
  for (const char *c = name; *c; c++) {
    if (depth == 0 && !strncmp(c, "operator<", 9)) { /* its own brackets do not pair up */
      end = stpcpy(end, c);
      break;
    }
    depth += *c == '<';
    if (depth == 0)
      *end++ = *c;
    depth -= depth > 0 && *c == '>';
  }
  *end = '\0';
  return bare;
}

void frame_classify(frame *place) {
  static const char *const runtime_headers[] = {"*/include/c++/*",
                                                "*/lib/gcc/*/include/*",
                                                "*/lib/clang/*/include/*",
                                                "/usr/include/*bits/*",
                                                "*/libgcc/*",
                                                "*/libgfortran/*",
                                                NULL};
  /* What is linked into the user's own binary. */
  static const char *const runtime_functions[] = {"_start",
                                                  "_gfortran*",
                                                  "__libc_*",
                                                  "__svml_*",
                                                  "__mul?c3",
                                                  "__div?c3",
                                                  "__powi?f2",
                                                  "__???tf3",
                                                  "__interceptor_*",
                                                  "__asan*",
                                                  "__sanitizer*",
                                                  "__ubsan*",
                                                  "__sfp_handle_exceptions",
                                                  "__trunc?f?f2",
                                                  "__extend?f?f2",
                                                  "__fix?f?i",
                                                  "__fixuns?f?i",
                                                  "__float?i?f",
                                                  "__floatun?i?f",
                                                  "__??tf2",
                                                  "__unordtf2",
                                                  "_ZGV*___*_finite",
                                                  NULL};
  static const char *const library_templates[] = {"std::*", "__gnu_cxx::*", NULL};
  place->runtime = path_is_runtime(place->module) ||
                   text_matches_any(place->file, runtime_headers) ||
                   text_matches_any(place->function, runtime_functions) ||
                   (!place->file && text_matches_any(place->function, library_templates));
  place->system = module_is_library(place->module) || source_is_library(place->file);
}
