// Built with general registers only, for python_find_place().
#include "libfpe/fault/python.h"

#include "common/hash.h"
#include "libfpe/modules.h"
#include "libfpe/symbols.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// Not every CPython exports the function that its faulthandler uses, and that is slow. These are
// the offsets in PyObject, PyBytesObject and PyASCIIObject, and then those that vary.
enum {
  OBJECT_TYPE = 8,
  OBJECT_SIZE = 16,
  BYTES_START = 32,
  TEXT_HASH = 24,
  TEXT_STATE = 32,
  IS_PLAIN_ASCII = 0x60
};
enum { FIRST_WALKED = 0x0309, MOST_CALLS = 100, NO_STEP = -1 };

// From 3.9 to 3.14.
static const struct layout {
  int to_frame, further;             // from a PyThreadState, perhaps through a _PyCFrame
  int code, caller, instruction;     // of a frame
  int file, name, lines, first_line; // of a PyCodeObject
  int text;                          // of a PyASCIIObject
} layouts[] = {{24, NO_STEP, 32, 24, 104, 104, 112, 120, 40, 48},
               {24, NO_STEP, 32, 24, 96, 104, 112, 120, 40, 48},
               {56, 8, 32, 48, 56, 112, 120, 136, 72, 48},
               {56, 0, 0, 8, 56, 112, 120, 136, 68, 40},
               {72, NO_STEP, 0, 8, 56, 112, 120, 136, 68, 40},
               {72, NO_STEP, 0, 8, 56, 112, 120, 136, 68, 40}};

struct python {
  const struct layout *layout; // or NULL
  const void *code_type;
};

// Py_Version came with 3.11. The two versions before it are known by functions that they added.
static struct python python_examine(const struct dl_phdr_info *module) {
  const unsigned long *stated = module_find_definition(module, "Py_Version");
  const size_t version = stated                                              ? *stated >> 16
                         : module_find_definition(module, "Py_NewRef")       ? FIRST_WALKED + 1
                         : module_find_definition(module, "PyFrame_GetCode") ? FIRST_WALKED
                                                                             : 0;
  const bool is_known = version - FIRST_WALKED < sizeof layouts / sizeof *layouts &&
                        !module_find_definition(module, "_Py_DecRefShared"); // no GIL
  return (struct python){is_known ? &layouts[version - FIRST_WALKED] : NULL,
                         module_find_definition(module, "PyCode_Type")};
}

static const char *pointer_at(const char *object, int offset) {
  return (const char *)(*(const uintptr_t *)(object + offset) & ~(uintptr_t)3); // less any tag
}

static const char *frame_innermost(const struct layout *layout, const char *state) {
  const char *frame = pointer_at(state, layout->to_frame);
  return frame && layout->further != NO_STEP ? pointer_at(frame, layout->further) : frame;
}

// NULL for a frame of the interpreter's own.
static const char *frame_code(const struct python *python, const char *frame) {
  const char *code = pointer_at(frame, python->layout->code);
  return code && pointer_at(code, OBJECT_TYPE) == python->code_type ? code : NULL;
}

static bool text_is_plain(const char *object) {
  return (object[TEXT_STATE] & IS_PLAIN_ASCII) == IS_PLAIN_ASCII;
}

static const char *text_at(const struct layout *layout, const char *code, int offset) {
  const char *object = pointer_at(code, offset);
  return text_is_plain(object) ? object + layout->text : "???";
}

static void frames_walk(const struct dl_phdr_info *module, const char *state, struct text *lines) {
  const struct python python = python_examine(module);
  const struct layout *layout = python.layout;
  if (!layout)
    return;
  int (*line_of)(const void *) = module_find_definition(
      module, module_find_definition(module, "Py_Version") ? "PyUnstable_InterpreterFrame_GetLine"
                                                           : "PyFrame_GetLineNumber");
  const char *frame = line_of ? frame_innermost(layout, state) : NULL;
  for (int i = 0; frame && i < MOST_CALLS; i++, frame = pointer_at(frame, layout->caller)) {
    const char *code = frame_code(&python, frame);
    if (!code)
      continue;
    text_add(lines, "  File \"", text_at(layout, code, layout->file), "\", line ");
    text_add_decimal(lines, line_of(frame));
    text_add(lines, " in ", text_at(layout, code, layout->name), "\n");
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

static struct python loaded;
static void *(*_Atomic find_loaded_state)(void);

void python_meet_module(const struct dl_phdr_info *module) {
  void *find_state = module_find_definition(module, "PyGILState_GetThisThreadState");
  if (!find_state || find_loaded_state)
    return;
  loaded = python_examine(module);
  find_loaded_state = find_state;
}

bool python_is_loaded(void) {
  return find_loaded_state;
}

// Of a string's or a bytes object's contents; of long ones, only the end.
static uint64_t contents_hash(uint64_t hash, const char *object, int start) {
  enum { MOST_BYTES = 256 };
  const size_t size = *(const size_t *)(object + OBJECT_SIZE);
  size_t at = size > MOST_BYTES ? size - MOST_BYTES : 0;
  for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
    __builtin_memcpy(&word, object + start + at, sizeof word);
    hash = hash_add(hash, word);
  }
  for (; at < size; at++)
    hash = hash_add(hash, (uint8_t)object[start + at]);
  return hash_add(hash, size);
}

// Code may be freed and its address used again, as for the cells of a notebook. So its file and its
// table of lines count too.
static uint64_t call_hash(uint64_t hash, const char *frame, const char *code) {
  const struct layout *layout = loaded.layout;
  hash =
      hash_add(hash_add(hash, (uintptr_t)code), *(const uint32_t *)(frame + layout->instruction));
  hash = hash_add(hash, *(const uint32_t *)(code + layout->first_line));
  const char *file = pointer_at(code, layout->file);
  hash = text_is_plain(file) ? contents_hash(hash, file, layout->text)
                             : hash_add(hash, *(const uint64_t *)(file + TEXT_HASH));
  return contents_hash(hash, pointer_at(code, layout->lines), BYTES_START);
}

bool python_find_place(uint64_t *place) {
  const char *state = find_loaded_state ? find_loaded_state() : NULL;
  *place = 0;
  if (!state || !loaded.layout)
    return !state;
  const char *frame = frame_innermost(loaded.layout, state);
  for (int i = 0; frame && i < MOST_CALLS; i++, frame = pointer_at(frame, loaded.layout->caller)) {
    const char *code = frame_code(&loaded, frame);
    *place = code ? call_hash(*place, frame, code) : *place;
  }
  return true;
}

bool python_is_importing_library(const char *lines) {
  const char *importer = strstr(lines, "\n  File \"<frozen importlib"), *module = importer;
  if (!importer)
    return false;
  while (module > lines && module[-1] != '\n')
    module--;
  static const char *const folders[] = {"-packages/", "/lib/python", "/lib64/python"};
  for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
    if (memmem(module, (size_t)(importer - module), folders[i], strlen(folders[i])))
      return true;
  return false;
}
