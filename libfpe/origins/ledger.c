#include "libfpe/origins/ledger.h"

#include "common/folder.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MOST_LOADS = 8192, MOST_PROBES = 64 };
enum { XFS_MAGIC = 0x58465342 }; // older kernels' headers lack it

// Written only within memory_guard(): a page of a sparse file on a full disk raises SIGBUS.
static struct ledger *ledger;
static uint64_t job;
static bool is_local;
static atomic_bool refuses_tags;

// Every module that was ever loaded. Of several at one address the last is the one that is there.
static struct load {
  uint64_t start, end, bias, id;
  uint64_t base; // in the ledger, or 0
} loads[MOST_LOADS];
static atomic_size_t load_count;

static bool file_is_local(int fd) {
  struct statfs system;
  return syscall(SYS_fstatfs, fd, &system) == 0 &&
         (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_MAGIC ||
          system.f_type == BTRFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC ||
          system.f_type == OVERLAYFS_SUPER_MAGIC);
}

static void ledger_open(void) {
  struct rlimit limit;
  struct utsname system;
  if (!*process.options.out || getrlimit(RLIMIT_FSIZE, &limit) != 0 ||
      limit.rlim_cur < sizeof *ledger || uname(&system) != 0)
    return;
  char buffer[sizeof system.nodename + sizeof LEDGER_SUFFIX];
  struct text name = TEXT_ON(buffer);
  text_add(&name, file_name(system.nodename), LEDGER_SUFFIX);
  int folder = folder_open(process.options.out);
  if (folder < 0)
    return;
  int fd = openat(folder, buffer, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  close(folder);
  if (fd < 0)
    return;
  void *mapped = ftruncate(fd, sizeof *ledger) == 0
                     ? mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  is_local = file_is_local(fd);
  close(fd);
  ledger = mapped == MAP_FAILED ? NULL : mapped;
}

// The finalizer of SplitMix64, since values carry only the low bits of an ID.
static uint64_t hash_add(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) + UINT64_C(0x9e3779b97f4a7c15);
  hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
  return (hash ^ hash >> 31) ?: 1;
}

static uint64_t hash_add_text(uint64_t hash, const char *text) {
  for (; text && *text; text++)
    hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
  return hash_add(hash, 0);
}

size_t ledger_count_modules(void) {
  return load_count;
}

bool ledger_refuse_tags(void) {
  return !atomic_exchange(&refuses_tags, true);
}

uint64_t ledger_job(void) {
  return job;
}

struct module_entry {
  struct ledger_module entry;
  uint64_t base;
};

static void module_enter(void *argument) {
  struct module_entry *own = argument;
  uint32_t index = 0, count = ledger->module_count;
  while (index < count && index < LEDGER_MODULES && ledger->modules[index].id != own->entry.id)
    index++;
  if (index == count && (index = ledger->module_count++) < LEDGER_MODULES) {
    memcpy(ledger->modules[index].raw, own->entry.raw, sizeof own->entry.raw);
    ledger->modules[index].id = own->entry.id;
  }
  if (index < LEDGER_MODULES)
    own->base = ledger_base(index);
}

void ledger_add_module(const struct dl_phdr_info *module) {
  if (load_count == MOST_LOADS)
    return;
  if (load_count == 0) {
    job = hash_add_text(0, process.options.out);
    ledger_open();
  }
  struct module_entry own = {0};
  struct fpe_raw_module *raw = (void *)own.entry.raw;
  module_outline(module, raw);
  raw->is_interpreters = class_of_module(module) == MODULE_INTERPRETER;
  const size_t room = sizeof own.entry.raw - sizeof *raw;
  const bool is_relative = *module_path(module) != '/' && getcwd(raw->path, room);
  struct text path = {raw->path, room, is_relative ? strlen(raw->path) : 0, false};
  text_add(&path, is_relative ? "/" : "", module_path(module));
  if (!raw->build_id_size)
    module_stamp(raw);
  uint64_t id = hash_add(raw->file_size, raw->file_mtime_ns);
  for (size_t i = 0; i < raw->build_id_size; i++)
    id = hash_add(id, raw->build_id[i]);
  own.entry.id = id;
  if (ledger)
    memory_guard(module_enter, &own);
  loads[load_count] = (struct load){raw->start, raw->end, raw->bias, id, own.base};
  load_count++;
}

