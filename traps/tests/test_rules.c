// The rules by which marks spread, against the processor. For random instructions of every form
// that can be followed, other values in the marked and the doubtful bits must change no bit of the
// result that stays unmarked. An experiment cannot prove a rule, but it can refute one.
#include "traps/tests/stopped.h"
#include "traps/x86_64/lowering.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { ATTEMPTS = 1500000, FORMS_PER_MNEMONIC = 24, TRIALS = 12, MOST_WRONG = 40 };

static uint64_t random_word(void) {
  static uint64_t state = 1;
  uint64_t word = state += UINT64_C(0x9e3779b97f4a7c15);
  word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
  return word ^ word >> 31;
}

static size_t below(size_t limit) {
  return random_word() % limit;
}

// Random bytes, behind a prefix that makes an instruction likely.
static bool invent_instruction(struct fpe_instruction *instruction) {
  uint8_t bytes[16], *at = bytes;
  for (size_t i = 0; i < sizeof bytes; i++)
    bytes[i] = (uint8_t)(random_word() & (i > 4 && below(2) ? 0xc9 : 0xff));
  const size_t encoding = below(8);
  if (encoding < 2) {
    if (below(2))
      *at++ = (const uint8_t[]){0x66, 0x66, 0xf2, 0xf3}[below(4)];
    if (below(2))
      *at++ = 0x40 | below(16);
    if (encoding)
      *at++ = 0x0f;
    if (encoding && below(2))
      *at = below(2) ? 0x38 : 0x3a;
  } else if (encoding < 4) {
    at[0] = 0xc4;
    at[1] = (at[1] & 0xe0) | (below(2) ? 0xe0 : 0) | (1 + below(3));
    at[2] |= below(2) ? 0x78 : 0x40 * below(2);
  } else {
    at[0] = 0x62;
    at[1] = (at[1] & 0xf0) | (below(2) ? 0xf0 : 0) | (1 + below(3));
    at[2] |= below(2) ? 0x7c : 0x04;
    at[3] = (at[3] & (below(4) ? 0xef : 0xff)) | 0x08;
  }
  return fpe_instruction_decode(instruction, 0x1000, bytes, sizeof bytes);
}

// Small and equal values make comparisons hold, and shifts keep some bits.
static void fill(void *bytes, size_t size) {
  static const uint64_t special[] = {0, 0, UINT64_MAX, 1, 0x3f8000003f800000, 0x0000000200000003};
  for (size_t start = 0; start < size; start += 8) {
    const uint64_t word = below(2) ? random_word() : special[below(6)];
    memcpy((uint8_t *)bytes + start, &word, size - start < 8 ? size - start : 8);
  }
}

// All places that the instruction names, whole, whatever the step says of them.
static size_t list_bytes(const struct fpe_machine *machine,
                         const struct fpe_instruction *instruction, ptrdiff_t *offsets) {
  size_t count = 0;
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    ZydisRegister reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? operand->reg.value
                        : operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? operand->mem.base
                                                                     : ZYDIS_REGISTER_NONE;
    const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    size_t size = class >= ZYDIS_REGCLASS_XMM && class <= ZYDIS_REGCLASS_ZMM ? FPE_VECTOR_SIZE
                  : class == ZYDIS_REGCLASS_X87                              ? 10
                  : class == ZYDIS_REGCLASS_FLAGS                            ? 2
                                                                             : 8;
    if (class >= ZYDIS_REGCLASS_GPR8 && class <= ZYDIS_REGCLASS_GPR64)
      reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    for (size_t byte = 0; byte < size; byte++)
      if ((offsets[count] = fpe_machine_locate(machine, reg, byte)) >= 0)
        count++;
    for (size_t byte = 0;
         operand == fpe_instruction_memory(instruction) && byte < operand->size / 8; byte++)
      offsets[count++] = fpe_machine_locate_operand(machine, operand, byte);
  }
  return count;
}

static void scatter(const ptrdiff_t *offsets, size_t count, struct fpe_registers *bits) {
  for (size_t spot = 1 + below(3); count && spot > 0; spot--) {
    const size_t first = below(count), length = below(2) ? 1 : 1 + below(8);
    for (size_t i = first; i < first + length && i < count; i++)
      *fpe_registers_at(bits, offsets[i]) |= below(2) ? 0xff : 1 << below(8);
  }
  bits->flags &= FPE_ARITHMETIC_FLAGS;
}

static void replace(struct fpe_registers *values, struct fpe_registers *where,
                    const ptrdiff_t *offsets, size_t count) {
  const size_t style = below(3);
  for (size_t i = 0; i < count; i++) {
    uint8_t *byte = fpe_registers_at(values, offsets[i]);
    *byte ^= (*byte ^ (style == 2 ? random_word() : -style)) & *fpe_registers_at(where, offsets[i]);
  }
}

