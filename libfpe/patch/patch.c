#include "libfpe/patch/patch.h"

#include "libfpe/fault/unwind.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/memory.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/stubs.h"

#include <string.h>

enum { MAX_PATCHES = 1 << 16, SKEWS = 16 };

struct patch {
  struct located_instruction instruction;
  const uint8_t *stub, *copy, *end;
  uint8_t original[LONGEST_ENTRY];
  uint8_t written[LONGEST_ENTRY];
  uint8_t size;    // of what leads into the stub; a jump's may reach into the next instructions
  bool is_removed; // it stays known, for a thread that is still on its way in
};

// By address, under executable_lock(). Those of an unloaded module stay, and are known by its
// bytes.
static struct patch patches[MAX_PATCHES];
static _Atomic size_t patch_count;

static uint8_t *patch_start(const struct patch *patch) {
  return (uint8_t *)patch->instruction.address;
}

static size_t patch_changed_size(const struct patch *patch) {
  return patch->instruction.length < LONGEST_ENTRY ? patch->instruction.length : LONGEST_ENTRY;
}

static bool patch_is_live(const struct patch *patch) {
  const uint64_t address = patch->instruction.address, size = patch_changed_size(patch);
  return !patch->is_removed && memory_is_readable(address) &&
         memory_is_readable(address + size - 1) &&
         memcmp(patch_start(patch), patch->written, size) == 0;
}

// The first at or after `address`, or the end.
static struct patch *patch_search(uint64_t address) {
  size_t low = 0, high = patch_count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (patches[middle].instruction.address < address)
      low = middle + 1;
    else
      high = middle;
  }
  return &patches[low];
}

static struct patch *patch_at(uint64_t address) {
  struct patch *found = patch_search(address);
  return found < patches + patch_count && found->instruction.address == address ? found : NULL;
}

// A single byte can be changed under running threads, and behind a breakpoint so can the others.
static bool patch_write(struct patch *patch, const uint8_t *bytes, size_t size) {
  volatile uint8_t *code = patch_start(patch);
  const size_t own = size < patch_changed_size(patch) ? size : patch_changed_size(patch);
  if (!code_open(patch_start(patch), own))
    return false;
  for (size_t i = 1; i < own; i++)
    code[i] = bytes[i];
  if (own > 1)
    code_publish();
  code[0] = bytes[0];
  code_close();
  code_publish();
  memcpy(patch->written, bytes, own);
  patch->size = (uint8_t)size;
  return true;
}

// Whether the jump of the patch before this one counts on this one's first bytes.
static bool patch_is_leaned_on(const struct patch *patch) {
  return patch > patches && patch_start(patch - 1) + patch[-1].size > patch_start(patch) &&
         patch_is_live(patch - 1);
}

// Poisoning puts a breakpoint on the first byte of each function.
static bool entry_stays_in_function(uint64_t address, size_t size) {
  const uint64_t own = stack_function_at(address);
  for (uint64_t at = address + 1; at < address + size; at++)
    if (stack_function_at(at) && stack_function_at(at) != own)
      return false;
  return memory_is_readable(address + size - 1);
}

static void patch_make_jump(struct patch *patch) {
  const uint64_t address = patch->instruction.address;
  struct entry entry;
  for (unsigned way = 0; memory_is_readable(address + LONGEST_ENTRY - 1) &&
                         (entry = entry_plan(&patch->instruction, way)).size;
       way++) {
    if (entry.window.low > entry.window.high || !entry_stays_in_function(address, entry.size))
      continue;
    uint64_t target = (uintptr_t)patch->stub;
    if (target < entry.window.low || target > entry.window.high) {
      uint8_t *hop = executable_allocate(STUB_JUMP_SIZE, entry.window);
      if (!hop)
        continue;
      stub_write_jump(hop, target);
      target = (uintptr_t)hop;
    }
    uint8_t bytes[LONGEST_ENTRY];
    entry_encode(address, entry, target, bytes);
    patch_write(patch, bytes, entry.size);
    return;
  }
}

// Jumps that count on its bytes become breakpoints first, and are planned anew afterwards.
static bool patch_apply(struct patch *patch) {
  struct patch *first = patch, *at;
  while (patch_is_leaned_on(first))
    first--;
  for (at = first; at <= patch && patch_write(at, (const uint8_t[]){BREAKPOINT}, 1);)
    at++;
  const bool is_applied = at > patch;
  while (is_applied && at-- > first)
    if (at->is_removed)
      patch_write(at, at->original, patch_changed_size(at));
    else
      patch_make_jump(at);
  return is_applied;
}

