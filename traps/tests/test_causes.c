// The words for each kind of cause, from instructions that really trap.
#include "traps/tests/stopped.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static _Alignas(16) struct {
  long double value[2];
  double twice[2];
  float single[4];
  int64_t whole[2];
} operands;

// A and B are at hand in each format, in memory and in registers.
#define X87 "fld tbyte ptr [rdi+16]; fld tbyte ptr [rdi]\n"
#define SSE "movsd xmm0, [rdi+32]; movsd xmm1, [rdi+40]\n"
#define FLOATS "movaps xmm0, [rdi+48]\n"
#define WHOLE "mov rax, [rdi+64]; mov rcx, [rdi+72]\n"

// clang-format off
// name, feature, text, A, B, kind, cause
#define CAUSES(X) \
  X(zeros, "", SSE "divsd xmm0, xmm1", 0, 0, INVALID, "0 / 0") \
  X(pole, "", SSE "divsd xmm0, [rdi+40]", 1.5, -0.0, DIVIDE_BY_ZERO, "1.5 / -0") \
  X(root, "", SSE "sqrtsd xmm1, xmm0", -4, 1, INVALID, "square root of -4") \
  X(infinities, "", SSE "subsd xmm0, xmm1", INFINITY, INFINITY, INVALID, "inf - inf") \
  X(large, "", FLOATS "mulss xmm0, [rdi+52]", 812762, -5.6e35, OVERFLOW, "812762 * -5.6e+35") \
  X(small, "", FLOATS "mulss xmm0, xmm0", 1e-25, 0, UNDERFLOW, "1e-25 * 1e-25 is too small for a float") \
  X(subnormal, "", SSE "mulsd xmm0, xmm1", 1e-310, 1e300, DENORMAL, "1e-310 * 1e+300 has a subnormal operand") \
  X(to_int, "", SSE "cvttsd2si eax, xmm0", 3e12, 0, INVALID, "3e+12 does not fit an int") \
  X(to_long, "", SSE "cvttsd2si rax, xmm0", NAN, 0, INVALID, "NaN does not fit a 64-bit integer") \
  X(to_float, "", SSE "cvtsd2ss xmm0, xmm0", 1e300, 0, OVERFLOW, "1e+300 does not fit a float") \
  X(to_half, "fma", FLOATS "vcvtps2ph xmm1, xmm0, 0", 1, 70000, OVERFLOW, "70000 does not fit a half-precision float") \
  X(to_unsigned, "avx512f", SSE "vcvttsd2usi eax, xmm0", -1, 0, INVALID, "-1 does not fit an unsigned int") \
  X(ordered, "", SSE "comisd xmm0, xmm1", NAN, 20, INVALID, "comparison of NaN with 20") \
  X(signalling, "", SSE "mulsd xmm1, [rdi+64]", 0x7ff4000000000000, 2, INVALID, "2 * signalling NaN") \
  X(widened, "", "cvtss2sd xmm0, [rdi+64]", 0x7fa00000, 0, INVALID, "conversion of signalling NaN to a double") \
  X(fused, "fma", SSE "vfnmadd231sd xmm0, xmm1, xmm1", INFINITY, INFINITY, INVALID, "-(inf * inf) + inf") \
  X(product, "", FLOATS "dpps xmm0, xmm0, 0xf1", 1, 1e30, OVERFLOW, "1e+30 * 1e+30") \
  X(constant, "", SSE "divsd xmm0, [rip+1f]; jmp 2f; 1: .quad 0; 2:", 7, 1, DIVIDE_BY_ZERO, "7 / 0") \
  X(per_thread, "", SSE "sub rdi, fs:[0]; divsd xmm0, fs:[rdi+40]", 7, 0, DIVIDE_BY_ZERO, "7 / 0") \
  X(x87_divide, "", X87 "fdiv st, st(1)", 1, 0, DIVIDE_BY_ZERO, "1 / 0") \
  X(x87_reversed, "", X87 "fdivr st, st(1)", 0, 3, DIVIDE_BY_ZERO, "3 / 0") \
  X(x87_pop, "", X87 "fdivp st(1), st", 0, 3, DIVIDE_BY_ZERO, "3 / 0") \
  X(x87_memory, "", X87 "mov rax, rdi; fdiv qword ptr [rax+40]; xor eax, eax", 5, 0, DIVIDE_BY_ZERO, "5 / 0") \
  X(x87_integer, "", X87 "fidivr dword ptr [rdi+72]", 0, -9, DIVIDE_BY_ZERO, "-9 / 0") \
  X(x87_root, "", X87 "fsqrt", -2.5, 0, INVALID, "square root of -2.5") \
  X(x87_compare, "", X87 "fcomip st, st(1)", 2, NAN, INVALID, "comparison of 2 with NaN") \
  X(x87_compare_pop, "", X87 "fcompp", NAN, 2, INVALID, "comparison of NaN with 2") \
  X(x87_to_int, "", X87 "fistp dword ptr [rdi+64]", 3e12, 0, INVALID, "3e+12 does not fit an int") \
  X(x87_to_short, "", X87 "fisttp word ptr [rdi+64]", 4e4, 0, INVALID, "40000 does not fit a 16-bit integer") \
  X(x87_to_double, "", X87 "fstp qword ptr [rdi+32]", 1e400L, 0, OVERFLOW, "1e+400 does not fit a double") \
  X(x87_load, "", "fld dword ptr [rdi+64]", 0x7fa00000, 0, INVALID, "conversion of signalling NaN to a long double") \
  X(x87_large, "", X87 "fmulp st(1), st", 1e4000L, 1e3000L, OVERFLOW, "a result near 1e+7000 is too large for a long double") \
  X(x87_small, "", X87 "fmul st(1), st", 1e-4000L, 1e-3000L, UNDERFLOW, "a result near 1e-7000 is too small for a long double") \
  X(x87_logarithm, "", X87 "fyl2x", 0, 1, DIVIDE_BY_ZERO, "1 * log2(0)") \
  X(x87_remainder, "", X87 "fprem", 4, 0, INVALID, "remainder of 4 / 0") \
  X(x87_empty, "", "fadd st, st(1)", 0, 0, INVALID, "the x87 register stack is empty") \
  X(by_zero, "", WHOLE "cdq; idiv ecx", -17, 0, INTEGER_DIVIDE, "-17 / 0") \
  X(by_memory, "", WHOLE "xor edx, edx; div qword ptr [rdi+72]", -1, 0, INTEGER_DIVIDE, "18446744073709551615 / 0") \
  X(by_byte, "", WHOLE "div cl", 1000, 2, INTEGER_DIVIDE, "1000 / 2 does not fit an unsigned 8-bit integer") \
  X(least_int, "", WHOLE "cdq; idiv ecx", INT32_MIN, -1, INTEGER_DIVIDE, "-2147483648 / -1 does not fit an int") \
  X(least_long, "", WHOLE "cqo; idiv rcx", INT64_MIN, -1, INTEGER_DIVIDE, "-9223372036854775808 / -1 does not fit a 64-bit integer")
