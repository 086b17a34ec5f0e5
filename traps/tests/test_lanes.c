// Each vector instruction traps for real on seeded awkward operands. The lanes that we name must be
// those whose operands trap in the scalar form of the operation, with the same kind.
#include "traps/tests/stopped.h"

#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// What registers 0, 1 and 2 and the memory operand hold, and the mask k1.
enum { R0, R1, R2, MEM, BCAST, UNUSED };
static _Alignas(64) uint8_t inputs[4][64];
static uint16_t mask;

#define LOAD_SSE "movaps (%0), %%xmm0; movaps 64(%0), %%xmm1; movaps 128(%0), %%xmm2\n"
#define LOAD_AVX "vmovaps (%0), %%ymm0; vmovaps 64(%0), %%ymm1; vmovaps 128(%0), %%ymm2\n"
#define LOAD_512                                                                                   \
  "vmovaps (%0), %%zmm0; vmovaps 64(%0), %%zmm1; vmovaps 128(%0), %%zmm2; kmovw %1, %%k1\n"        \
  "vmovaps %%zmm1, %%zmm17; vmovaps %%zmm2, %%zmm30\n"
#define DEFINE(name, load, text)                                                                   \
  static void name(void) {                                                                         \
    __asm__ volatile(load ".intel_syntax noprefix\n" text "\n.att_syntax\nemms"                    \
                     :                                                                             \
                     : "D"(inputs), "m"(mask)                                                      \
                     : "rax", "xmm0", "xmm1", "xmm2", "cc", "memory");                             \
  }
#define M "[rdi+192]"
#define K1 "%{k1%}"

