/* Runs the Python reader on a model's folder, unless the cache has what it would print. */
#include "matrix_elements/base/cache.h"
#include "matrix_elements/model/ufo/ufo.h"
#include "ufo_reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The arguments are the folder, and the name and source of each module, the main one last. */
static const char starter[] = "import sys, types\n"
                              "folder, *rest = sys.argv[1:]\n"
                              "for name, source in zip(rest[::2], rest[1::2]):\n"
                              "    module = sys.modules[name] = types.ModuleType(name)\n"
                              "    exec(compile(source, name, 'exec'), module.__dict__)\n"
                              "module.main(folder)\n";

/* All of a file up to a NUL, or NULL with errno set. It closes the file. */
static char *text_read(FILE *file) {
  char *text = NULL;
  size_t capacity = 0;
  if (!file)
    return NULL;
  if (getdelim(&text, &capacity, '\0', file) < 0) {
    free(text);
    text = feof(file) ? strdup("") : NULL;
  }
  int cause = errno;
  fclose(file);
  errno = cause;
  return text;
}

static int is_python_file(const struct dirent *entry) {
  const char *dot = strrchr(entry->d_name, '.');
  return *entry->d_name != '.' && dot && strcmp(dot, ".py") == 0;
}

/* A hash of the folder's Python files. A copy of the model has the same, as has no edit of it. */
static fpe_me_code folder_hash(const char *folder, uint64_t *hash, fpe_me_error *error) {
  struct dirent **entries;
  int count = scandir(folder, &entries, is_python_file, NULL);
  if (count < 0)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", folder, strerror(errno));
  fpe_me_code code = FPE_ME_OK;
  *hash = 0;
  for (int i = 0; i < count; i++) {
    const char *name = entries[i]->d_name;
    char path[PATH_MAX + NAME_MAX + 2];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *text = text_read(fopen(path, "re"));
    if (text)
      *hash += (cache_hash(name, strlen(name)) | 1) * cache_hash(text, strlen(text));
    else if (!code)
      code = fpe_me_fail(error, FPE_ME_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    free(text);
    free(entries[i]);
  }
  free((void *)entries);
  return code;
}

/* What the reader prints, or NULL with errno set. */
static char *reader_run(const char *python, const char *folder) {
  const char *arguments[] = {python, "-IBWignore", "-c", starter, folder, EMBEDDED_FILES NULL};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return NULL;
  pid_t child = 0;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  int cause = posix_spawnp(&child, python, &actions, NULL, (char *const *)arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  FILE *output = cause ? NULL : fdopen(ends[0], "r");
  if (!output)
    close(ends[0]);
  char *text = text_read(output);
  while (!cause && waitpid(child, NULL, 0) < 0 && errno == EINTR)
    continue;
  errno = cause ? cause : errno;
  return text;
}

static fpe_me_code reader_ask(const char *folder, char **text, fpe_me_error *error) {
  static const char last_line[] = "\nend\n", failure[] = "error ";
  const char *python = secure_getenv("FPE_ME_PYTHON");
  python = python && *python ? python : "python3";
  if (!(*text = reader_run(python, folder)))
    return fpe_me_fail(error, FPE_ME_SYSTEM,
                       "cannot run %s to read %s: %s (FPE_ME_PYTHON can name a Python)", python,
                       folder, strerror(errno));
  size_t length = strlen(*text);
  if (length >= strlen(last_line) && strcmp(*text + length - strlen(last_line), last_line) == 0)
    return FPE_ME_OK;
  if (strncmp(*text, failure, strlen(failure)) != 0)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "%s failed to read %s: it must be Python 3.8 or later",
                       python, folder);
  const char *message = *text + strlen(failure);
  return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%.*s", (int)strcspn(message, "\n"), message);
}

fpe_me_code ufo_read_folder(const char *folder, char **text, fpe_me_error *error) {
  *text = NULL;
  uint64_t hash = 0;
  fpe_me_code code = folder_hash(folder, &hash, error);
  if (code)
    return code;
  char key[128];
  snprintf(key, sizeof key, "UFO model %016" PRIx64 ", reader " EMBEDDED_HASH, hash);
  cache_entry entry;
  *text = cache_open(&entry, key).bytes;
  if (!*text && !(code = reader_ask(folder, text, error)) && *text)
    cache_store(&entry, (image){*text, strlen(*text) + 1});
  cache_close(&entry);
  return code;
}
