#include "matrix_elements/fpe-me/attach/originals.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "matrix_elements/fpe-me/attach/files.h"
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/hosts/attached/routine.h"

#define ARCHIVE "madevent.tar.gz"
#define UNPACKED ENGINE_FOLDER "/unpacked"

#define MODEL_SOURCES                                                                              \
  "../../Source/DHELAS/*.f ../../Source/MODEL/couplings*.f ../../Source/MODEL/model_functions.f "  \
  "../../Source/MODEL/intparam_definition.inc"

/* The hook relies on the loop over events in the vector form's auto_dsig files. */
const char *shared_sources(bool is_vector) {
  return is_vector ? MODEL_SOURCES " auto_dsig[0-9]*.f" : MODEL_SOURCES;
}

static glob_t sources_find(const char *folder, const char *patterns) {
  char *pattern = text_make("%s/{%s}", folder, patterns);
  for (char *blank = strrchr(pattern, '{'); (blank = strchr(blank, ' '));)
    *blank = ',';
  const glob_t found = paths_find(pattern);
  free(pattern);
  return found;
}

/* `output` ends by packing all that it wrote. */
static bool archive_unpack(void) {
  if (access(ARCHIVE, F_OK) != 0)
    return false;
  tree_remove(UNPACKED);
  mkdir(UNPACKED, 0777);
  const char *folder = UNPACKED,
             *arguments[] = {"tar", "-xzf", ARCHIVE, "-C", folder, "SubProcesses", "Source", NULL};
  pid_t child;
  int status = 1;
  if (posix_spawnp(&child, *arguments, NULL, NULL, (char *const *)arguments, environ) != 0 ||
      waitpid(child, &status, 0) < 0 || status != 0)
    die(EXIT_FAILURE, "tar cannot unpack " ARCHIVE ", which tells what has been edited: "
                      "remove it to attach without that");
  return true;
}

/* Without the archive. A job's check finds an edit that changes every event; this looks for one
 * that changes only some, and for one in the template, which only helicity recycling would compile.
 */
static bool looks_edited(const char *path) {
  const char *name = basename(path);
  matrix_traits traits;
  if (text_after(name, "matrix"))
    return routine_traits_read(&traits, ".", path, NULL) || traits.reads_momenta;
  const char *number = text_after(name, "template_matrix");
  if (!number)
    return false;
  char *plain =
      text_make("%.*smatrix%d_orig.f", (int)(name - path), path, (int)strtol(number, NULL, 10));
  const time_t slack = 2; /* seconds: MadGraph writes one after the other */
  struct stat own, other;
  const bool is_later =
      stat(path, &own) == 0 && stat(plain, &other) == 0 && own.st_mtime > other.st_mtime + slack;
  free(plain);
  return is_later;
}

static void original_keep(const char *path, bool has_archive) {
  char *from = text_make("%s%s", has_archive ? UNPACKED "/" : "", path),
       *to = text_make(UNFINISHED "/%s", path);
  if (access(to, F_OK) != 0 && access(from, F_OK) == 0 && (has_archive || !looks_edited(path)))
    file_copy(from, to);
  free(from);
  free(to);
}

void originals_keep(void) {
  if (access(ORIGINALS, F_OK) != 0) {
    tree_remove(UNFINISHED);
    mkdir(UNFINISHED, 0777);
    const bool has_archive = archive_unpack();
    if (!has_archive)
      puts("There is no " ARCHIVE
           ", so an earlier edit of the Fortran is sought only by the check of each job.");
    char *patterns = text_make("matrix*.f template_matrix*.f %s", shared_sources(true));
    glob_t found = sources_find("SubProcesses/P*", patterns);
    for (size_t i = 0; i < found.gl_pathc; i++)
      if (!strstr(basename(found.gl_pathv[i]), "_optim."))
        original_keep(found.gl_pathv[i], has_archive);
    globfree(&found);
    free(patterns);
    entry_move(UNFINISHED, ORIGINALS);
  }
  tree_remove(UNPACKED);
}

const char *edited_find(const char *folder, const char *patterns) {
  static char name[PATH_MAX];
  *name = '\0';
  glob_t found = sources_find(folder, patterns);
  for (size_t i = 0; i < found.gl_pathc && !*name; i++) {
    const char *path = found.gl_pathv[i], *own = path + strlen(folder) + 1;
    char *original = text_make(ORIGINALS "/%s", path);
    if (!files_are_equal(path, original))
      snprintf(name, sizeof name, "%s", text_after(own, "../../") ?: own);
    free(original);
  }
  globfree(&found);
  return *name ? name : NULL;
}