// Returns false if a bit that stayed unmarked has changed.
static bool try_once(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                     const struct fpe_step *step) {
  static struct fpe_registers values, marks, doubts, scratch, one, other;
  ptrdiff_t offsets[ZYDIS_MAX_OPERAND_COUNT * (FPE_VECTOR_SIZE + 8) + 1];
  uint8_t bytes[sizeof offsets / sizeof *offsets];
  const size_t count = list_bytes(machine, instruction, offsets);
  values = machine->registers;
  fpe_registers_mask_exceptions(&values);
  fill(bytes, count);
  for (size_t i = 0; i < count; i++)
    *fpe_registers_at(&values, offsets[i]) = bytes[i];
  values.flags &= FPE_ARITHMETIC_FLAGS;
  values.xsave[FPE_XSAVE_X87_TAGS] = 0x7f; // room for one push
  memset(&marks, 0, sizeof marks);
  memset(&doubts, 0, sizeof doubts);
  scatter(offsets, count, &marks);
  if (below(3) == 0)
    scatter(offsets, count, &doubts);
  one = scratch = values;
  replace(&one, &doubts, offsets, count);
  other = one;
  replace(&other, &marks, offsets, count);
  if (fpe_execute(step->influence.code, &one) || fpe_execute(step->influence.code, &other))
    return true; // this processor lacks it, or it divided by zero
  fpe_influence_apply(&step->influence, &(struct fpe_knowledge){&values, &doubts, &scratch},
                      &marks);
  const ZydisAccessedFlags *flags = instruction->info.cpu_flags;
  marks.flags |= flags ? flags->undefined : 0;
  memset(marks.xsave, 0xff, FPE_XSAVE_ST); // status words
  const unsigned top = fpe_registers_word(&one, FPE_XSAVE_X87_STATUS) >> 11;
  for (size_t i = 0; i < 8; i++)
    if (!(one.xsave[FPE_XSAVE_X87_TAGS] >> (top + i) % 8 & 1))
      memset(marks.xsave + FPE_XSAVE_ST + 16 * i, 0xff, 16);
  uint8_t missed = 0;
  for (size_t i = 0; i < offsetof(struct fpe_registers, rip); i++)
    missed |= (((uint8_t *)&one)[i] ^ ((uint8_t *)&other)[i]) & ~((uint8_t *)&marks)[i];
  return !missed;
}

static void divide_by_zero(void) {
  __asm__ volatile("pcmpeqd %%xmm0, %%xmm0; psrlq $2, %%xmm0; xorps %%xmm1, %%xmm1\n"
                   "divsd %%xmm1, %%xmm0" ::
                       : "xmm0", "xmm1");
}

static void no_rule_clears_a_bit_that_depends_on_a_mark(void **state) {
  (void)state;
  static struct stopped stopped;
  static int forms[ZYDIS_MNEMONIC_MAX_VALUE + 1];
  assert_true(stopped_run(divide_by_zero, TRAP_DEFAULT, 0, &stopped));
  const struct fpe_machine *machine = &stopped.machine;
  const char *asked = getenv("FPE_RULES_EFFORT");
  const long effort = asked ? strtol(asked, NULL, 10) : 1;
  int wrong = 0, tried = 0, mnemonics = 0;
  assert_true(fpe_execute_open(machine));
  for (long attempt = 0; attempt < ATTEMPTS * effort && wrong < MOST_WRONG; attempt++) {
    struct fpe_instruction instruction;
    struct fpe_step step;
    if (!invent_instruction(&instruction) ||
        forms[instruction.info.mnemonic] >= FORMS_PER_MNEMONIC * effort)
      continue;
    if (++tried % FPE_EXECUTE_CAPACITY == 0) {
      fpe_execute_close();
      assert_true(fpe_execute_open(machine));
    }
    fpe_step_lower(machine, &instruction, &step);
    const bool is_new = !forms[instruction.info.mnemonic]++;
    if (step.kind != FPE_STEP_COMPUTE)
      continue;
    mnemonics += is_new;
    int trial = 0;
    while (trial < TRIALS && try_once(machine, &instruction, &step))
      trial++;
    if (trial < TRIALS) {
      char text[128];
      fpe_instruction_format(&instruction, text, sizeof text);
      print_error("%s\n", text);
      forms[instruction.info.mnemonic] = INT32_MAX;
      wrong++;
    }
  }
  fpe_execute_close();
  print_message("%d instructions, %d mnemonics\n", tried, mnemonics);
  assert_int_equal(wrong, 0);
  assert_true(mnemonics > (stopped_has("avx512f") ? 1000 : 400));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(no_rule_clears_a_bit_that_depends_on_a_mark)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
