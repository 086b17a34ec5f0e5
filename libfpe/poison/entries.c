#include "libfpe/poison/entries.h"

#include "libfpe/hooks.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/poison/code.h"
#include "libfpe/poison/origins.h"
#include "libfpe/poison/stack.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/stubs.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_SEGMENTS = 1024, DEFAULT_ENTRIES = 100 };

struct function {
  struct fpe_survey survey; // from its first entry on, like `origin`
  const uint8_t *detour;    // its first instruction and a jump to its second, or NULL
  uint32_t offset;          // in its segment's code
  uint32_t entries;
  uint16_t origin;
  uint8_t first_byte;
  bool armed;
};

struct segment {
  uint8_t *code;
  size_t size;
  struct function *functions;        // by address
  size_t count;                      // 0 in a free slot
  uint64_t module_start, module_end; // of the whole executable or library
  bool loaded;
  bool only_floats;
};

// All of these are under executable_lock().
static struct segment segments[MOST_SEGMENTS];
static atomic_size_t segment_count;
static bool started;

static bool segment_overlaps(const struct segment *segment, uintptr_t address, size_t size) {
  const uintptr_t start = (uintptr_t)segment->code;
  return segment->count > 0 && address < start + segment->size && start < address + size;
}

static bool segment_is_part_of(const struct segment *segment, uintptr_t address) {
  return segment->loaded && address >= segment->module_start && address < segment->module_end;
}

static struct segment *segment_find(uintptr_t address) {
  for (size_t i = 0; i < segment_count; i++)
    if (segment_overlaps(&segments[i], address, 1))
      return &segments[i];
  return NULL;
}

