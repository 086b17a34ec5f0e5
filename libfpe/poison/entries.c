#include "libfpe/poison/entries.h"

#include "libfpe/hooks.h"
#include "libfpe/next.h"
#include "libfpe/poison/code.h"
#include "libfpe/poison/origins.h"
#include "libfpe/poison/stack.h"
#include "libfpe/process.h"
#include "libfpe/signals.h"
#include "libfpe/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INT3 = 0xcc, MOST_MODULES = 1024, DETOUR_SIZE = 32, DEFAULT_ENTRIES = 100 };

struct function {
  struct fpe_survey survey; // from its first entry on, like `origin`
  uint32_t offset;          // in its module's code
  uint32_t entries;
  uint16_t origin;
  uint8_t first_byte;
  bool armed;
};

struct module {
  uint8_t *code;
  size_t size;
  struct function *functions; // by address
  size_t count;               // 0 in a free slot
  uint8_t *detours;           // for each function: its first instruction, and a jump to its second
  bool loaded;
  bool only_floats;
};

static struct module modules[MOST_MODULES];
static atomic_size_t module_count;
static bool started;

// Guards all of the above, and the protection of code. It names
// the process that holds it, so that a child can take it from a thread that fork() left behind.
static _Atomic pid_t lock_holder;

static void lock(sigset_t *mask) {
  signals_block_all(mask);
  const pid_t self = getpid();
  while (atomic_exchange(&lock_holder, self) == self)
    sched_yield();
}

static void unlock(const sigset_t *mask) {
  lock_holder = 0;
  signals_restore(mask);
}

static bool module_overlaps(const struct module *module, uintptr_t address, size_t size) {
  const uintptr_t start = (uintptr_t)module->code;
  return module->count > 0 && address < start + module->size && start < address + size;
}

static struct module *module_find(uintptr_t address) {
  for (size_t i = 0; i < module_count; i++)
    if (module_overlaps(&modules[i], address, 1))
      return &modules[i];
  return NULL;
}