struct origin_entry {
  struct ledger_origin origin;
  const char *const *texts; // or NULL
  bool is_entered;
};

// Whether nothing that was listed has been left out.
static bool ledger_has_room(void) {
  return ledger->origin_count <= LEDGER_ORIGINS && ledger->text_size <= LEDGER_TEXT_SIZE;
}

static uint32_t text_enter(const char *text) {
  const size_t size = text && *text ? strlen(text) + 1 : 0;
  const uint64_t start = atomic_fetch_add(&ledger->text_size, size);
  if (size == 0 || start + size > LEDGER_TEXT_SIZE)
    return 0;
  memcpy(ledger->text + start, text, size);
  return (uint32_t)start + 1;
}

static void origin_append(struct origin_entry *own) {
  const uint32_t index = ledger->origin_count++;
  if (index >= LEDGER_ORIGINS)
    return;
  for (size_t i = 0; own->texts && i < LEDGER_TEXTS; i++)
    own->origin.texts[i] = text_enter(own->texts[i]);
  const size_t start = sizeof own->origin.id;
  memcpy((char *)&ledger->origins[index] + start, (char *)&own->origin + start,
         sizeof own->origin - start);
  ledger->origins[index].id = own->origin.id;
  if (own->texts &&
      !is_local) // a shared file system shows other hosts nothing of a mapping until then
    syscall(SYS_msync, ledger, sizeof *ledger, MS_SYNC);
}

static void origin_enter(void *argument) {
  struct origin_entry *own = argument;
  const uint64_t id = own->origin.id, first = hash_add(0, id); // a job's IDs share some low bits
  for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
    uint64_t found = 0;
    _Atomic uint64_t *slot =
        &ledger->listed[(first + probe) % (sizeof ledger->listed / sizeof *slot)];
    if (!atomic_compare_exchange_strong(slot, &found, id) && found != id)
      continue;
    if (!found)
      origin_append(own);
    own->is_entered = ledger_has_room();
    return;
  }
}

static const struct load *load_find(uint64_t address) {
  for (const struct load *load = loads + load_count; load-- > loads;)
    if (address >= load->start && address < load->end)
      return load;
  return NULL;
}

// Gives the hash with the address added.
static uint64_t address_add(struct ledger_origin *origin, uint64_t address, uint64_t hash) {
  const struct load *load = load_find(address);
  const uint64_t offset = address - (load ? load->bias : 0);
  origin->addresses[origin->depth++] = offset + (load ? load->base : 0);
  return hash_add(hash_add(hash, load ? load->id : 0), offset);
}

uint64_t ledger_add_poison(const struct fpe_poison_origin *origin) {
  struct origin_entry own = {.origin = {.source = (uint8_t)origin->source, .rank = -1}};
  uint64_t id = hash_add(0, origin->source);
  for (size_t i = 0; i < origin->depth; i++)
    id = address_add(&own.origin, origin->addresses[i], id);
  own.origin.id = id;
  if (ledger)
    memory_guard(origin_enter, &own);
  return id;
}

uint64_t ledger_add_stack(const struct stack *stack, const struct origin_facts *facts) {
  struct origin_entry own = {.origin = {.source = (uint8_t)facts->source, .rank = facts->rank},
                             .texts = facts->texts};
  uint64_t hash = hash_add(hash_add(job, facts->source), (uint32_t)facts->rank);
  for (size_t i = 0; i < stack->count && i < LEDGER_DEPTH; i++)
    hash = address_add(&own.origin, stack->frames[i].pc, hash);
  for (size_t i = 0; i < LEDGER_TEXTS; i++)
    hash = hash_add_text(hash, facts->texts[i]);
  own.origin.id = fpe_origin_id(hash, job);
  if (ledger && !refuses_tags)
    memory_guard(origin_enter, &own);
  return own.is_entered ? own.origin.id : 0;
}
