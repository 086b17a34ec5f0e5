#include "libfpe/x86_64/modes.h"

#include "libfpe/fault/store.h"
#include "libfpe/fault/unwind.h"
#include "libfpe/interpose/holds.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/patch/patch.h"
#include "libfpe/patch/search.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"
#include "libfpe/x86_64/stubs.h"

#include <string.h>

enum { OPCODE = 0xae, LOAD = 2, STORE = 3 };

const uint8_t *modes_guess_access(const uint8_t *code, size_t size) {
  // Not from the first byte: what comes before the opcode is looked at.
  const uint8_t *end = code + size;
  for (const uint8_t *at = code + 1; at < end - 1 && (at = memchr(at, OPCODE, end - 1 - at));
       at++) {
    const bool is_group = at[-1] == 0x0f || (at[-1] & 0x7f) == 0x78; // plain, or after VEX
    const unsigned operation = at[1] >> 3 & 7;
    if (is_group && at[1] < 0xc0 && (operation == LOAD || operation == STORE))
      return at - 1;
  }
  return NULL;
}

// -ffast-math links this constructor into every program. It keeps the masks, and so is not worth
// starting a decoder for: stmxcsr -4(%rsp); orl $0x8040, -4(%rsp); ldmxcsr -4(%rsp).
static const uint8_t *access_guess_unknown(const uint8_t *code, size_t size) {
  static const uint8_t flushing[] = {0x0f, 0xae, 0x5c, 0x24, 0xfc, 0x81, 0x4c, 0x24, 0xfc,
                                     0x40, 0x80, 0x00, 0x00, 0x0f, 0xae, 0x54, 0x24, 0xfc};
  const uint8_t *end = code + size, *at = modes_guess_access(code, size);
  while (at && at + sizeof flushing <= end && memcmp(at, flushing, sizeof flushing) == 0)
    at = modes_guess_access(at + sizeof flushing, end - at - sizeof flushing);
  return at;
}

// These two are watch_leave() and watch_set() for the vector unit, in a few nanoseconds.

static _Thread_local uint8_t singled_out; // by the access that is under way

STUB_CALLED static void access_begin(void) {
  uint32_t mxcsr;
  __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
  thread.hidden_for_access = ~mxcsr >> MXCSR_MASK_SHIFT & TRAP_ALL & process.watched;
  mxcsr |= (thread.hidden_for_access & ~thread.own) << MXCSR_MASK_SHIFT;
  const unsigned held = holds_before_access(mxcsr & TRAP_ALL);
  thread.hidden_for_access |= held;
  if (singled_out == ACCESS_READS)
    singled_out = (uint8_t)held;
  __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr));
}

STUB_CALLED static void access_end(void) {
  uint32_t mxcsr;
  __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
  thread.own = (thread.own & ~TRAP_ALL) | (~mxcsr >> MXCSR_MASK_SHIFT & TRAP_ALL);
  const unsigned held = singled_out & thread.hidden_for_access & ~thread.own;
  holds_after_access(held, mxcsr & TRAP_ALL);
  mxcsr &= ~((thread.hidden_for_access & ~held) << MXCSR_MASK_SHIFT);
  __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
  thread.hidden_for_access = 0;
  resume_note_flags(mxcsr);
}

static bool access_guard(const struct located_instruction *access) {
  uint8_t before[2 * STUB_CALL_SIZE], after[STUB_CALL_SIZE];
  uint8_t *at = stub_write_on_thread(before, "\xc6", 1, 0, &singled_out); // movb
  *at++ = access->singled_out;
  at = stub_write_call(at, access_begin);
  stub_write_call(after, access_end);
  return patch_install(
      access, &(struct patch_code){before, after, (size_t)(at - before), sizeof after, NULL});
}

// What compilers make of _mm_setcsr(): they write a slot of the stack, and load it soon after. Data
// does not look so, nor does a coroutine's switch, which loads what it saved long before.
static bool load_is_compiled(const uint8_t *access, const uint8_t *start, const uint8_t *end) {
  enum {
    REACH = 32,
    LONGEST = 8,
    REGISTER_FIELD = 0x38,
    SLOT_BYTE = 0x24,
    BY_INDEX = 4,
    BY_FRAME = 5
  };
  enum { MOVE_REGISTER = 0x89, MOVE_CONSTANT = 0xc7, OR_CONSTANT = 0x81 };
  if (end - access < LONGEST)
    return false;
  const uint8_t *operand = access + 2, form = *operand & ~REGISTER_FIELD;
  const unsigned mode = form >> 6, base = form & 7;
  if ((*operand >> 3 & 7) != LOAD ||
      !(base == BY_INDEX ? operand[1] == SLOT_BYTE : base == BY_FRAME && mode > 0))
    return false;
  const size_t rest = (base == BY_INDEX) + (mode == 2 ? sizeof(int32_t) : mode);
  for (const uint8_t *at = access - start > REACH ? access - REACH : start; at < access - 2; at++)
    if ((*at == MOVE_REGISTER || *at == MOVE_CONSTANT || *at == OR_CONSTANT) &&
        (at[1] & ~REGISTER_FIELD) == form && memcmp(at + 2, operand + 1, rest) == 0)
      return true;
  return false;
}

// As after -fno-asynchronous-unwind-tables.
static bool module_loads_in_bare_code(const struct dl_phdr_info *module) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    if (at->p_type != PT_LOAD || !(at->p_flags & PF_X) || !(at->p_flags & PF_R))
      continue;
    const uint8_t *start = (const uint8_t *)(module->dlpi_addr + at->p_vaddr);
    const uint8_t *end = start + at->p_filesz;
    for (const uint8_t *guess = start; (guess = access_guess_unknown(guess, end - guess)); guess++)
      if (load_is_compiled(guess, start, end) && !stack_function_at((uintptr_t)guess))
        return true;
  }
  return false;
}

void modes_guard(const struct dl_phdr_info *module) {
  struct search accesses = {CLASS_MODE_ACCESS, access_guess_unknown, access_guard,
                            .reads_gaps = false};
  enum search_result result = search_module(module, &accesses);
  if (result == SEARCH_PARTIAL && module_loads_in_bare_code(module)) {
    accesses.reads_gaps = accesses.takes_gaps = true;
    result = search_module(module, &accesses) == SEARCH_COMPLETE ? SEARCH_COMPLETE : SEARCH_FAILED;
  }
  if (result == SEARCH_FAILED)
    store_gap(module_path(module),
              "sets the floating-point modes itself and could not be patched, so it may have "
              "switched traps off");
}