// The index of the first function that starts at or after `address`.
static size_t module_search(const struct module *module, uintptr_t address) {
  size_t low = 0, high = module->count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if ((uintptr_t)module->code + module->functions[middle].offset < address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool module_set_armed(struct module *module, bool armed) {
  if (!code_set_writable(module->code, module->size, true))
    return false;
  for (struct function *at = module->functions; at < module->functions + module->count; at++) {
    if (at->armed != armed && at->first_byte != INT3) {
      module->code[at->offset] = armed ? INT3 : at->first_byte;
      at->armed = armed;
    }
  }
  code_set_writable(module->code, module->size, false);
  return true;
}

static void module_forget(struct module *module) {
  munmap(module->functions, module->count * sizeof *module->functions);
  munmap(module->detours, module->count * DETOUR_SIZE);
  module->count = 0;
}

// A free slot. What is still listed at the same addresses has been unloaded.
static struct module *module_slot(const struct code *code) {
  struct module *slot = NULL;
  for (struct module *at = modules; at < modules + module_count; at++) {
    if (module_overlaps(at, (uintptr_t)code->start, code->size))
      module_forget(at);
    if (at->count == 0)
      slot = at;
  }
  return slot || module_count == MOST_MODULES ? slot : &modules[module_count++];
}

static bool module_add(const struct code *code) {
  struct module *module = module_slot(code);
  if (!module)
    return false;
  const size_t count = code->function_count;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  *module = (struct module){
      .code = code->start,
      .size = code->size,
      .functions =
          mmap(NULL, count * sizeof(struct function), PROT_READ | PROT_WRITE, flags, -1, 0),
      .count = count,
      .detours = mmap(NULL, count * DETOUR_SIZE, PROT_READ | PROT_EXEC, flags, -1, 0),
      .only_floats = fpe_survey_only_floats(code->start, code->size),
      .loaded = true,
  };
  if (module->functions != MAP_FAILED && module->detours != MAP_FAILED) {
    for (size_t i = 0; i < count; i++) {
      const uint32_t offset = code_function_offset(code, i);
      module->functions[i] = (struct function){.offset = offset, .first_byte = code->start[offset]};
    }
    if (module_set_armed(module, true))
      return true;
  }
  module_forget(module);
  return false;
}

static bool module_watch(const struct code *code) {
  sigset_t mask;
  lock(&mask);
  const bool added = module_add(code);
  unlock(&mask);
  return added;
}

void entries_start(void) {
  code_visit(0, module_watch);
  started = true;
}

// The start-up code of every module calls this profiling hook, if anyone defines it, before the
// module's constructors. Wrapping dlopen() would be too late for those, and change its search path.
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
  const uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  const struct module *known = module_find(caller);
  if (started && !(known && known->loaded))
    code_visit(caller, module_watch);
}

// Every module calls this before it is unloaded. It stays listed, because at exit another thread
// may have just hit one of its breakpoints.
EXPORTED void __cxa_finalize(void *handle);
void __cxa_finalize(void *handle) {
  static void *next;
  NEXT_IN(next, __cxa_finalize)(handle);
  struct module *module = module_find((uintptr_t)__builtin_return_address(0));
  if (module && handle) {
    sigset_t mask;
    lock(&mask);
    module_set_armed(module, false);
    module->loaded = false;
    unlock(&mask);
  }
}

static bool detour_write(uint8_t *detour, const uint8_t *entry, const struct function *function) {
  static const uint8_t jump_to_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
  const size_t size = function->survey.movable_size;
  const uint8_t *second = entry + size;
  if (!code_set_writable(detour, DETOUR_SIZE, true))
    return false;
  memcpy(detour, entry, size);
  detour[0] = function->first_byte;
  memcpy(detour + size, jump_to_next_word, sizeof jump_to_next_word);
  memcpy(detour + size + sizeof jump_to_next_word, &second, sizeof second);
  code_set_writable(detour, DETOUR_SIZE, false);
  return true;
}

static void function_meet(const struct module *module, size_t index) {
  struct function *function = &module->functions[index];
  const uint8_t *entry = module->code + function->offset;
  const size_t end = index + 1 < module->count ? function[1].offset : module->size;
  function->survey = fpe_survey_function(entry, end - function->offset, function->first_byte);
  function->origin = origin_number(&(struct fpe_poison_origin){
      .source = FPE_POISON_STACK, .depth = 1, .addresses = {(uintptr_t)entry}});
  if (function->survey.movable_size > 0 &&
      !detour_write(module->detours + index * DETOUR_SIZE, entry, function))
    function->survey.movable_size = 0;
}

static void function_disarm(struct function *function, uint8_t *entry) {
  if (!code_set_writable(entry, 1, true))
    return; // it traps again, and so tries again
  *entry = function->first_byte;
  function->armed = false;
  code_set_writable(entry, 1, false);
}

// Whether the word on top of the stack is the return address of a direct call to `entry`.
static bool function_was_called(const struct module *module, const uint8_t *entry, uintptr_t top) {
  enum { CALL = 0xe8, CALL_SIZE = 5 };
  const uint8_t *after = *(const uint8_t *const *)top;
  if ((uintptr_t)after - (uintptr_t)module->code - CALL_SIZE >= module->size - CALL_SIZE)
    return false;
  int32_t distance;
  memcpy(&distance, after - sizeof distance, sizeof distance);
  return after[-CALL_SIZE] == CALL && entry - after == distance;
}

// Returns where the thread goes on.
static const uint8_t *function_enter(const struct module *module, size_t index,
                                     const ucontext_t *context) {
  struct function *function = &module->functions[index];
  const struct fpe_survey *survey = &function->survey;
  uint8_t *entry = module->code + function->offset;
  const bool first = function->entries++ == 0;
  if (first)
    function_meet(module, index);

  // A leaf function keeps locals below the stack pointer. They are live in a cold part that the
  // compiler split off, which has an unwind entry of its own, and in a loop that starts at `entry`.
  const uintptr_t top = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
  const struct stack_fill fill = {
      .function = survey,
      .origin = function->origin,
      .floats = module->only_floats || survey->arithmetic == FPE_ARITHMETIC_FLOAT,
      .first = first,
      .red_zone_is_free =
          survey->has_prologue || (first && function_was_called(module, entry, top)),
  };
  const bool has_room = stack_poison(context, &fill);
  const unsigned wanted = process.options.poison_entries ?: DEFAULT_ENTRIES;
  if (has_room && survey->movable_size > 0 && function->entries < wanted)
    return module->detours + index * DETOUR_SIZE;
  function_disarm(function, entry);
  return entry;
}

struct hit {
  ucontext_t *context;
  bool is_ours;
};

static void hit_serve(void *argument) {
  struct hit *hit = argument;
  greg_t *rip = &hit->context->uc_mcontext.gregs[REG_RIP];
  const uint8_t *entry = (const uint8_t *)*rip - 1, *next = NULL;
  sigset_t mask;
  lock(&mask);
  const struct module *module = module_find((uintptr_t)entry);
  const size_t index = module ? module_search(module, (uintptr_t)entry) : 0;
  if (module && index < module->count && module->code + module->functions[index].offset == entry) {
    if (module->functions[index].armed)
      next = function_enter(module, index, hit->context);
    else if (*entry != INT3) // another thread has lifted it since
      next = entry;
  }
  unlock(&mask);
  hit->is_ours = next != NULL;
  if (next)
    *rip = (greg_t)next;
}

bool fpe_poison_claim_trap(const siginfo_t *info, ucontext_t *context) {
  struct hit hit = {.context = context};
  if (info->si_code == SI_KERNEL)
    thread_call(hit_serve, &hit); // the program's own signal stack may be small
  return hit.is_ours;
}

void fpe_poison_stop(void) {
  sigset_t mask;
  lock(&mask);
  for (struct module *at = modules; at < modules + module_count; at++)
    if (at->count > 0 && at->loaded)
      module_set_armed(at, false);
  unlock(&mask);
}

void fpe_poison_hide(uintptr_t address, void *bytes, size_t size) {
  sigset_t mask;
  lock(&mask);
  for (const struct module *at = modules; at < modules + module_count; at++) {
    if (!at->loaded || !module_overlaps(at, address, size))
      continue;
    for (size_t i = module_search(at, address); i < at->count; i++) {
      const uintptr_t place = (uintptr_t)at->code + at->functions[i].offset - address;
      if (place >= size)
        break;
      ((uint8_t *)bytes)[place] = at->functions[i].first_byte;
    }
  }
  unlock(&mask);
}

bool entries_only_floats(const uint64_t *addresses, size_t count) {
  const struct module *module = NULL;
  for (size_t i = 0; i < count && !module; i++)
    module = module_find(addresses[i]);
  return module && module->only_floats;
}
