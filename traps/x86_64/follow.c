#include "traps/x86_64/follow.h"

#include "common/text.h"
#include "common/x86_64/follower.h"
#include "traps/x86_64/lowering.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, CACHED_PAGES = 2048, STEP_SLOTS = FPE_EXECUTE_CAPACITY };

_Static_assert((int)FPE_REPLAY_XSAVE_SIZE == (int)FPE_XSAVE_SIZE, "a start holds all registers");

struct fpe_pursuit {
  struct fpe_follower follower;
  const struct fpe_fault_site *site;
  size_t step_count;
  struct fpe_step *slots[STEP_SLOTS];
  struct fpe_step steps[STEP_SLOTS / 2];
  uint64_t page_addresses[CACHED_PAGES];
  uint8_t pages[CACHED_PAGES][PAGE_BYTES];
};

// The overlay reads within one page at a time.
static size_t read_cached(void *context, uint64_t address, void *buffer, size_t size) {
  struct fpe_pursuit *pursuit = context;
  const struct fpe_machine *machine = pursuit->site->machine;
  const uint64_t start = address - address % PAGE_BYTES;
  const size_t index = (start / PAGE_BYTES * UINT64_C(0x9e3779b97f4a7c15) >> 40) % CACHED_PAGES;
  if (pursuit->page_addresses[index] != start) {
    const size_t got = machine->read(machine->context, start, pursuit->pages[index], PAGE_BYTES);
    pursuit->page_addresses[index] = got == PAGE_BYTES ? start : 0;
  }
  if (!pursuit->page_addresses[index])
    return 0;
  memcpy(buffer, pursuit->pages[index] + (address - start), size);
  return size;
}

static enum fpe_runtime find_runtime(const struct fpe_record *record, uint64_t address) {
  static const char *const patterns[] = {[FPE_RUNTIME_LIBC] = "libc@(.so.6|-2.*)",
                                         [FPE_RUNTIME_LIBM] = "libm@(.so.6|-2.*)",
                                         [FPE_RUNTIME_OPENMP] = "lib@(omp|iomp5)[.-]*",
                                         [FPE_RUNTIME_NO_FLOATS] =
                                             "@(lib@(gomp|pthread)[.-]*|\\[vdso])"};
  const struct fpe_raw_module *module = record ? fpe_record_find_module(record, address) : NULL;
  for (size_t i = FPE_RUNTIME_LIBC; module && i < sizeof patterns / sizeof *patterns; i++)
    if (fnmatch(patterns[i], file_name(module->path), FNM_EXTMATCH) == 0)
      return (enum fpe_runtime)i;
  return FPE_RUNTIME_NONE;
}