// The index of the first function that starts at or after `address`.
static size_t segment_search(const struct segment *segment, uintptr_t address) {
  size_t low = 0, high = segment->count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if ((uintptr_t)segment->code + segment->functions[middle].offset < address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool segment_set_armed(struct segment *segment, bool armed) {
  if (!code_open(segment->code, segment->size))
    return false;
  for (struct function *at = segment->functions; at < segment->functions + segment->count; at++) {
    if (at->armed != armed && at->first_byte != BREAKPOINT) {
      segment->code[at->offset] = armed ? BREAKPOINT : at->first_byte;
      at->armed = armed;
    }
  }
  code_close();
  return true;
}

static void segment_forget(struct segment *segment) {
  munmap(segment->functions, segment->count * sizeof *segment->functions);
  segment->count = 0;
  segment->loaded = false;
}

// A free slot. What is still listed at the same addresses has been unloaded.
static struct segment *segment_slot(const struct code *code) {
  struct segment *slot = NULL;
  for (struct segment *at = segments; at < segments + segment_count; at++) {
    if (segment_overlaps(at, (uintptr_t)code->start, code->size))
      segment_forget(at);
    if (at->count == 0)
      slot = at;
  }
  return slot || segment_count == MOST_SEGMENTS ? slot : &segments[segment_count++];
}

static bool segment_add(const struct code *code) {
  struct segment *segment = segment_slot(code);
  if (!segment)
    return false;
  const size_t count = code->function_count;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  *segment = (struct segment){
      .code = code->start,
      .size = code->size,
      .functions =
          mmap(NULL, count * sizeof(struct function), PROT_READ | PROT_WRITE, flags, -1, 0),
      .count = count,
      .only_floats = fpe_survey_only_floats(code->start, code->size),
      .module_start = code->module_start,
      .module_end = code->module_end,
      .loaded = true,
  };
  if (segment->functions != MAP_FAILED) {
    for (size_t i = 0; i < count; i++) {
      const uint32_t offset = code_function_offset(code, i);
      segment->functions[i] =
          (struct function){.offset = offset, .first_byte = code->start[offset]};
    }
    if (segment_set_armed(segment, true))
      return true;
  }
  segment_forget(segment);
  return false;
}

static bool segment_watch(const struct code *code) {
  sigset_t mask;
  executable_lock(&mask);
  const bool added = segment_add(code);
  executable_unlock(&mask);
  return added;
}

void entries_start(void) {
  code_visit(0, segment_watch);
  started = true;
}

void fpe_poison_start_module(uintptr_t address) {
  bool is_new = started;
  for (size_t i = 0; i < segment_count; i++)
    is_new &= !segment_is_part_of(&segments[i], address);
  if (is_new)
    code_visit(address, segment_watch);
}

// Every module calls this before it is unloaded. It stays listed, because at exit another thread
// may have just hit one of its breakpoints.
EXPORTED void __cxa_finalize(void *handle);
void __cxa_finalize(void *handle) {
  static void *next;
  NEXT_IN(next, __cxa_finalize)(handle);
  sigset_t mask;
  executable_lock(&mask);
  for (struct segment *at = segments; handle && at < segments + segment_count; at++) {
    if (segment_is_part_of(at, (uintptr_t)handle)) {
      segment_set_armed(at, false);
      at->loaded = false;
    }
  }
  executable_unlock(&mask);
}

static const uint8_t *detour_make(const uint8_t *entry, const struct function *function) {
  const size_t size = function->survey.movable_size;
  uint8_t *detour = size ? executable_allocate(size + STUB_JUMP_SIZE, window_around(0)) : NULL;
  if (detour) {
    stub_write_jump(mempcpy(detour, entry, size), (uintptr_t)entry + size);
    detour[0] = function->first_byte;
  }
  return detour;
}

static void function_meet(const struct segment *segment, size_t index) {
  struct function *function = &segment->functions[index];
  const uint8_t *entry = segment->code + function->offset;
  const size_t end = index + 1 < segment->count ? function[1].offset : segment->size;
  function->survey = fpe_survey_function(entry, end - function->offset, function->first_byte);
  function->origin = origin_number(&(struct fpe_poison_origin){
      .source = FPE_ORIGIN_STACK, .depth = 1, .addresses = {(uintptr_t)entry}});
  function->detour = detour_make(entry, function);
}

static void function_disarm(struct function *function, uint8_t *entry) {
  if (!code_open(entry, 1))
    return; // it traps again, and so tries again
  *entry = function->first_byte;
  function->armed = false;
  code_close();
}

// Whether the word on top of the stack is the return address of a direct call to `entry`.
static bool function_was_called(const struct segment *segment, const uint8_t *entry,
                                uintptr_t top) {
  enum { CALL = 0xe8, CALL_SIZE = 5 };
  const uint8_t *after = *(const uint8_t *const *)top;
  if ((uintptr_t)after - (uintptr_t)segment->code - CALL_SIZE >= segment->size - CALL_SIZE)
    return false;
  int32_t distance;
  memcpy(&distance, after - sizeof distance, sizeof distance);
  return after[-CALL_SIZE] == CALL && entry - after == distance;
}

// Returns where the thread goes on.
static const uint8_t *function_enter(const struct segment *segment, size_t index,
                                     const ucontext_t *context) {
  struct function *function = &segment->functions[index];
  const struct fpe_survey *survey = &function->survey;
  uint8_t *entry = segment->code + function->offset;
  const bool first = function->entries++ == 0;
  if (first)
    function_meet(segment, index);

  // A leaf function keeps locals below the stack pointer. They are live in a cold part that the
  // compiler split off, which has an unwind entry of its own, and in a loop that starts at `entry`.
  const uintptr_t top = context_sp(context);
  const struct stack_fill fill = {
      .function = survey,
      .origin = function->origin,
      .floats = segment->only_floats || survey->arithmetic == FPE_ARITHMETIC_FLOAT,
      .first = first,
      .red_zone_is_free =
          survey->has_prologue || (first && function_was_called(segment, entry, top)),
  };
  const bool has_room = stack_poison(context, &fill);
  const unsigned wanted = process.options.poison_entries ?: DEFAULT_ENTRIES;
  if (has_room && function->detour && function->entries < wanted)
    return function->detour;
  function_disarm(function, entry);
  return entry;
}

struct hit {
  ucontext_t *context;
  bool is_ours;
};

static void hit_serve(void *argument) {
  struct hit *hit = argument;
  const uint8_t *entry = (const uint8_t *)context_pc(hit->context) - 1, *next = NULL;
  sigset_t mask;
  executable_lock(&mask);
  const struct segment *segment = segment_find((uintptr_t)entry);
  const size_t index = segment ? segment_search(segment, (uintptr_t)entry) : 0;
  if (segment && index < segment->count &&
      segment->code + segment->functions[index].offset == entry) {
    if (segment->functions[index].armed)
      next = function_enter(segment, index, hit->context);
    else if (*entry != BREAKPOINT) // another thread has lifted it since
      next = entry;
  }
  executable_unlock(&mask);
  hit->is_ours = next != NULL;
  if (next)
    context_set_pc(hit->context, (uintptr_t)next);
}

bool fpe_poison_claim_trap(const siginfo_t *info, ucontext_t *context) {
  struct hit hit = {.context = context};
  if (info->si_code == SI_KERNEL)
    thread_call(hit_serve, &hit); // the program's own signal stack may be small
  return hit.is_ours;
}

void fpe_poison_stop(void) {
  sigset_t mask;
  executable_lock(&mask);
  for (struct segment *at = segments; at < segments + segment_count; at++)
    if (at->loaded)
      segment_set_armed(at, false);
  executable_unlock(&mask);
}

void fpe_poison_hide(uintptr_t address, void *bytes, size_t size) {
  sigset_t mask;
  executable_lock(&mask);
  for (const struct segment *at = segments; at < segments + segment_count; at++) {
    if (!at->loaded || !segment_overlaps(at, address, size))
      continue;
    for (size_t i = segment_search(at, address); i < at->count; i++) {
      const uintptr_t place = (uintptr_t)at->code + at->functions[i].offset - address;
      if (place >= size)
        break;
      ((uint8_t *)bytes)[place] = at->functions[i].first_byte;
    }
  }
  executable_unlock(&mask);
}

bool entries_only_floats(const uint64_t *addresses, size_t count) {
  const struct segment *segment = NULL;
  for (size_t i = 0; i < count && !segment; i++)
    segment = segment_find(addresses[i]);
  return segment && segment->only_floats;
}