// The scalar forms, with A, B and C in registers 0, 1 and 2.
#define SCALAR(name, single, twice)                                                                \
  DEFINE(name##_4, LOAD_SSE, single) DEFINE(name##_8, LOAD_SSE, twice)
#define SCALAR_SAME(name, operands) SCALAR(name, #name "ss " operands, #name "sd " operands)
// clang-format off
SCALAR_SAME(add, "xmm0, xmm1") SCALAR_SAME(sub, "xmm0, xmm1") SCALAR_SAME(mul, "xmm0, xmm1")
SCALAR_SAME(div, "xmm0, xmm1") SCALAR_SAME(min, "xmm0, xmm1") SCALAR_SAME(max, "xmm0, xmm1")
SCALAR_SAME(cmplt, "xmm0, xmm1") SCALAR_SAME(cmpeq, "xmm0, xmm1")
SCALAR_SAME(sqrt, "xmm0, xmm0") SCALAR_SAME(round, "xmm0, xmm0, 1")
SCALAR_SAME(vfmadd213, "xmm0, xmm1, xmm2") SCALAR_SAME(vfmsub213, "xmm0, xmm1, xmm2")
SCALAR_SAME(vfnmadd213, "xmm0, xmm1, xmm2") SCALAR_SAME(vfnmsub213, "xmm0, xmm1, xmm2")
SCALAR_SAME(vscalef, "xmm0, xmm0, xmm1") SCALAR_SAME(vgetexp, "xmm0, xmm0, xmm0")
SCALAR(to_int, "cvttss2si eax, xmm0", "cvttsd2si eax, xmm0")
SCALAR(to_long, "cvttss2si rax, xmm0", "cvttsd2si rax, xmm0")
SCALAR(to_unsigned, "vcvttss2usi eax, xmm0", "vcvttsd2usi eax, xmm0")
SCALAR(resize, "cvtss2sd xmm0, xmm0", "cvtsd2ss xmm0, xmm0")

enum { PLAIN, MASKED, PAIRS };

// name, registers, feature, text, element size, lanes, scalar form in even and in odd lanes,
// where A, B and C come from, and the arrangement of lanes
#define FORMS(X) \
  X(addps, SSE, "", "addps xmm0, xmm1", 4, 4, add, add, R0, R1, UNUSED, PLAIN) \
  X(subpd, SSE, "", "subpd xmm1, " M, 8, 2, sub, sub, R1, MEM, UNUSED, PLAIN) \
  X(mulss, SSE, "", "mulss xmm2, " M, 4, 1, mul, mul, R2, MEM, UNUSED, PLAIN) \
  X(square, SSE, "", "mulpd xmm1, xmm1", 8, 2, mul, mul, R1, R1, UNUSED, PLAIN) \
  X(divps, SSE, "", "divps xmm2, xmm0", 4, 4, div, div, R2, R0, UNUSED, PLAIN) \
  X(divsd, SSE, "", "divsd xmm0, xmm1", 8, 1, div, div, R0, R1, UNUSED, PLAIN) \
  X(sqrtpd, SSE, "", "sqrtpd xmm0, xmm1", 8, 2, sqrt, sqrt, R1, UNUSED, UNUSED, PLAIN) \
  X(minps, SSE, "", "minps xmm0, xmm1", 4, 4, min, min, R0, R1, UNUSED, PLAIN) \
  X(cmpltps, SSE, "", "cmpltps xmm0, " M, 4, 4, cmplt, cmplt, R0, MEM, UNUSED, PLAIN) \
  X(cmpeqsd, SSE, "", "cmpeqsd xmm0, xmm1", 8, 1, cmpeq, cmpeq, R0, R1, UNUSED, PLAIN) \
  X(comisd, SSE, "", "comisd xmm2, xmm1", 8, 1, cmplt, cmplt, R2, R1, UNUSED, PLAIN) \
  X(ucomiss, SSE, "", "ucomiss xmm0, " M, 4, 1, cmpeq, cmpeq, R0, MEM, UNUSED, PLAIN) \
  X(roundps, SSE, "", "roundps xmm0, " M ", 1", 4, 4, round, round, MEM, UNUSED, UNUSED, PLAIN) \
  X(cvttps2dq, SSE, "", "cvttps2dq xmm0, xmm1", 4, 4, to_int, to_int, R1, UNUSED, UNUSED, PLAIN) \
  X(cvttps2pi, SSE, "", "cvttps2pi mm0, xmm1", 4, 2, to_int, to_int, R1, UNUSED, UNUSED, PLAIN) \
  X(cvttpd2dq, SSE, "", "cvttpd2dq xmm0, xmm1", 8, 2, to_int, to_int, R1, UNUSED, UNUSED, PLAIN) \
  X(cvttsd2si, SSE, "", "cvttsd2si rax, xmm2", 8, 1, to_long, to_long, R2, UNUSED, UNUSED, PLAIN) \
  X(cvtpd2ps, SSE, "", "cvtpd2ps xmm0, xmm1", 8, 2, resize, resize, R1, UNUSED, UNUSED, PLAIN) \
  X(cvtps2pd, SSE, "", "cvtps2pd xmm0, " M, 4, 2, resize, resize, MEM, UNUSED, UNUSED, PLAIN) \
  X(addsubps, SSE, "", "addsubps xmm0, xmm1", 4, 4, sub, add, R0, R1, UNUSED, PLAIN) \
  X(haddps, SSE, "", "haddps xmm0, xmm1", 4, 4, add, add, R0, R1, UNUSED, PAIRS) \
  X(hsubpd, SSE, "", "hsubpd xmm1, " M, 8, 2, sub, sub, R1, MEM, UNUSED, PAIRS) \
  X(vmulps, AVX, "avx", "vmulps ymm0, ymm1, ymm2", 4, 8, mul, mul, R1, R2, UNUSED, PLAIN) \
  X(vdivpd, AVX, "avx", "vdivpd ymm2, ymm2, " M, 8, 4, div, div, R2, MEM, UNUSED, PLAIN) \
  X(vmaxpd, AVX, "avx", "vmaxpd xmm0, xmm1, xmm2", 8, 2, max, max, R1, R2, UNUSED, PLAIN) \
  X(vsqrtsd, AVX, "avx", "vsqrtsd xmm0, xmm1, xmm2", 8, 1, sqrt, sqrt, R2, UNUSED, UNUSED, PLAIN) \
  X(vcmpps, AVX, "avx", "vcmpps ymm0, ymm1, ymm2, 17", 4, 8, cmpeq, cmpeq, R1, R2, UNUSED, PLAIN) \
  X(vcvtpd2ps, AVX, "avx", "vcvtpd2ps xmm0, ymm1", 8, 4, resize, resize, R1, UNUSED, UNUSED, PLAIN) \
  X(vcvtps2pd, AVX, "avx", "vcvtps2pd ymm0, xmm1", 4, 4, resize, resize, R1, UNUSED, UNUSED, PLAIN) \
  X(vcvtsd2ss, AVX, "avx", "vcvtsd2ss xmm0, xmm1, xmm2", 8, 1, resize, resize, R2, UNUSED, UNUSED, PLAIN) \
  X(vhaddps, AVX, "avx", "vhaddps ymm0, ymm1, ymm2", 4, 8, add, add, R1, R2, UNUSED, PAIRS) \
  X(vhsubpd, AVX, "avx", "vhsubpd ymm0, ymm1, ymm1", 8, 4, sub, sub, R1, R1, UNUSED, PAIRS) \
  X(vaddsubpd, AVX, "avx", "vaddsubpd ymm0, ymm1, ymm2", 8, 4, sub, add, R1, R2, UNUSED, PLAIN) \
  X(fma132, AVX, "fma", "vfmadd132ps ymm0, ymm1, ymm2", 4, 8, vfmadd213, vfmadd213, R0, R2, R1, PLAIN) \
  X(fms213, AVX, "fma", "vfmsub213pd ymm0, ymm1, " M, 8, 4, vfmsub213, vfmsub213, R1, R0, MEM, PLAIN) \
  X(fnma231, AVX, "fma", "vfnmadd231sd xmm0, xmm1, xmm2", 8, 1, vfnmadd213, vfnmadd213, R1, R2, R0, PLAIN) \
  X(fnms231, AVX, "fma", "vfnmsub231ps xmm0, xmm1, xmm2", 4, 4, vfnmsub213, vfnmsub213, R1, R2, R0, PLAIN) \
  X(fmas231, AVX, "fma", "vfmaddsub231pd ymm0, ymm1, ymm2", 8, 4, vfmsub213, vfmadd213, R1, R2, R0, PLAIN) \
  X(fmsa132, AVX, "fma", "vfmsubadd132ps ymm0, ymm1, ymm2", 4, 8, vfmadd213, vfmsub213, R0, R2, R1, PLAIN) \
  X(zmul, 512, "avx512f", "vmulps zmm0, zmm17, zmm30", 4, 16, mul, mul, R1, R2, UNUSED, PLAIN) \
  X(zdiv, 512, "avx512f", "vdivpd zmm0" K1 ", zmm1, zmm2", 8, 8, div, div, R1, R2, UNUSED, MASKED) \
  X(zadd, 512, "avx512f", "vaddps zmm0" K1 "%{z%}, zmm1, " M "%{1to16%}", 4, 16, add, add, R1, BCAST, UNUSED, MASKED) \
  X(zsub, 512, "avx512f", "vsubpd zmm0, zmm1, " M, 8, 8, sub, sub, R1, MEM, UNUSED, PLAIN) \
  X(zsqrt, 512, "avx512f", "vsqrtpd zmm0" K1 ", " M "%{1to8%}", 8, 8, sqrt, sqrt, BCAST, UNUSED, UNUSED, MASKED) \
  X(zcmp, 512, "avx512f", "vcmpps k2" K1 ", zmm1, zmm2, 1", 4, 16, cmplt, cmplt, R1, R2, UNUSED, MASKED) \
  X(zdivss, 512, "avx512f", "vdivss xmm0" K1 ", xmm17, xmm30", 4, 1, div, div, R1, R2, UNUSED, MASKED) \
  X(zfma, 512, "avx512f", "vfmadd231pd zmm0" K1 ", zmm1, " M "%{1to8%}", 8, 8, vfmadd213, vfmadd213, R1, BCAST, R0, MASKED) \
  X(zfmas, 512, "avx512f", "vfmaddsub213ps zmm0, zmm1, " M "%{1to16%}", 4, 16, vfmsub213, vfmadd213, R1, R0, BCAST, PLAIN) \
  X(znarrow, 512, "avx512f", "vcvtpd2ps ymm0" K1 ", zmm30", 8, 8, resize, resize, R2, UNUSED, UNUSED, MASKED) \
  X(zwiden, 512, "avx512f", "vcvtps2pd zmm0, ymm1", 4, 8, resize, resize, R1, UNUSED, UNUSED, PLAIN) \
  X(zunsigned, 512, "avx512f", "vcvttps2udq zmm0, zmm1", 4, 16, to_unsigned, to_unsigned, R1, UNUSED, UNUSED, PLAIN) \
  X(zscale, 512, "avx512f", "vscalefpd zmm0, zmm1, zmm2", 8, 8, vscalef, vscalef, R1, R2, UNUSED, PLAIN) \
  X(zexp, 512, "avx512f", "vgetexpps zmm0, zmm1", 4, 16, vgetexp, vgetexp, R1, UNUSED, UNUSED, PLAIN) \
  X(ymul, 512, "avx512vl", "vmulps ymm0" K1 ", ymm17, " M "%{1to8%}", 4, 8, mul, mul, R1, BCAST, UNUSED, MASKED) \
  X(ylong, 512, "avx512vl", "vcvttps2qq ymm0, xmm17", 4, 4, to_long, to_long, R1, UNUSED, UNUSED, PLAIN)
// clang-format on

struct form {
  void (*run)(void);
  const char *feature, *text;
  size_t size;
  int lane_count;
  void (*scalar[2][2])(void); // by the lane's parity, then float or double
  int sources[3];
  int arrangement;
};

#define DEFINE_FORM(name, registers, feature, text, ...) DEFINE(name, LOAD_##registers, text)
#define LIST_FORM(name, registers, feature, text, size, lanes, even, odd, a, b, c, arrangement)    \
  {name,      feature,    text, size, lanes, {{even##_4, even##_8}, {odd##_4, odd##_8}},           \
   {a, b, c}, arrangement},
FORMS(DEFINE_FORM)
static const struct form forms[] = {FORMS(LIST_FORM)};

static void fill_inputs(size_t size) {
  const bool is_float = size == 4;
  const double largest = is_float ? FLT_MAX : DBL_MAX, least = is_float ? FLT_MIN : DBL_MIN;
  const double awkward[] = {0, INFINITY, NAN, largest, largest / 3, least, least / 4, 3e12, 0.25};
  enum { AWKWARD_COUNT = sizeof awkward / sizeof *awkward };
  const uint64_t signalling = is_float ? 0x7fa00001 : 0x7ff4000000000001;
  const long rarity = 1 + lrand48() % 6;
  for (size_t offset = 0; offset < sizeof inputs; offset += size) {
    long choice = lrand48() % rarity ? -1 : lrand48() % (AWKWARD_COUNT + 1);
    double value =
        choice < 0 ? 1 + drand48() : awkward[choice % AWKWARD_COUNT] * (lrand48() % 2 ? 1 : -1);
    float single = (float)value;
    memcpy((uint8_t *)inputs + offset,
           choice == AWKWARD_COUNT ? (const void *)&signalling
           : is_float              ? (const void *)&single
                                   : &value,
           size);
  }
  mask = (uint16_t)lrand48();
}

static uint64_t expected_operand(const struct form *form, uint8_t (*values)[64], int lane, int i) {
  int source = form->sources[i], index = lane;
  if (form->arrangement == PAIRS) {
    static const int float_firsts[] = {0, 2, 0, 2, 4, 6, 4, 6}, double_firsts[] = {0, 0, 2, 2};
    source = form->sources[form->size == 4 ? lane / 2 % 2 : lane % 2];
    index = (form->size == 4 ? float_firsts[lane] : double_firsts[lane]) + i;
  }
  uint64_t bits = 0;
  memcpy(&bits, source == BCAST ? values[MEM] : values[source] + index * form->size, form->size);
  return bits;
}

// Returns whether it trapped.
static bool check_once(const struct form *form, unsigned trapped, unsigned modes) {
  static struct stopped whole, scalar;
  fill_inputs(form->size);
  whole.lanes.count = 0;
  // Flags left by earlier code must not mislead.
  const bool has_trapped = stopped_run(form->run, trapped, modes | (lrand48() & TRAP_ALL), &whole);
  uint8_t values[4][64];
  memcpy(values, inputs, sizeof values);
  const struct fpe_lane *named = whole.lanes.faulting, *end = named + whole.lanes.count;
  unsigned kinds = 0;
  for (int lane = 0; lane < form->lane_count; lane++) {
    if (form->arrangement == MASKED && !(mask >> lane & 1))
      continue;
    uint64_t operands[3] = {0};
    int count = 0;
    for (; count < 3 && form->sources[count] != UNUSED; count++) {
      operands[count] = expected_operand(form, values, lane, count);
      memcpy(inputs[count], &operands[count], 8);
    }
    if (!stopped_run(form->scalar[lane % 2][form->size == 8], trapped, modes, &scalar))
      continue;
    if (named == end || named->index != lane || !(named->raised & scalar.flags & trapped))
      fail_msg("%s: lane %d raises %#x, and is not named so", form->text, lane, scalar.flags);
    assert_int_equal(named->operand_count, count);
    for (int i = 0; i < count; i++)
      assert_int_equal(named->operands[i].bits, operands[i]);
    kinds |= named++->raised;
  }
  if (named != end)
    fail_msg("%s: lane %d is named, and raises nothing", form->text, named->index);
  assert_int_equal(has_trapped, kinds != 0);
  if (has_trapped) {
    assert_int_equal(whole.lanes.operation.lane_count, form->lane_count);
    assert_true(whole.lanes.raised & kinds);
    assert_int_equal(whole.lanes.raised == FPE_RAISED_INVALID, kinds & FPE_RAISED_INVALID);
  }
  return has_trapped;
}

static void names_the_lanes_that_trap(void **state) {
  (void)state;
  static const unsigned traps[] = {TRAP_DEFAULT, TRAP_ALL, TRAP_DEFAULT | FPE_RAISED_UNDERFLOW};
  static const unsigned modes[] = {0, 0, MODE_FLUSH_TO_ZERO,
                                   MODE_FLUSH_TO_ZERO | MODE_DENORMALS_ARE_ZERO};
  for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
    if (!stopped_has(form->feature))
      continue;
    srand48(form - forms);
    int trap_count = 0;
    for (int round = 0; round < 240; round++)
      trap_count += check_once(form, traps[round % 3], modes[round % 4]);
    if (trap_count < 3)
      fail_msg("%s trapped only %d times", form->text, trap_count);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(names_the_lanes_that_trap)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
