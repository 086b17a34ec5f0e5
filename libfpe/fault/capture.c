#include "libfpe/fault/capture.h"

#include "libfpe/fault/python.h"
#include "libfpe/hooks.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/modes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum { CAPACITY = 7 << 20, MAX_MAPS = 1 << 20, MAX_COMMAND = 1 << 18, MAX_MESSAGE = 4096 };
enum { MOST_STORED_ORIGINS = 256 };

// Static, because a process that is out of memory must be reported too. Unused pages cost nothing.
static union {
  struct fpe_record_header header;
  char bytes[CAPACITY];
} record;

static const char *maps;
static bool has_origins;

// glibc's own, which holds the text of a failed assertion or of a corrupted heap.
static struct abort_message {
  unsigned size;
  char text[];
} *const *abort_message;

void capture_start(void) {
  abort_message = dlsym(RTLD_DEFAULT, "__abort_msg");
}

// Where the next payload goes, or NULL if `size` bytes would not fit.
static void *section_open(size_t size) {
  size_t start = record.header.size + sizeof(struct fpe_section);
  return start + size + 8 <= CAPACITY ? record.bytes + start : NULL;
}

static void section_close(enum fpe_section_type type, size_t size) {
  struct fpe_section *section = (void *)(record.bytes + record.header.size);
  *section = (struct fpe_section){type, (uint32_t)size};
  memset((char *)(section + 1) + size, 0, -size % 8);
  record.header.size += sizeof *section + size + -size % 8;
}

static void section_add(enum fpe_section_type type, const void *payload, size_t size) {
  void *room = section_open(size);
  if (room) {
    memcpy(room, payload, size);
    section_close(type, size);
  }
}

static void text_section_add(enum fpe_section_type type, const char *text) {
  if (text && *text)
    section_add(type, text, strlen(text) + 1);
}

static void link_add(enum fpe_section_type type, const char *link) {
  char target[PATH_MAX];
  ssize_t length = readlink(link, target, sizeof target - 1);
  target[length > 0 ? length : 0] = '\0';
  text_section_add(type, target);
}

// Each stored record is mapped. If records listed one another, their size would be quadratic. The
// poison may have thousands of mappings too.
static bool mapping_is_ours(const char *line, size_t length) {
  return memmem(line, length, " rw-s ", 6)
             ? memmem(line, length, FPE_RECORD_SUFFIX, strlen(FPE_RECORD_SUFFIX))
             : memmem(line, length, ":" FPE_POISON_FILE, strlen(":" FPE_POISON_FILE));
}

// Gives the new size of the text. The lines before `*checked` have been through this already.
static size_t own_mappings_drop(char *text, size_t size, size_t *checked) {
  const char *line = text + *checked, *end = text + size;
  for (const char *last; (last = memchr(line, '\n', end - line)); line = last + 1) {
    size_t length = last + 1 - line;
    if (!mapping_is_ours(line, length)) {
      memmove(text + *checked, line, length);
      *checked += length;
    }
  }
  memmove(text + *checked, line, end - line);
  return *checked + (end - line);
}

static const char *file_add(enum fpe_section_type type, const char *path, size_t limit) {
  char *room = section_open(limit + 1);
  int fd = room ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0)
    return "";
  size_t size = 0, checked = 0;
  for (ssize_t got; (got = read(fd, room + size, limit - size)) > 0;) {
    size += (size_t)got;
    if (type == FPE_SECTION_MAPS)
      size = own_mappings_drop(room, size, &checked);
  }
  close(fd);
  if (size == 0 || room[size - 1])
    room[size++] = '\0';
  section_close(type, size);
  return room;
}

static int32_t rank_find(void) {
  static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *digit = environment_get(process.environment, names[i]);
    int32_t rank = 0;
    for (; digit && *digit >= '0' && *digit <= '9' && rank < INT32_MAX / 10; digit++)
      rank = rank * 10 + (*digit - '0');
    if (digit)
      return rank;
  }
  return -1;
}

static void fault_add(const struct fault *fault) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  struct fpe_raw_fault raw = {
      .event = fault->event,
      .trapped = process.options.traps | fault->raised,
      .code = fault->exit_status,
      .pc = fault->pc,
      .pid = getpid(),
      .tid = gettid(),
      .rank = rank_find(),
      .time_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec,
  };
  if (fault->info) {
    raw.signal = fault->info->si_signo;
    raw.code = fault->info->si_code;
    raw.address = (uintptr_t)fault->info->si_addr;
  }
  context_describe(fault->context, &raw);
  if (!fault->is_flag_only)
    raw.instruction_size = memory_read(fault->pc, raw.instruction, sizeof raw.instruction - 1);
  section_add(FPE_SECTION_FAULT, &raw, sizeof raw);
}

// The name under which a module was loaded may be relative, or a link; the kernel knows better.
static bool mapped_path_add(uint64_t start, struct text *path) {
  char buffer[24];
  struct text key = TEXT_ON(buffer);
  text_add(&key, "\n");
  text_add_hex(&key, start & -(uint64_t)MEMORY_PAGE, 8);
  text_add(&key, "-");
  const char *line = string_starts_with(maps, buffer + 1) ? maps : strstr(maps, buffer);
  const char *name = line ? line + 1 + strcspn(line + 1, "/[\n") : "";
  text_add_bytes(path, name, strcspn(name, "\n"));
  return path->length > 0;
}