// clang-format on

#define DEFINE(name, feature, text, ...)                                                           \
  static void name(void) {                                                                         \
    void *address = &operands;                                                                     \
    __asm__ volatile(".intel_syntax noprefix\n" text "\nfwait\n.att_syntax"                        \
                     : "+D"(address)                                                               \
                     :                                                                             \
                     : "rax", "rcx", "rdx", "xmm0", "xmm1", "cc", "memory");                       \
  }
#define LIST(name, feature, text, a, b, kind, cause)                                               \
  {a, b, name, feature, cause, FPE_RAISED_##kind},
CAUSES(DEFINE)
static const struct {
  long double a, b;
  void (*run)(void);
  const char *feature, *cause;
  enum fpe_raised kind;
} causes[] = {CAUSES(LIST)};

static struct stopped stopped;

static void set_operands(long double a, long double b) {
  memset(&operands, 0, sizeof operands);
  for (int i = 0; i < 2; i++) {
    long double value = operands.value[i] = i ? b : a;
    operands.twice[i] = (double)value;
    operands.single[i] = (float)value;
    operands.whole[i] = fabsl(value) <= 0x1p63L ? (int64_t)value : 0;
  }
}

static void says_each_cause(void **state) {
  (void)state;
  for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
    if (!stopped_has(causes[i].feature))
      continue;
    set_operands(causes[i].a, causes[i].b);
    if (!stopped_run(causes[i].run, TRAP_ALL, 0, &stopped) || stopped.lanes.count != 1)
      fail_msg("no single lane for %s", causes[i].cause);
    assert_string_equal(stopped.lanes.faulting[0].cause, causes[i].cause);
    assert_int_equal(stopped.lanes.raised, causes[i].kind);
    assert_false(stopped.lanes.may_be_flushed);
  }
}

