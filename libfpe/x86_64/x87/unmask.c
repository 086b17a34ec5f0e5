#include "libfpe/x86_64/x87/unmask.h"

#include "libfpe/interpose/thread.h"
#include "libfpe/patch/executable.h"
#include "libfpe/patch/patch.h"
#include "libfpe/patch/search.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/x87/check.h"
#include "libfpe/x86_64/x87/encoding.h"
#include "libfpe/x86_64/x87/soft.h"
#include "libfpe/x86_64/x87/tripwire.h"
#include "libfpe/x86_64/x87/x87.h"

#include <stdatomic.h>
#include <sys/auxv.h>

enum {
  FIRST_STEPS = 2000,
  BYTES_PER_STEP = 4096, // of code to survey: stepping goes on in proportion
  MAX_CODE_SIZE = 256 << 20,
  MAX_SITES = 1 << 14,
};

static _Atomic uint64_t steps, step_budget = FIRST_STEPS;
static atomic_bool awaits_users_code, was_masked;

// Under search_lock().
static struct located_instruction sites[MAX_SITES];
static size_t site_count;

static bool site_take(const struct located_instruction *found) {
  if (site_count == MAX_SITES)
    return false;
  sites[site_count++] = *found;
  return true;
}

static uint64_t module_code_size(const struct dl_phdr_info *module) {
  uint64_t size = 0;
  for (size_t i = 0; i < module->dlpi_phnum; i++)
    if (module->dlpi_phdr[i].p_type == PT_LOAD && (module->dlpi_phdr[i].p_flags & PF_X))
      size += module->dlpi_phdr[i].p_filesz;
  return size;
}

static int module_measure(struct dl_phdr_info *module, size_t size, void *total) {
  (void)size;
  *(uint64_t *)total += module_code_size(module);
  return 0;
}

// Gives 0 if all of the module's sites are known.
static int module_survey(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  static const struct search late = {CLASS_LATE_X87, x87_guess, site_take, .reads_gaps = true};
  uint64_t start, end;
  module_bounds(module, &start, &end);
  return !module_is_ours(start) && start != getauxval(AT_SYSINFO_EHDR) &&
         search_module(module, &late) != SEARCH_COMPLETE;
}

// All or none: a breakpoint in a healthy loop would cost far more than a line is worth. The last
// site comes first, since a jump may count on the bytes that follow it.
static bool sites_patch(void) {
  const struct patch_code wait = {.after = (const uint8_t[]){X87_WAIT}, .after_size = 1};
  size_t left = site_count;
  bool is_done = true;
  while (is_done && left > 0) {
    const struct located_instruction *site = &sites[--left];
    is_done = patch_install(site, &wait) && patch_is_jump(site->address);
  }
  for (; !is_done && left < site_count; left++)
    patch_remove(sites[left].address);
  return is_done;
}

static void mode_set(enum x87_mode mode) {
  was_masked |= mode == X87_MASKED;
  x87_mode = mode;
  check_owe();
}

static void process_survey(void *unused) {
  (void)unused;
  uint64_t size = 0;
  modules_each(module_measure, &size);
  step_budget = FIRST_STEPS + size / BYTES_PER_STEP;
  site_count = 0;
  if (process.class == PROGRAM_INTERPRETER && !process_has_users_code()) {
    awaits_users_code = true; // nothing would be a finding
    mode_set(X87_MASKED);
  } else if (size > MAX_CODE_SIZE || executable_has_strangers()) {
    mode_set(X87_MASKED);
  } else if (steps >= step_budget) {
    const bool is_ready =
        x87_comparisons_are_timely() && !modules_each(module_survey, NULL) && sites_patch();
    mode_set(is_ready ? X87_UNMASKED : X87_MASKED);
  }
}

void unmask_count_step(void) {
  if (++steps < step_budget || !search_try_lock())
    return;
  if (x87_mode == X87_STEPPING)
    thread_call(process_survey, NULL);
  search_unlock();
}

bool unmask_left_any_masked(void) {
  return !awaits_users_code &&
         (was_masked || (x87_mode == X87_UNMASKED && (process.watched & ~X87_UNMASKABLE)));
}

void x87_module_arrives(const struct dl_phdr_info *module) {
  if (process.watched & TRAP_UNDERFLOW)
    soft_floats_prepare(module);
  search_lock();
  site_count = 0;
  if (awaits_users_code && process_has_users_code()) {
    awaits_users_code = false;
    steps = 0;
    mode_set(X87_STEPPING);
  } else if (x87_mode == X87_UNMASKED) {
    struct dl_phdr_info copy = *module;
    if (module_code_size(module) > MAX_CODE_SIZE || module_survey(&copy, 0, NULL) || !sites_patch())
      mode_set(X87_MASKED);
  }
  search_unlock();
}