// Whether a constructor loads MXCSR, as the one does that -ffast-math links in.
static bool module_sets_mxcsr(const struct dl_phdr_info *module) {
  const Elf64_Dyn *entry = NULL;
  for (size_t i = 0; i < module->dlpi_phnum; i++)
    if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
      entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
  const uint64_t *constructors = NULL;
  size_t count = 0;
  for (; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_INIT_ARRAY)
      constructors = (const void *)(module->dlpi_addr + entry->d_un.d_ptr);
    else if (entry->d_tag == DT_INIT_ARRAYSZ)
      count = entry->d_un.d_val / sizeof *constructors;
  for (size_t i = 0; constructors && i < count; i++) {
    uint8_t code[256];
    const uint8_t *load = modes_guess_access(code, memory_read(constructors[i], code, sizeof code));
    if (load && stack_function_at(constructors[i] + (load - code)) == constructors[i])
      return true;
  }
  return false;
}

static int module_add(struct dl_phdr_info *module, size_t size, void *seeking_flush_setter) {
  (void)size;
  struct fpe_raw_module *raw = section_open(sizeof *raw + PATH_MAX);
  if (!raw)
    return 1;
  module_outline(module, raw);
  raw->is_interpreters = class_of_module(module) == MODULE_INTERPRETER;
  struct text path = text_on(raw->path, PATH_MAX);
  if (!mapped_path_add(raw->start, &path))
    text_add(&path, module_path(module));
  char *deleted = strstr(raw->path, " (deleted)");
  if (deleted) {
    *deleted = '\0';
    raw->file_size = raw->file_mtime_ns = 1; // whatever has the name now is another file
  } else {
    module_stamp(raw);
  }
  section_close(FPE_SECTION_MODULE, sizeof *raw + strlen(raw->path) + 1);
  bool *seeking = seeking_flush_setter;
  if (*seeking && module_sets_mxcsr(module)) {
    text_section_add(FPE_SECTION_FLUSH_SETTER, raw->path);
    *seeking = false;
  }
  return 0;
}

static void label_add(void) {
  char buffer[THREAD_MAX_LABEL + 24];
  struct text label = TEXT_ON(buffer);
  text_add(&label, thread.label, thread.label_has_number && *thread.label ? " " : "");
  if (thread.label_has_number)
    text_add_decimal(&label, thread.label_number);
  text_section_add(FPE_SECTION_LABEL, buffer);
}

static void message_add(const struct fault *fault) {
  char message[MAX_MESSAGE] = "";
  if (fault->info && fault->info->si_signo == SIGABRT && abort_message && *abort_message)
    memory_read((uintptr_t)(*abort_message)->text, message, sizeof message - 1);
  text_section_add(FPE_SECTION_MESSAGE, fault->message ? fault->message : message);
}

// Returns false if there are too many.
static bool origins_add(size_t most) {
  const struct fpe_poison_origin *origins;
  const uint64_t *ids;
  size_t count =
      process.options.poison && fpe_poison_origins ? fpe_poison_origins(&origins, &ids) : 0;
  if (count > 0 && count <= most) {
    section_add(FPE_SECTION_POISON, origins, count * sizeof *origins);
    section_add(FPE_SECTION_POISON_IDS, ids, count * sizeof *ids);
  }
  return count <= most;
}

static void python_stack_add(const struct fault *fault) {
  char buffer[PYTHON_MAX_STACK];
  struct text lines = TEXT_ON(buffer);
  if (fault->past)
    text_add(&lines, fault->past->python);
  else
    python_add_stack(&lines);
  text_section_add(FPE_SECTION_PYTHON_STACK, buffer);
}

struct fpe_record_header *capture_record(const struct fault *fault, const struct stack *stack) {
  record.header = (struct fpe_record_header){.version = FPE_RECORD_VERSION,
                                             .size = sizeof record.header,
                                             .count = 1,
                                             .architecture = CONTEXT_ARCHITECTURE};
  memcpy(record.header.magic, FPE_RECORD_MAGIC, sizeof record.header.magic);
  fault_add(fault);
  if (fault->info)
    section_close(FPE_SECTION_XSAVE,
                  context_copy_floats(fault->context, fault->raised, section_open(0)));
  section_add(FPE_SECTION_FRAMES, stack->frames, stack->count * sizeof *stack->frames);

  struct utsname system;
  text_section_add(FPE_SECTION_HOST, uname(&system) == 0 ? system.nodename : "");
  text_section_add(FPE_SECTION_EXECUTABLE, process.executable);
  text_section_add(FPE_SECTION_OPTIONS, environment_get(process.environment, OPTIONS_VARIABLE));
  text_section_add(FPE_SECTION_SUPPRESSIONS, process.options.suppressions);
  link_add(FPE_SECTION_DIRECTORY, "/proc/thread-self/cwd");
  link_add(FPE_SECTION_INPUT, "/proc/thread-self/fd/0");
  label_add();
  message_add(fault);
  python_stack_add(fault);
  if (fault->printed)
    section_add(FPE_SECTION_PRINTED, fault->printed, sizeof *fault->printed);
  const uint64_t setter = watch_find_setter(fault->raised);
  if (setter)
    section_add(FPE_SECTION_TRAP_SETTER, &setter, sizeof setter);
  file_add(FPE_SECTION_COMMAND, "/proc/thread-self/cmdline", MAX_COMMAND);
  maps = file_add(FPE_SECTION_MAPS, "/proc/thread-self/maps", MAX_MAPS);
  bool seeking_flush_setter = fault->info && context_flushes(fault->context);
  modules_each(module_add, &seeking_flush_setter);
  has_origins = origins_add(MOST_STORED_ORIGINS);
  return &record.header;
}

void capture_add(enum fpe_section_type type, const void *payload, size_t size) {
  section_add(type, payload, size);
}

void capture_complete(void) {
  has_origins = has_origins || origins_add(SIZE_MAX);
}
