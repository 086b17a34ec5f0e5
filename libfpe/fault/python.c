// Built with general registers only, for python_find_place().
#include "libfpe/fault/python.h"

#include "libfpe/hash.h"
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
enum { FRAME_INSTRUCTION = 56, CODE_FIRST_LINE = 68, TEXT_HASH = 24 };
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

// Before 3.13 a thread gets to its frame through a _PyCFrame.
enum { FIRST_PLACED = 0x030b, NO_STEP = -1 };
static const struct frame_layout {
  int to_frame, further, code, caller, first_line;
} layouts[] = {{56, 8, 32, 48, 72},
               {56, 0, FRAME_CODE, FRAME_CALLER, CODE_FIRST_LINE},
               {THREAD_FRAME, NO_STEP, FRAME_CODE, FRAME_CALLER, CODE_FIRST_LINE},
               {THREAD_FRAME, NO_STEP, FRAME_CODE, FRAME_CALLER, CODE_FIRST_LINE}};

static struct {
  const struct frame_layout *layout; // or NULL
  const void *code_type;
  void *(*_Atomic find_state)(void);
} loaded;

void python_meet_module(const struct dl_phdr_info *module) {
  void *find_state = module_find_definition(module, "PyGILState_GetThisThreadState");
  if (!find_state || loaded.find_state)
    return;
  const unsigned long *version = module_find_definition(module, "Py_Version");
  const size_t row = version ? (*version >> 16) - FIRST_PLACED : SIZE_MAX;
  const bool is_free_threaded = module_find_definition(module, "_Py_DecRefShared");
  loaded.layout =
      row < sizeof layouts / sizeof *layouts && !is_free_threaded ? &layouts[row] : NULL;
  loaded.code_type = module_find_definition(module, "PyCode_Type");
  loaded.find_state = find_state;
}

bool python_is_loaded(void) {
  return loaded.find_state;
}

// Code may be freed and its address used again, as for the cells of a notebook. So its names and
// first line count too.
static uint64_t call_hash(uint64_t hash, const char *frame, const char *code) {
  hash = hash_add(hash, *(const uint64_t *)(frame + FRAME_INSTRUCTION));
  hash = hash_add(hash, *(const uint32_t *)(code + loaded.layout->first_line));
  hash = hash_add(hash, *(const uint64_t *)(pointer_at(code, CODE_FILE) + TEXT_HASH));
  return hash_add(hash, *(const uint64_t *)(pointer_at(code, CODE_NAME) + TEXT_HASH));
}

bool python_find_place(uint64_t *place) {
  const struct frame_layout *layout = loaded.layout;
  const char *state = loaded.find_state ? loaded.find_state() : NULL;
  *place = 0;
  if (!state || !layout)
    return !state;
  const char *frame = pointer_at(state, layout->to_frame);
  frame = frame && layout->further != NO_STEP ? pointer_at(frame, layout->further) : frame;
  for (int i = 0; frame && i < MOST_CALLS; i++, frame = pointer_at(frame, layout->caller)) {
    const char *code = pointer_at(frame, layout->code);
    if (code && pointer_at(code, OBJECT_TYPE) == loaded.code_type)
      *place = call_hash(*place, frame, code);
  }
  return true;
}
