#include "symbolize/ownership.h"

#include "common/libraries.h"
#include "common/path.h"
#include "common/provenance.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct answer {
  const char *path;
  bool is_library;
} answer;

static struct {
  arena *memory;
  const char *given;
  string_list folders;
  LIST(answer) answers;
} known;

void ownership_set_folders(const char *folders) {
  if (known.memory && !strcmp(known.given, folders))
    return;
  if (known.memory)
    arena_destroy(known.memory);
  known = (__typeof__(known)){.memory = arena_create()};
  known.given = arena_strdup(known.memory, folders);
  char *rest = arena_strdup(known.memory, folders), real[PATH_MAX];
  for (const char *folder; (folder = strsep(&rest, ":"));) {
    if (*folder)
      *LIST_ADD(known.memory, known.folders) = path_resolve(known.memory, NULL, folder);
    if (realpath(folder, real))
      *LIST_ADD(known.memory, known.folders) = arena_strdup(known.memory, real);
  }
}

static bool folder_has(const char *folder, const char *name) {
  return access(arena_printf(known.memory, "%s/%s", folder, name), F_OK) == 0;
}

/* Of the files in a folder that match a pattern, one that holds the text; or NULL. */
static char *find_listing(const char *folder, const char *pattern, const char *text) {
  char *escaped = ARENA_NEW(known.memory, char, 2 * strlen(folder) + 1), *end = escaped,
       *listing = NULL;
  for (; *folder; *end++ = *folder++)
    if (strchr("*?[\\", *folder))
      *end++ = '\\';
  glob_t files;
  if (glob(arena_printf(known.memory, "%s/%s", escaped, pattern), GLOB_NOSORT, NULL, &files) != 0)
    return NULL;
  for (size_t i = 0; i < files.gl_pathc && !listing; i++)
    if (file_holds_text(files.gl_pathv[i], text))
      listing = arena_strdup(known.memory, files.gl_pathv[i]);
  globfree(&files);
  return listing;
}

/* Users install their own code into these prefixes too, so the installer must have a record of the
 * file. conda links most files to its cache, which saves the search. pip notes a package that came
 * from a folder or a file, and Spack one that is being developed. */
static bool prefix_has_installed(const char *prefix, const char *path) {
  const char *file = path_from(prefix, path);
  struct stat status;
  if (folder_has(prefix, "conda-meta"))
    return (stat(path, &status) == 0 && status.st_nlink > 1) ||
           find_listing(prefix, "conda-meta/*.json", arena_printf(known.memory, "\"%s\"", file));
  if (folder_has(prefix, "os.py") && folder_has(prefix, "lib-dynload") &&
      !strstr(file, "-packages/"))
    return true; /* Python's standard library */
  if (folder_has(prefix, ".spack"))
    return find_listing(prefix, ".spack/spec.*", "spec") &&
           !find_listing(prefix, ".spack/spec.*", "dev_path");
  char *record = text_matches_any(prefix, (const char *const[]){"*-packages", NULL})
                     ? find_listing(prefix, "*.dist-info/RECORD", file)
                     : NULL;
  if (record)
    *strrchr(record, '/') = '\0';
  return record && !folder_has(record, "direct_url.json");
}

static bool was_installed(const char *path) {
  static const char *const stores[] = {"/cvmfs/*", "/nix/store/*", "/gnu/store/*", NULL};
  if (text_matches_any(path, stores))
    return true;
  LIST_EACH(folder, known.folders)
    if (path_from(*folder, path) != path || !strcmp(*folder, path))
      return true;
  char *prefix = arena_strdup(known.memory, path);
  for (char *slash; (slash = strrchr(prefix, '/')) && slash > prefix;) {
    *slash = '\0';
    if (prefix_has_installed(prefix, path))
      return true;
  }
  return false;
}

static bool remember(const char *path, bool (*find_out)(const char *path)) {
  if (!path)
    return false;
  if (!known.memory)
    ownership_set_folders("");
  LIST_EACH(each, known.answers)
    if (!strcmp(each->path, path))
      return each->is_library;
  answer found = {arena_strdup(known.memory, path), find_out(path)};
  *LIST_ADD(known.memory, known.answers) = found;
  return found.is_library;
}

/* Of a module that is on another machine there is only the path. */
static bool examine_module(const char *path) {
  return file_came_with_system(path) || (path_is_system(path) && access(path, R_OK) != 0) ||
         was_installed(path);
}

/* Build tools fetch sources into folders of their own, and header-only libraries are copied about.
 */
static bool examine_source(const char *path) {
  static const char *const fetched[] = {"*/_deps/*-src/*",
                                        "*/vcpkg_installed/*",
                                        "*/.conan*/*",
                                        "*/.cargo/registry/*",
                                        "/rustc/*",
                                        "*/rustlib/src/*",
                                        "*/Eigen/src/*",
                                        "*/Eigen/CXX11/src/*",
                                        "*/boost/math/*.hpp",
                                        "*/boost/numeric/*.hpp",
                                        "*/include/boost/*",
                                        "*/include/pybind11/*",
                                        "*/include/xtensor/*",
                                        "*/include/xsimd/*",
                                        "*/armadillo_bits/*",
                                        NULL};
  return path_is_system(path) || text_matches_any(path, fetched) || was_installed(path);
}

bool module_is_library(const char *path) {
  return remember(path, examine_module);
}

bool source_is_library(const char *path) {
  return remember(path, examine_source);
}
