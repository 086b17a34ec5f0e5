/* fpe-me detach. After an interruption it can be run again, or attach can. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matrix_elements/fpe-me/attach/files.h"
#include "matrix_elements/fpe-me/command.h"

/* Without the matrix files' objects, which are not optimised, make links the programs again. Until
 * then they run on their Fortran. The hook's object is the sign of such a build, so it goes last.
 */
static void build_undo(const char *makefile) {
  const int length = (int)(basename(makefile) - makefile);
  char *hook = text_make("%.*sfpe_hook.o", length, makefile),
       *pattern = text_make("%.*s{matrix*.o,Hel/selection}", length, makefile);
  glob_t built = paths_find(pattern);
  for (size_t i = 0; i < built.gl_pathc && access(hook, F_OK) == 0; i++)
    tree_remove(built.gl_pathv[i]);
  tree_remove(hook);
  globfree(&built);
  free(pattern);
  free(hook);
}

static int detach_run(int argc, char **argv) {
  const char *path = directory_enter(&command_detach, argc, argv);
  bool was_attached = access(ENGINE_FOLDER, F_OK) == 0;
  if (was_attached)
    gridpack_refuse(path, "detach");
  glob_t makefiles = paths_find("SubProcesses/P*/makefile");
  for (size_t i = 0; i < makefiles.gl_pathc; i++) {
    const char *makefile = makefiles.gl_pathv[i];
    char *kept = text_make("%.*s" KEPT_MAKEFILE, (int)(basename(makefile) - makefile), makefile);
    if (makefile_is_planted(makefile)) {
      was_attached = true;
      build_undo(makefile);
      entry_move(kept, makefile);
    }
    tree_remove(kept);
    free(kept);
  }
  globfree(&makefiles);
  /* Half of the originals would make the next attach take the rest for edited. */
  tree_remove(UNFINISHED);
  rename(ORIGINALS, UNFINISHED);
  tree_remove(ENGINE_FOLDER);
  printf(was_attached ? "Detached %s.\n" : "%s is not attached.\n", path);
  return EXIT_SUCCESS;
}

const command command_detach = {
    "detach", "DIRECTORY", "Undo attach",
    "It removes what attach added, and what was compiled for the engine. Results stay.\n",
    detach_run};
