#include "libfpe/poison/ledger.h"

#include "common/folder.h"
#include "common/ledger.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MOST_LOADS = 8192, MOST_PROBES = 64 };

// Written only within memory_guard(): a page of a sparse file on a full disk raises SIGBUS.
static struct ledger *ledger;

// Every module that was ever loaded. Of several at one address the last is the one that is there.
static struct load {
  uint64_t start, end, bias, id;
  uint64_t base; // in the ledger, or 0
} loads[MOST_LOADS];
static atomic_size_t load_count;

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
  if (load_count == 0)
    ledger_open();
  struct module_entry own = {0};
  struct fpe_raw_module *raw = (void *)own.entry.raw;
  module_outline(module, raw);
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

static void origin_enter(void *argument) {
  const struct ledger_origin *own = argument;
  for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
    uint64_t found = 0;
    _Atomic uint64_t *slot =
        &ledger->listed[(own->id + probe) % (sizeof ledger->listed / sizeof *slot)];
    if (!atomic_compare_exchange_strong(slot, &found, own->id) && found != own->id)
      continue;
    const uint32_t index = found ? LEDGER_ORIGINS : ledger->origin_count++;
    if (index < LEDGER_ORIGINS) {
      ledger->origins[index].origin = own->origin;
      ledger->origins[index].id = own->id;
    }
    return;
  }
}

static const struct load *load_find(uint64_t address) {
  for (const struct load *load = loads + load_count; load-- > loads;)
    if (address >= load->start && address < load->end)
      return load;
  return NULL;
}

uint64_t ledger_add_origin(const struct fpe_poison_origin *origin) {
  struct ledger_origin own = {.origin = *origin};
  uint64_t id = hash_add(0, origin->source);
  for (size_t i = 0; i < origin->depth; i++) {
    const struct load *load = load_find(origin->addresses[i]);
    const uint64_t offset = origin->addresses[i] - (load ? load->bias : 0);
    id = hash_add(hash_add(id, load ? load->id : 0), offset);
    own.origin.addresses[i] = offset + (load ? load->base : 0);
  }
  own.id = id;
  if (ledger)
    memory_guard(origin_enter, &own);
  return id;
}