static void shows_flushed_operands(void **state) {
  (void)state;
  set_operands(4e-310, 2e-310);
  assert_true(stopped_run(zeros, TRAP_DEFAULT, MODE_DENORMALS_ARE_ZERO, &stopped));
  assert_string_equal(stopped.lanes.faulting[0].cause, "4e-310 / 2e-310, read as 0 / 0");
  assert_true(stopped.lanes.may_be_flushed);
}

static void blames_no_lane_for_the_sum_of_a_dot_product(void **state) {
  (void)state;
  set_operands(1.5e19, 1.5e19);
  assert_true(stopped_run(product, TRAP_DEFAULT, 0, &stopped));
  assert_int_equal(stopped.lanes.raised, FPE_RAISED_OVERFLOW);
  assert_int_equal(stopped.lanes.count, 0);
}

static void falls_back_on_the_flags_for_another_processor(void **state) {
  (void)state;
  set_operands(1, 0);
  assert_true(stopped_run(zeros, TRAP_DEFAULT, 0, &stopped));
  stopped.fault.xsave_offsets[5] += 64;
  fpe_lanes_explain(&stopped.machine, &stopped.instruction, &stopped.lanes);
  assert_int_equal(stopped.lanes.raised, FPE_RAISED_DIVIDE_BY_ZERO);
  assert_int_equal(stopped.lanes.count, 0);
}

static void gives_text_and_displacement(void **state) {
  (void)state;
  static const uint8_t compare[] = {0xc5, 0xfc, 0xc2, 0x15, 0x10, 0, 0, 0, 1};
  struct fpe_instruction instruction;
  char text[128];
  assert_false(fpe_instruction_decode(&instruction, 0, compare, sizeof compare - 1));
  assert_true(fpe_instruction_decode(&instruction, 0, compare, sizeof compare));
  fpe_instruction_format(&instruction, text, sizeof text);
  assert_string_equal(text, "vcmpps ymm2, ymm0, [rip+0x10], 0x01");
  assert_int_equal(fpe_instruction_displacement_offset(&instruction), 4);
}

static void prints_operands_that_read_back(void **state) {
  (void)state;
  const float third = 1.0F / 3;
  const struct fpe_number number = fpe_number_load(FPE_FLOAT, &third);
  char text[FPE_NUMBER_TEXT_SIZE];
  fpe_number_print(&number, true, text);
  assert_string_equal(text, "0.33333334");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(says_each_cause),
      cmocka_unit_test(shows_flushed_operands),
      cmocka_unit_test(blames_no_lane_for_the_sum_of_a_dot_product),
      cmocka_unit_test(falls_back_on_the_flags_for_another_processor),
      cmocka_unit_test(gives_text_and_displacement),
      cmocka_unit_test(prints_operands_that_read_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
