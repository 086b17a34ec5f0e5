#include "matrix_elements/backends/cuda/emulator/emulator.h"

#include "matrix_elements/backends/cuda/emulator/sanitizer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "embedded.h" /* prelude_source and PRELUDE_HASH, made by CMakeLists.txt */

/* A sanitized build has its kernels sanitized too, by the compiler whose run time it holds. */
#if HAS_ADDRESS_SANITIZER
#define HOST_COMPILER FPE_BUILD_COMPILER
#define HOST_FLAG "-fsanitize=address"
#else
#define HOST_COMPILER "cc"
#define HOST_FLAG "-fno-sanitize=all"
#endif

enum { SOURCE, LIBRARY, LOG, FILE_COUNT };
typedef char file_path[PATH_MAX + 16];

static bool source_write(const char *path, const char *source) {
  FILE *file = fopen(path, "we");
  bool is_written = file && fprintf(file, "%s%s", (const char *)prelude_source, source) > 0;
  return file && fclose(file) == 0 && is_written;
}

/* The file comes after its size. */
static image file_read(const char *path) {
  FILE *file = fopen(path, "rbe");
  struct stat status;
  image out = {0};
  if (file && fstat(fileno(file), &status) == 0 &&
      (out.bytes = calloc(1, sizeof(uint64_t) + (size_t)status.st_size + 1))) {
    const uint64_t size = fread(out.bytes + sizeof size, 1, (size_t)status.st_size, file);
    memcpy(out.bytes, &size, sizeof size);
    out.size = sizeof size + size;
  }
  if (file)
    fclose(file);
  return out;
}

static fpe_me_code compiler_run(file_path paths[FILE_COUNT], fpe_me_error *error) {
  char *const command[] = {HOST_COMPILER, "-Og", "-fno-strict-aliasing", HOST_FLAG,     "-shared",
                           "-fPIC",       "-o",  paths[LIBRARY],         paths[SOURCE], "-lm",
                           NULL};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, paths[LOG], O_WRONLY | O_CREAT, 0600);
  pid_t child;
  int status = 0, failure = posix_spawnp(&child, *command, &actions, NULL, command, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the emulated device needs a C compiler: %s: %s",
                       *command, strerror(failure));
  while (waitpid(child, &status, 0) < 0 && errno == EINTR)
    continue;
  if (status == 0)
    return FPE_ME_OK;
  image log = file_read(paths[LOG]);
  fpe_me_fail(error, FPE_ME_SYSTEM, "%s could not compile the emulated device's kernel: %s",
              *command, log.bytes ? log.bytes + sizeof(uint64_t) : "");
  free(log.bytes);
  return FPE_ME_SYSTEM;
}

static fpe_me_code compile(const char *source, compile_target target, image *out,
                           fpe_me_error *error) {
  static const char *const names[FILE_COUNT] = {"kernel.c", "kernel.so", "log"};
  (void)target;
  *out = (image){0};
  const char *base = secure_getenv("TMPDIR");
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s/fpe-me-XXXXXX", base && *base ? base : "/tmp");
  if (!mkdtemp(folder))
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot make %s: %s", folder, strerror(errno));
  file_path paths[FILE_COUNT];
  for (int i = 0; i < FILE_COUNT; i++)
    snprintf(paths[i], sizeof paths[i], "%s/%s", folder, names[i]);

  fpe_me_code code = source_write(paths[SOURCE], source)
                         ? compiler_run(paths, error)
                         : fpe_me_fail(error, FPE_ME_SYSTEM, "cannot write %s: %s", paths[SOURCE],
                                       strerror(errno));
  if (code == FPE_ME_OK && !(*out = file_read(paths[LIBRARY])).bytes)
    code = fpe_me_fail(error, FPE_ME_SYSTEM, "cannot read %s: %s", paths[LIBRARY], strerror(errno));
  for (int i = 0; i < FILE_COUNT; i++)
    unlink(paths[i]);
  rmdir(folder);
  return code;
}

const compiler emulated_compiler = {
    HOST_COMPILER " " HOST_FLAG " " FPE_BUILD_PROCESSOR " " FPE_VERSION " " PRELUDE_HASH, compile};
