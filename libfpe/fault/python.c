#include "libfpe/fault/python.h"

#include "libfpe/modules.h"
#include "libfpe/symbols.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// CPython 3.13 and 3.14 do not export the function that their faulthandler uses. These are the
// offsets in their PyThreadState, _PyInterpreterFrame, PyObject, PyCodeObject and PyASCIIObject.
enum { FIRST_WALKED = 0x030d, LAST_WALKED = 0x030e, MOST_CALLS = 100 };
enum { THREAD_FRAME = 72, FRAME_CODE = 0, FRAME_CALLER = 8, OBJECT_TYPE = 8 };
enum { CODE_FILE = 112, CODE_NAME = 120, TEXT_STATE = 32, TEXT_BYTES = 40, IS_PLAIN_ASCII = 0x60 };

static const char *pointer_at(const char *object, size_t offset) {
  return (const char *)(*(const uintptr_t *)(object + offset) & ~(uintptr_t)3); // less any tag
}

static const char *text_of(const char *object) {
  return (object[TEXT_STATE] & IS_PLAIN_ASCII) == IS_PLAIN_ASCII ? object + TEXT_BYTES : "???";
}

static void frames_walk(const struct dl_phdr_info *python, const char *state, struct text *lines) {
  const unsigned long *version = module_find_definition(python, "Py_Version");
  const void *code_type = module_find_definition(python, "PyCode_Type");
  int (*line_of)(const void *) =
      module_find_definition(python, "PyUnstable_InterpreterFrame_GetLine");
  bool is_free_threaded = module_find_definition(python, "_Py_DecRefShared");
  if (!version || *version >> 16 < FIRST_WALKED || *version >> 16 > LAST_WALKED || !line_of ||
      is_free_threaded)
    return;
  const char *frame = pointer_at(state, THREAD_FRAME);
  for (int i = 0; frame && i < MOST_CALLS; i++, frame = pointer_at(frame, FRAME_CALLER)) {
    const char *code = pointer_at(frame, FRAME_CODE);
    if (!code || pointer_at(code, OBJECT_TYPE) != code_type)
      continue;
    text_add(lines, "  File \"", text_of(pointer_at(code, CODE_FILE)), "\", line ");
    text_add_decimal(lines, line_of(frame));
    text_add(lines, " in ", text_of(pointer_at(code, CODE_NAME)), "\n");
  }
}

struct request {
  struct text *lines;
  int fd;
};

// A write past the limit on file sizes would raise a signal.
static bool may_write_files(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= 1 << 20;
}

// It runs in memory_guard().
static int module_dump(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  struct request *request = data;
  void *(*find_state)(void) = module_find_definition(module, "PyGILState_GetThisThreadState");
  void *state = find_state ? find_state() : NULL;
  if (!state)
    return 0;
  void (*dump)(int, void *) = module_find_definition(module, "PyUnstable_DumpTraceback")
                                  ?: module_find_definition(module, "_Py_DumpTraceback");
  if (!dump)
    frames_walk(module, state, request->lines);
  else if (may_write_files() &&
           (request->fd = (int)syscall(SYS_memfd_create, "", MFD_CLOEXEC)) >= 0)
    dump(request->fd, state);
  return 1;
}

void python_add_stack(struct text *lines) {
  struct request request = {lines, -1};
  modules_each(module_dump, &request);
  if (request.fd < 0)
    return;
  char bytes[1024];
  for (ssize_t size, at = 0; (size = pread(request.fd, bytes, sizeof bytes, at)) > 0; at += size)
    text_add_bytes(lines, bytes, (size_t)size);
  close(request.fd);
}
