/* fpe-me attach. The makefiles change last, and each at one stroke, so a directory works at
 * whatever point this is interrupted. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/fpe-me/attach/files.h"
#include "matrix_elements/fpe-me/attach/originals.h"
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/hosts/attached/planted/hook.h"
#include "matrix_elements/hosts/attached/routine.h"

#define EMBED(name, file)                                                                          \
  __asm__(".pushsection .rodata\n" #name ": .incbin \"" PLANTED_SOURCES "/" file                   \
          "\"\n.byte 0\n.popsection")

extern const char hook_source[], hook_header[], hook_makefile[];
EMBED(hook_source, "hook.c");
EMBED(hook_header, "hook.h");
EMBED(hook_makefile, "hook.mk");

typedef struct attaching {
  fpe_me_model *model; /* NULL if it cannot be used */
  fpe_me_error model_failure;
  size_t routines, planned;
  int lists,
      helicities; /* the shape of GOODHEL in the present P* directory; 0 if nothing is planned */
} attaching;

/* The directory gets its own engine, so that it can move, and a gridpack can leave the machine. */
static void engine_plant(const char *library) {
  char *bridge = text_make("%.*s" ATTACHED_LIBRARY, (int)(basename(library) - library), library);
  file_copy(library, ENGINE_FOLDER "/libfpeme.so.0");
  file_copy(bridge, ENGINE_FOLDER "/" ATTACHED_LIBRARY);
  free(bridge);
  file_write(ENGINE_FOLDER "/hook.c", hook_source, strlen(hook_source));
  file_write(ENGINE_FOLDER "/hook.h", hook_header, strlen(hook_header));
  file_write(ENGINE_FOLDER "/hook.mk", hook_makefile, strlen(hook_makefile));
}

/* As MadGraph's makefile takes them. */
static glob_t matrix_files_find(const char *folder) {
  char *recycled = text_make("%s/matrix*_orig.f", folder),
       *plain = text_make("%s/matrix*.f", folder);
  glob_t found = paths_find(recycled);
  if (!found.gl_pathc)
    found = paths_find(plain);
  free(recycled);
  free(plain);
  return found;
}

static int size_read(const char *folder, const char *file, const char *name) {
  char *path = text_make("%s/%s", folder, file);
  const image text = file_read(path);
  const char *at = text.bytes ? strcasestr(text.bytes, name) : NULL;
  if (!at)
    die(EXIT_FAILURE, "%s does not have %s", path, name);
  const int size = (int)strtol(at + strlen(name), NULL, 10);
  free(text.bytes);
  free(path);
  return size;
}

/* Tries the engine on a routine, and says what will run. */
static bool routine_try(attaching *self, const char *folder, const char *file, bool is_vector) {
  const char *digits = file + strlen("matrix");
  char *patterns = text_make("%s template_matrix%.*s.f %s", file, (int)strspn(digits, "0123456789"),
                             digits, shared_sources(is_vector));
  const char *edited = edited_find(folder, patterns);
  free(patterns);
  routine planned = {0};
  fpe_me_error error = self->model_failure;
  if (edited)
    fpe_me_fail(&error, FPE_ME_UNSUPPORTED, "%s has been edited", edited);
  const bool runs = !edited && self->model &&
                    !routine_plan(&planned, folder, (int)strtol(digits, NULL, 10), file,
                                  self->model, NULL, (fpe_me_options){0}, &error);
  printf("%s/%s%s%s\n", basename(folder), file,
         runs ? ": " : " stays with the Fortran: ", runs ? planned.text : error.message);
  if (runs) {
    self->helicities = (int)planned.sub.helicities.count;
    self->lists = planned.traits.helicity_lists == LISTS_BY_ROUTINE
                      ? size_read(folder, "maxamps.inc", "MAXSPROC=")
                  : planned.traits.helicity_lists == LISTS_BY_MIRROR ? 2
                                                                     : 1;
  }
  routine_free(&planned);
  self->planned += runs;
  return runs;
}

/* The form that all of a directory's matrix files have, if they have one. */
static matrix_form form_find(const glob_t *files) {
  matrix_form form = MATRIX_UNKNOWN;
  for (size_t i = 0; i < files->gl_pathc; i++) {
    matrix_traits traits;
    fpe_me_error error;
    succeed(routine_traits_read(&traits, ".", files->gl_pathv[i], &error), &error);
    const char *name = basename(files->gl_pathv[i]), *rest = name + strlen("matrix");
    rest += strspn(rest, "0123456789");
    if ((i && traits.form != form) || (strcmp(rest, ".f") != 0 && strcmp(rest, "_orig.f") != 0))
      return MATRIX_UNKNOWN;
    form = traits.form;
  }
  return form;
}

