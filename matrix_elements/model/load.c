/* Finds a model and its restriction by the name that MadGraph's `import model` takes. */
#include "matrix_elements/model/card.h"
#include "matrix_elements/model/standard_model.h"

#include <errno.h>
#include <fpe/robust.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static fpe_me_code card_read(fpe_me_model *model, const char *path, fpe_me_error *error) {
  FILE *file = fopen(path, "re");
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", path, strerror(errno));
  fpe_me_code code = card_read_restriction(model, file, path, error);
  fclose(file);
  return code;
}

static bool is_absent(const char *path) {
  return access(path, F_OK) != 0 && errno == ENOENT;
}

static fpe_me_code masses_choose(fpe_me_model *model, fpe_me_masses masses, fpe_me_error *error) {
  return masses == FPE_ME_COMPLEX_MASSES ? ufo_make_masses_complex(model, error) : FPE_ME_OK;
}

/* The restriction says whether the W has a width. It is read again for the W mass, if that is free.
 */
static fpe_me_code restriction_apply(fpe_me_model *model, const char *folder,
                                     const char *restriction, fpe_me_masses masses,
                                     fpe_me_error *error) {
  const char *name = restriction ? restriction : "default";
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/restrict_%s.dat", folder, name);
  if (restriction ? strcmp(restriction, "full") == 0 : is_absent(path))
    return masses_choose(model, masses, error);
  fpe_me_code code;
  if ((code = card_read(model, path, error)) || (code = masses_choose(model, masses, error)) ||
      (model->ufo->has_free_w_mass && (code = card_read(model, path, error))) ||
      (code = ufo_restrict(model, error)))
    return code;
  snprintf(path, sizeof path, "%s/param_%s.dat", folder, name);
  return is_absent(path) ? FPE_ME_OK : card_read(model, path, error);
}

static fpe_me_code model_read(fpe_me_model *model, const char *name, fpe_me_masses masses,
                              fpe_me_error *error) {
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
  return code ? code : restriction_apply(model, folder, restriction, masses, error);
}

/* Leaves out the folders above a model, and what names the default restriction. */
static void name_shorten(const char *name, char *out, size_t size) {
  static const char usual[] = "-default";
  size_t end = strlen(name), length = strlen(usual);
  end -= end > length && strcmp(name + end - length, usual) == 0 ? length : 0;
  while (end > 1 && name[end - 1] == '/')
    end--;
  size_t start = end;
  while (start > 0 && name[start - 1] != '/')
    start--;
  snprintf(out, size, "%.*s", (int)(end - start), name + start);
}

bool model_is_named(const fpe_me_model *model, const char *name) {
  char given[sizeof model->name];
  name_shorten(name, given, sizeof given);
  return strcmp(given, model->name) == 0;
}

/* The card that MadGraph writes has seven digits of each. Both calls follow the same locale. */
static void defaults_round(fpe_me_model *model) {
  ufo *u = model->ufo;
  for (quantity *q = u->quantities.items; q < u->quantities.items + u->quantities.count; q++)
    if (q->kind == EXTERNAL && fpe_isfinite(q->input)) {
      char text[32];
      snprintf(text, sizeof text, "%.6e", q->input);
      q->input = strtod(text, NULL);
    }
  ufo_derive(model);
}

fpe_me_code fpe_me_model_open(const char *name, fpe_me_masses masses, fpe_me_model **model,
                              fpe_me_error *error) {
  if (!model)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "there is nowhere to put the model");
  *model = NULL;
  if (masses != FPE_ME_REAL_MASSES && masses != FPE_ME_COMPLEX_MASSES)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%d is no scheme of masses", (int)masses);
  fpe_me_model *made = calloc(1, sizeof *made);
  if (!made)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  name_shorten(name ? name : "sm", made->name, sizeof made->name);
  made->bwcutoff = FPE_ME_BWCUTOFF;
  fpe_me_code code =
      name ? model_read(made, name, masses, error) : standard_model_parse(made, error);
  if (!code && !name)
    code = masses_choose(made, masses, error);
  if (!code && made->ufo && (name || made->has_complex_masses))
    defaults_round(made);
  if (code) {
    fpe_me_model_destroy(made);
    return code;
  }
  *model = made;
  return FPE_ME_OK;
}

fpe_me_code fpe_me_model_create(fpe_me_model **model, fpe_me_error *error) {
  return fpe_me_model_open(NULL, FPE_ME_REAL_MASSES, model, error);
}

fpe_me_code fpe_me_model_load(const char *name, fpe_me_model **model, fpe_me_error *error) {
  return name ? fpe_me_model_open(name, FPE_ME_REAL_MASSES, model, error)
              : fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model's name is NULL");
}
