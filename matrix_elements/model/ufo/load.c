/* Finds a model and its restriction by the name that MadGraph's `import model` takes. */
#include "matrix_elements/model/ufo/ufo.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Reads FOLDER/KIND_RESTRICTION.dat. `*is_there` says whether it exists. */
static fpe_me_code card_read(fpe_me_model *model, const char *folder, const char *kind,
                             const char *restriction, bool *is_there, fpe_me_error *error) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s_%s.dat", folder, kind, restriction);
  FILE *file = fopen(path, "re");
  *is_there = file || errno != ENOENT;
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", path, strerror(errno));
  fpe_me_code code = ufo_read_card(model, file, path, true, error);
  fclose(file);
  return code;
}

static fpe_me_code restriction_apply(fpe_me_model *model, const char *folder,
                                     const char *restriction, fpe_me_error *error) {
  if (restriction && strcmp(restriction, "full") == 0)
    return FPE_ME_OK;
  const char *name = restriction ? restriction : "default";
  bool is_there;
  fpe_me_code code = card_read(model, folder, "restrict", name, &is_there, error);
  if (!is_there && !restriction)
    return FPE_ME_OK;
  if (code || (code = ufo_restrict(model, error)))
    return code;
  code = card_read(model, folder, "param", name, &is_there, error);
  return is_there ? code : FPE_ME_OK;
}

static fpe_me_code model_read(fpe_me_model *model, const char *name, fpe_me_error *error) {
  char folder[PATH_MAX], *restriction = NULL, *text;
  if (snprintf(folder, sizeof folder, "%s", name) >= PATH_MAX)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model's name is too long");
  if (!is_folder(folder) && (restriction = strrchr(folder, '-')))
    *restriction++ = '\0';
  if (!is_folder(folder))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "there is no model %s: give the path of a UFO model's folder", name);
  fpe_me_error cause;
  fpe_me_code code = ufo_read_folder(folder, &text, error);
  if (!code && (code = ufo_parse(model, text, &cause)))
    fpe_me_fail(error, code, "%s: %s", folder, cause.message);
  free(text);
  return code ? code : restriction_apply(model, folder, restriction, error);
}

fpe_me_code fpe_me_model_load(const char *name, fpe_me_model **model, fpe_me_error *error) {
  if (!name || !model)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the name or the result is NULL");
  *model = calloc(1, sizeof **model);
  if (!*model)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  fpe_me_code code = model_read(*model, name, error);
  if (code) {
    fpe_me_model_destroy(*model);
    *model = NULL;
  }
  return code;
}
