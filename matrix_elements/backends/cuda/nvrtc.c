#include "matrix_elements/backends/cuda/nvrtc.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 11 };

typedef struct nvrtc {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define MEMBER(name, result, parameters) result(*name) parameters;
  NVRTC_FUNCTIONS(MEMBER)
  int architecture; /* the newest that it knows and the device runs, or 0 */
  fpe_me_error *error;
  fpe_me_code code;
} nvrtc;

static bool check(nvrtc *n, const char *name, unsigned result) {
  if (result && n->code == FPE_ME_OK)
    n->code = fpe_me_fail(n->error, FPE_ME_SYSTEM, "NVRTC's %s failed: %s", name,
                          n->nvrtcGetErrorString(result));
  return !result;
}

#define NVRTC(n, name, ...) ((n)->code == FPE_ME_OK && check(n, #name, (n)->name(__VA_ARGS__)))

static void *allocate(nvrtc *n, size_t size) {
  void *memory = malloc(size);
  if (!memory)
    n->code = fpe_me_fail(n->error, FPE_ME_SYSTEM, "out of memory");
  return memory;
}

/* ---- Finding it ---- */

static void architecture_find(nvrtc *n, int device) {
  int count, *known = NULL;
  if (NVRTC(n, nvrtcGetNumSupportedArchs, &count) && (known = allocate(n, count * sizeof *known)) &&
      NVRTC(n, nvrtcGetSupportedArchs, known))
    for (int i = 0; i < count; i++)
      n->architecture =
          known[i] <= device && known[i] > n->architecture ? known[i] : n->architecture;
  free(known);
}

/* `folder` is empty, for the loader's own search, or ends in a slash. */
static void library_try(nvrtc *n, const char *folder, int major, int device) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%slibnvrtc.so.%d%s", folder, major, major == 11 ? ".2" : "");
  void *library = dlopen(path, RTLD_NOW);
  bool is_whole = library;
#define FIND(name, ...) is_whole = is_whole && (*(void **)&n->name = dlsym(library, #name));
  NVRTC_FUNCTIONS(FIND)
  int minor;
  if (!is_whole || !NVRTC(n, nvrtcVersion, &major, &minor))
    return;
  /* NVRTC asks for this by its bare name, which finds it once it is loaded, and else says so. */
  snprintf(path, sizeof path, "%slibnvrtc-builtins.so.%d.%d", folder, major, minor);
  if (*folder)
    dlopen(path, RTLD_NOW);
  architecture_find(n, device);
}

/* A driver runs code from its own major version and older ones. Newer NVRTCs drop old devices. */
static void library_find(nvrtc *n, compile_target target) {
  const char *const homes[] = {"", getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
  const char *const subfolders[] = {"lib64",
                                    "lib"}; /* the toolkit's, and that of wheels and conda */
  const int newest = target.driver_version / 1000;
  for (int major = newest; major >= OLDEST_MAJOR; major--)
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++)
      for (size_t j = 0; homes[i] && j < sizeof subfolders / sizeof *subfolders; j++) {
        char folder[PATH_MAX / 2] = "";
        if (*homes[i])
          snprintf(folder, sizeof folder, "%s/%s/", homes[i], subfolders[j]);
        library_try(n, folder, major, target.architecture);
        if (n->architecture || n->code != FPE_ME_OK)
          return;
      }
  n->code = FPE_ME_UNSUPPORTED;
  fpe_me_fail(n->error, n->code,
              "there is no libnvrtc for sm_%d and a CUDA %d driver: set CUDA_HOME to a "
              "toolkit from 11.2 to %d.x that knows this device",
              target.architecture, newest, newest);
}

/* ---- Compiling ---- */

#define NVRTC_FETCH(n, what, program, out)                                                         \
  (NVRTC(n, nvrtcGet##what##Size, program, &(out)->size) &&                                        \
   ((out)->bytes = allocate(n, (out)->size)) && NVRTC(n, nvrtcGet##what, program, (out)->bytes))

fpe_me_code nvrtc_compile(const char *source, compile_target target, const char *option, image *out,
                          image *log, fpe_me_error *error) {
  nvrtc n = {.error = error};
  nvrtc_program program;
  *out = (image){0};
  library_find(&n, target);
  if (!NVRTC(&n, nvrtcCreateProgram, &program, source, "evaluate.cu", 0, NULL, NULL))
    return n.code;

  const bool is_native = n.architecture == target.architecture;
  char architecture[64];
  snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d",
           is_native ? "sm" : "compute", n.architecture);
  const char *const options[] = {architecture, "--std=c++17", option};
  const unsigned result = n.nvrtcCompileProgram(program, option ? 3 : 2, options);
  image messages = {0};
  if (NVRTC_FETCH(&n, ProgramLog, program, &messages) && result)
    n.code = fpe_me_fail(error, FPE_ME_SYSTEM, "NVRTC's nvrtcCompileProgram failed: %s: %s",
                         n.nvrtcGetErrorString(result), messages.bytes);
  (void)(is_native ? NVRTC_FETCH(&n, CUBIN, program, out) : NVRTC_FETCH(&n, PTX, program, out));
  check(&n, "nvrtcDestroyProgram", n.nvrtcDestroyProgram(&program));

  if (log)
    *log = messages;
  else
    free(messages.bytes);
  if (n.code != FPE_ME_OK) {
    free(out->bytes);
    *out = (image){0};
  }
  return n.code;
}

static fpe_me_code compile(const char *source, compile_target target, image *out,
                           fpe_me_error *error) {
  return nvrtc_compile(source, target, NULL, out, NULL, error);
}

const compiler nvrtc_compiler = {"nvrtc " FPE_VERSION, compile};