static void routines_attach(attaching *self, const char *folder, const glob_t *files,
                            bool is_vector) {
  image text;
  FILE *out = open_memstream(&text.bytes, &text.size);
  if (!out)
    die(EXIT_FAILURE, "out of memory");
  self->lists = self->helicities = 0;
  fputs(PLANTED_MARK " fpe-me detach puts " KEPT_MAKEFILE " back.\n", out);
  for (size_t i = 0; i < files->gl_pathc; i++) {
    const char *file = basename(files->gl_pathv[i]);
    fprintf(out, "fpe_files += %s\n", file);
    if (routine_try(self, folder, file, is_vector))
      fprintf(out, "fpe_planned += %s\n", file);
  }
  fprintf(out,
          "fpe_shared := %s\nfpe_options := -DLEGS=%d -DIS_VECTOR=%d -DLISTS=%d -DHELICITIES=%d\n"
          "include " KEPT_MAKEFILE "\ninclude " ATTACHED_FOLDER "/hook.mk\n",
          shared_sources(is_vector), size_read(folder, "nexternal.inc", "NEXTERNAL="), is_vector,
          self->lists, self->helicities);
  if (fclose(out) != 0)
    die(EXIT_FAILURE, "out of memory");
  char *makefile = text_make("%s/makefile", folder), *kept = text_make("%s/" KEPT_MAKEFILE, folder);
  if (!makefile_is_planted(makefile))
    entry_copy(makefile, kept);
  file_write(makefile, text.bytes, text.size);
  free(makefile);
  free(kept);
  free(text.bytes);
}

static void subprocess_attach(attaching *self, const char *folder) {
  glob_t files = matrix_files_find(folder);
  const matrix_form form = form_find(&files);
  self->routines += files.gl_pathc;
  if (form)
    routines_attach(self, folder, &files, form == MATRIX_VECTOR);
  else
    printf("%s stays with the Fortran: its matrix files are of an unknown form\n",
           basename(folder));
  globfree(&files);
}

/* A gridpack is often run by another user. */
static void cache_share(void) {
  glob_t found = paths_find(ENGINE_FOLDER "/cache{,/*}");
  struct stat like;
  for (size_t i = 0; i < found.gl_pathc; i++)
    if (stat(i ? ENGINE_FOLDER "/hook.c" : ENGINE_FOLDER, &like) == 0)
      chmod(found.gl_pathv[i], like.st_mode);
  globfree(&found);
}

static int attach_run(int argc, char **argv) {
  Dl_info engine;
  char library[PATH_MAX];
  if (!dladdr(dlsym(RTLD_DEFAULT, "fpe_me_process_create"), &engine) ||
      !realpath(engine.dli_fname, library))
    die(EXIT_FAILURE, "cannot find the engine's library");
  const char *path = directory_enter(&command_attach, argc, argv);
  if (access(ORIGINALS, F_OK) != 0)
    gridpack_refuse(path, "attach");
  glob_t matrices = paths_find("SubProcesses/P*/matrix*.f"),
         subprocesses = paths_find("SubProcesses/P*/leshouche.inc");
  if (!matrices.gl_pathc || !subprocesses.gl_pathc)
    die(EXIT_FAILURE,
        "%s has no SubProcesses/P*/matrix*.f: it is not at tree level, or its sources have been "
        "removed",
        path);
  globfree(&matrices);
  engine_plant(library);
  originals_keep();

  attaching self = {0};
  for (size_t i = 0; i < subprocesses.gl_pathc; i++) {
    char *folder = subprocesses.gl_pathv[i];
    *strrchr(folder, '/') = '\0';
    if (i == 0 && !attached_model_open(folder, NULL, NULL, &self.model, &self.model_failure))
      cache_share();
    subprocess_attach(&self, folder);
  }
  globfree(&subprocesses);
  fpe_me_model_destroy(self.model);
  printf("Attached: the engine takes %zu of %zu matrix routines. Each job checks them against "
         "their Fortran.\n",
         self.planned, self.routines);
  if (access("SubProcesses/cudacpp.mk", F_OK) == 0)
    puts("This is a directory of cudacpp's: set cudacpp_backend = fortran in the run card.");
  return EXIT_SUCCESS;
}

const command command_attach = {
    "attach", "DIRECTORY", "Make a MadGraph directory use the engine",
    "DIRECTORY is from `output madevent`. Then run bin/generate_events as before, with the\n"
    "same cards. fpe-me detach undoes it.\n",
    attach_run};