static bool patch_add(const struct located_instruction *instruction,
                      const struct patch_code *code) {
  const uint8_t *bytes = (const uint8_t *)instruction->address;
  struct patch *patch = patch_at(instruction->address);
  if (patch && patch_is_live(patch))
    return true;
  if (*bytes == BREAKPOINT || (!patch && patch_count == MAX_PATCHES))
    return false;
  // Zen predicts the x87's control word by a hash of the address that loads it. Among aligned stubs
  // two often collide, and each load then takes 50 ns.
  const size_t skew = instruction->address % SKEWS;
  uint8_t *stub = executable_allocate(skew + code->before_size + instruction->length +
                                          code->after_size + STUB_JUMP_SIZE,
                                      stub_window(instruction, bytes));
  if (!stub)
    return false;
  stub += skew;
  uint8_t *copy = mempcpy(stub, code->before, code->before_size);
  uint8_t *end = stub_write_jump(
      mempcpy(stub_write_copy(copy, instruction, bytes), code->after, code->after_size),
      instruction->address + instruction->length);
  if (code->start)
    *code->start = stub;
  if (!patch) {
    patch = patch_search(instruction->address);
    memmove(patch + 1, patch, (size_t)(patches + patch_count++ - patch) * sizeof *patch);
  }
  *patch = (struct patch){.instruction = *instruction, .stub = stub, .copy = copy, .end = end};
  memcpy(patch->original, bytes, patch_changed_size(patch));
  memcpy(patch->written, bytes, patch_changed_size(patch));
  patch->written[0] = BREAKPOINT;
  return patch_apply(patch);
}

bool patch_install(const struct located_instruction *instruction, const struct patch_code *code) {
  sigset_t mask;
  executable_lock(&mask);
  const bool is_patched = patch_add(instruction, code);
  executable_unlock(&mask);
  return is_patched;
}

void patch_remove(uint64_t address) {
  sigset_t mask;
  executable_lock(&mask);
  struct patch *patch = patch_at(address);
  if (patch && patch_is_live(patch)) {
    patch->is_removed = true;
    patch->is_removed = patch_apply(patch);
  }
  executable_unlock(&mask);
}

bool patch_is_at(uint64_t address) {
  sigset_t mask;
  executable_lock(&mask);
  const struct patch *patch = patch_at(address);
  const bool is_there = patch && patch_is_live(patch);
  executable_unlock(&mask);
  return is_there;
}

struct patch_place patch_place_of(uint64_t pc) {
  struct patch_place place = {0};
  if (!patch_count)
    return place;
  sigset_t mask;
  executable_lock(&mask);
  for (const struct patch *at = patches; at < patches + patch_count; at++)
    if (pc >= (uintptr_t)at->stub && pc < (uintptr_t)at->end)
      place = (struct patch_place){at->instruction.address,
                                   at->instruction.address +
                                       (pc > (uintptr_t)at->copy ? at->instruction.length : 0)};
  executable_unlock(&mask);
  return place;
}

bool patch_claim_signal(const siginfo_t *info, ucontext_t *context) {
  const bool is_breakpoint = info->si_signo == SIGTRAP && info->si_code == SI_KERNEL;
  const bool is_bad_address = info->si_signo == SIGSEGV || info->si_signo == SIGBUS;
  if (!patch_count || !(is_breakpoint || (is_bad_address && !signal_was_sent(info))))
    return false;
  sigset_t mask;
  executable_lock(&mask);
  const struct patch *hit = is_breakpoint ? patch_at(context_pc(context) - 1) : NULL;
  if (hit)
    context_set_pc(context, (uintptr_t)hit->stub);
  for (size_t i = 0; is_bad_address && i < patch_count; i++)
    if (context_pc(context) == (uintptr_t)patches[i].copy)
      context_set_pc(context, patches[i].instruction.address);
  executable_unlock(&mask);
  return hit;
}

void patch_hide(uint64_t address, uint8_t *bytes, size_t size) {
  if (!patch_count)
    return;
  sigset_t mask;
  executable_lock(&mask);
  for (const struct patch *at = patch_search(address - LONGEST_ENTRY);
       at < patches + patch_count && at->instruction.address < address + size; at++)
    for (size_t i = patch_is_live(at) ? patch_changed_size(at) : 0; i-- > 0;)
      if (at->instruction.address + i - address < size)
        bytes[at->instruction.address + i - address] = at->original[i];
  executable_unlock(&mask);
}