static struct fpe_step **find_slot(struct fpe_pursuit *pursuit, uint64_t address) {
  size_t slot = (address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % STEP_SLOTS;
  while (pursuit->slots[slot] && pursuit->slots[slot]->address != address)
    slot = (slot + 1) % STEP_SLOTS;
  return &pursuit->slots[slot];
}

static const struct fpe_step *find_step(void *context, uint64_t address, enum fpe_fate *fate) {
  struct fpe_pursuit *pursuit = context;
  struct fpe_step **slot = find_slot(pursuit, address);
  if (*slot)
    return *slot;
  uint8_t bytes[FPE_LAYERS][FPE_MAX_INSTRUCTION_SIZE];
  const size_t size =
      fpe_overlay_read(&pursuit->follower.overlay, address, bytes, sizeof *bytes, sizeof *bytes);
  const bool is_full = pursuit->step_count == STEP_SLOTS / 2;
  struct fpe_instruction instruction;
  if (is_full || !fpe_instruction_decode(&instruction, address, bytes[FPE_VALUES], size)) {
    *fate = is_full ? FPE_FATE_TOO_LONG : FPE_FATE_CRASH;
    return NULL;
  }
  const struct fpe_fault_site *site = pursuit->site;
  *slot = &pursuit->steps[pursuit->step_count++];
  fpe_step_lower(site->machine, &instruction, *slot);
  (*slot)->runtime = find_runtime(site->runtimes, address);
  return *slot;
}

struct fpe_pursuit *fpe_pursuit_open(const struct fpe_fault_site *site) {
  // Fresh pages cost nothing until they are touched, and are aligned as the registers need.
  struct fpe_pursuit *pursuit = mmap(NULL, sizeof *pursuit, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pursuit == MAP_FAILED)
    return NULL;
  if (!fpe_execute_open(site->machine)) {
    munmap(pursuit, sizeof *pursuit);
    return NULL;
  }
  pursuit->site = site;
  pursuit->follower.fault = site->machine->fault;
  pursuit->follower.find_step = find_step;
  pursuit->follower.overlay.read = read_cached;
  pursuit->follower.overlay.context = pursuit;
  return pursuit;
}

void fpe_pursuit_close(struct fpe_pursuit *pursuit) {
  fpe_execute_close();
  munmap(pursuit, sizeof *pursuit);
}

// An x87 trap may come at the next instruction, when only a result in its own registers is still
// untouched.
static bool finish_late(const struct fpe_fault_site *site, struct fpe_follower *follower) {
  const struct fpe_lanes *lanes = site->lanes;
  fpe_code *code = fpe_execute_prepare(site->instruction, NULL);
  if (!code || !lanes->count || lanes->operation.is_conversion ||
      lanes->operation.family == FPE_FAMILY_COMPARISON)
    return false;
  if (lanes->raised < FPE_RAISED_OVERFLOW) // otherwise it has its result
    code(&follower->layers[FPE_VALUES]);
  struct fpe_registers *marks = &follower->layers[FPE_MARKS];
  const ptrdiff_t result =
      fpe_machine_locate(site->machine, fpe_operation_x87_result(site->instruction), 0);
  memset(fpe_registers_at(marks, result), 0xff, 10);
  if (!site->instruction->info.operand_count_visible) // some of these have a second result
    memset(fpe_registers_at(marks, result + 16), 0xff, 10);
  return true;
}

// Software has raised the exception apart from its arithmetic, so the result is what the routine
// returns. Its lowest bytes lie in the same place in every format.
static void finish_routine(const struct fpe_fault_site *site, struct fpe_follower *follower) {
  struct fpe_progress *progress = &follower->progress;
  const struct fpe_quest *quest = progress->quest;
  struct fpe_quest one_more = {0};
  struct fpe_trail *trail = progress->trail;
  const struct fpe_registers *values = &follower->layers[FPE_VALUES];
  progress->quest = &one_more;
  while (!trail->fate && values->general[FPE_RSP] < site->routine_end &&
         one_more.budget++ < quest->budget) {
    fpe_follower_run(follower);
    trail->fate = trail->fate == FPE_FATE_TOO_LONG ? FPE_FATE_PENDING : trail->fate;
  }
  progress->quest = quest;
  if (values->general[FPE_RSP] != site->routine_end) {
    trail->fate = FPE_FATE_UNSUPPORTED;
    return;
  }
  const ZydisRegister result =
      values->xsave[FPE_XSAVE_X87_TAGS] ? ZYDIS_REGISTER_ST0 : ZYDIS_REGISTER_XMM0;
  memset(
      fpe_registers_at(&follower->layers[FPE_MARKS], fpe_machine_locate(site->machine, result, 0)),
      0xff, 2);
  progress->marks_changed = true;
}

static void finish(void *argument) {
  struct fpe_pursuit *pursuit = argument;
  if (pursuit->site->instruction->info.mnemonic == ZYDIS_MNEMONIC_FWAIT)
    finish_routine(pursuit->site, &pursuit->follower);
  else if (!fpe_machine_is_past_fault(pursuit->site->machine))
    fpe_follower_finish(&pursuit->follower);
  else if (!finish_late(pursuit->site, &pursuit->follower))
    pursuit->follower.progress.trail->fate = FPE_FATE_UNSUPPORTED;
}

static void run(void *argument) {
  finish(argument);
  fpe_follower_run(&((struct fpe_pursuit *)argument)->follower);
}

static struct fpe_trail pursue(struct fpe_pursuit *pursuit, const struct fpe_quest *quest,
                               void (*how)(void *)) {
  struct fpe_trail trail;
  pursuit->follower.layers[FPE_VALUES] = pursuit->site->machine->registers;
  fpe_follower_start(&pursuit->follower, quest, &trail);
  if (fpe_execute_guarded(how, pursuit)) { // the signal handler must not meet that signal
    struct fpe_step *culprit = *find_slot(pursuit, trail.last_address);
    if (culprit)
      culprit->kind = FPE_STEP_UNSUPPORTED;
    trail.fate = FPE_FATE_CRASH;
  }
  return trail;
}

struct fpe_trail fpe_pursuit_follow(struct fpe_pursuit *pursuit, const struct fpe_quest *quest) {
  return pursue(pursuit, quest, run);
}

// The first and the last copy keep the default result. The others get zeros, ones (a NaN, -1 or
// "true"), and a large number of each sign.
static void vary(const struct fpe_operation *operation, int copy, const struct fpe_registers *marks,
                 struct fpe_registers *registers) {
  if (copy == 0 || copy == FPE_REPLAY_COPIES - 1)
    return;
  uint8_t pattern[16];
  memset(pattern, copy == 2 ? 0xff : 0, sizeof pattern);
  const enum fpe_format format = fpe_format_of_size(operation->result_size);
  const size_t size = fpe_format_size(format);
  for (size_t start = 0; copy > 2 && start + size <= sizeof pattern; start += size)
    fpe_number_store(format, copy == 3 ? 1e30L : -1e30L, pattern + start);
  for (size_t i = 0; i < offsetof(struct fpe_registers, rip); i++) {
    uint8_t *byte = fpe_registers_at(registers, (ptrdiff_t)i);
    *byte ^= (*byte ^ pattern[i % sizeof pattern]) & ((const uint8_t *)marks)[i];
  }
}

bool fpe_pursuit_plan_replays(struct fpe_pursuit *pursuit, struct fpe_replay_plan *plan) {
  const struct fpe_fault_site *site = pursuit->site;
  if (pursue(pursuit, &(struct fpe_quest){0}, finish).fate != FPE_FATE_PENDING)
    return false;
  for (int copy = 0; copy < FPE_REPLAY_COPIES; copy++) {
    struct fpe_replay_start *start = &plan->starts[copy];
    struct fpe_registers registers = pursuit->follower.layers[FPE_VALUES];
    vary(&site->lanes->operation, copy, &pursuit->follower.layers[FPE_MARKS], &registers);
    registers.flags = (registers.flags & FPE_ARITHMETIC_FLAGS) |
                      (site->machine->registers.flags & ~FPE_ARITHMETIC_FLAGS);
    memcpy(start->gregs, site->machine->fault->gregs, sizeof start->gregs);
    fpe_registers_export(&registers, start->gregs);
    memcpy(start->xsave, registers.xsave, FPE_XSAVE_SIZE);
  }
  return true;
}

const struct fpe_step *fpe_pursuit_step_at(struct fpe_pursuit *pursuit, uint64_t address) {
  return find_step(pursuit, address, &(enum fpe_fate){FPE_FATE_PENDING});
}

void fpe_pursuit_describe(struct fpe_pursuit *pursuit, uint64_t address, char *text, size_t size) {
  const struct fpe_step *step = *find_slot(pursuit, address);
  struct fpe_instruction instruction;
  *text = '\0';
  if (step && fpe_instruction_decode(&instruction, address, step->bytes, step->length))
    fpe_instruction_format(&instruction, text, size);
}

void fpe_pursuit_teach(const struct fpe_pursuit *pursuit, size_t capacity,
                       void (*send)(void *context, const void *lessons, size_t size)) {
  const size_t most = capacity / sizeof(struct fpe_lesson);
  struct fpe_lesson *lessons = calloc(most, sizeof *lessons);
  for (size_t i = 0, count = 0; lessons && i < pursuit->step_count; i++) {
    const struct fpe_step *step = &pursuit->steps[i];
    lessons[count].step = *step;
    if (step->code_size)
      memcpy(lessons[count].code, step->influence.code, step->code_size);
    if (++count == most || i + 1 == pursuit->step_count) {
      send(pursuit->site->machine->context, lessons, count * sizeof *lessons);
      count = 0;
    }
  }
  free(lessons);
}
