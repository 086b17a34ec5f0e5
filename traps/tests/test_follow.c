// What becomes of a faulting result, in short pieces of assembly whose answer can be read off.
#include "traps/tests/stopped.h"
#include "traps/x86_64/follow.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// Each piece is a function, called from one that then runs `after` and exits. In both, rbx points
// at these numbers, and OUT is memory outside their frames.
_Alignas(64) float numbers[5][16] = {
    {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
    {2, 2, 0, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2},
    {3, 3, 3, 3, NAN, NAN, NAN, NAN},
};
#define ONES "[rbx]"
#define DIVISORS "[rbx+64]"
#define THREES "[rbx+128]"
#define NANS "[rbx+144]"
#define ZEROS "[rbx+192]"
#define OUT "[rbx+256]"

// These divide by zero in lane 2 of register 0, or in the only lane.
#define PACKED "movaps xmm0, " ONES "; divps xmm0, " DIVISORS ";"
#define SCALAR "movss xmm0, " ONES "; divss xmm0, " ZEROS ";"
#define WIDE "vmovaps zmm0, " ONES "; vdivps zmm0, zmm0, " DIVISORS ";"
#define X87 "fld1; fdiv dword ptr " ZEROS "; fwait;"
#define MASK(bits) "mov eax, " #bits "; kmovw k1, eax;"
#define CLEAR "xorps xmm0, xmm0;"

// clang-format off
// name, feature, fate, function, after
#define PIECES(X) \
  X(overwritten, "", GONE, SCALAR CLEAR, "") \
  X(stored, "", STORED, SCALAR "movss " OUT ", xmm0", "") \
  X(stored_then_replaced, "", STORED, SCALAR "movss " OUT ", xmm0;" CLEAR "movss " OUT ", xmm0", "") \
  X(other_lanes_stored, "", GONE, PACKED "movlps " OUT ", xmm0", "") \
  X(shuffled_away, "", GONE, PACKED "shufps xmm0, xmm0, 0xf4; movaps " OUT ", xmm0", "") \
  X(shuffled_in, "", STORED, PACKED "shufps xmm0, xmm0, 2; movss " OUT ", xmm0", "") \
  X(arithmetic_keeps_lanes, "", GONE, PACKED "mulps xmm0, xmm0; sqrtps xmm0, xmm0; movlps " OUT ", xmm0", "") \
  X(narrowed_in_place, "", GONE, PACKED "movhlps xmm0, xmm0; cvtps2pd xmm0, xmm0; cvttpd2dq xmm0, xmm0; pextrd " OUT ", xmm0, 1", "") \
  X(packed_into_words, "", GONE, PACKED "packssdw xmm0, xmm0; pextrw " OUT ", xmm0, 3", "") \
  X(second_byte_equal, "", BRANCH, "cvttss2si eax, " NANS "; mov al, 0; xor ah, 77; je 1f; 1:", "") \
  X(summed_across, "", STORED, PACKED "haddps xmm0, xmm0; movlps " OUT ", xmm0", "") \
  X(masked_by_and, "", GONE, PACKED "movaps xmm1, " DIVISORS "; cmpneqps xmm1, " ZEROS "; andps xmm0, xmm1; movaps " OUT ", xmm0", "") \
  X(blended_away, "avx", GONE, PACKED "vblendps xmm0, xmm0, " ONES ", 4; vmovaps " OUT ", xmm0", "") \
  X(times_zero, "", STORED, SCALAR "mulss xmm0, " ZEROS "; movss " OUT ", xmm0", "") \
  X(hidden_by_a_nan, "", STORED, SCALAR "movss xmm1, " NANS "; addss xmm1, xmm0; movss " OUT ", xmm1", "") \
  X(equal_to_three, "", STORED, SCALAR "cmpeqss xmm0, " THREES "; movss " OUT ", xmm0", "") \
  X(in_a_window, "", STORED, SCALAR "movaps xmm1, xmm0; cmpltss xmm0, " ONES "; cmpltss xmm1, " THREES "; andnps xmm0, xmm1; movss " OUT ", xmm0", "") \
  X(less_than_itself_doubled, "", STORED, SCALAR "movaps xmm1, xmm0; addss xmm1, xmm1; cmpltss xmm0, xmm1; movss " OUT ", xmm0", "") \
  X(bits_equal, "", BRANCH, SCALAR "movd eax, xmm0; xor eax, 12345; je 1f; 1:", "") \
  X(branched_on, "", BRANCH, SCALAR "ucomiss xmm0, " THREES "; je 1f; 1:", "") \
  X(sign_mask_of_others, "", GONE, PACKED "movmskps eax, xmm0; test al, 3; je 1f; 1: xor eax, eax", "") \
  X(sign_mask_of_it, "", BRANCH, PACKED "movmskps eax, xmm0; test al, 6; je 1f; 1:", "") \
  X(flags_unread, "", GONE, "movss xmm0, " NANS "; comiss xmm0, xmm0; test ebx, ebx; je 1f; 1:", "") \
  X(flags_read, "", STORED, "movss xmm0, " NANS "; comiss xmm0, xmm0; setbe " OUT, "") \
  X(carry_survives_inc, "", BRANCH, "movss xmm0, " NANS "; comiss xmm0, xmm0; inc ecx; jc 1f; 1:", "") \
  X(flags_anded_away, "", GONE, "movss xmm0, " NANS "; xor ecx, ecx; comiss xmm0, xmm0; seta al; and al, cl; mov " OUT ", al", "") \
  X(integer_replaced, "", GONE, "cvttss2si eax, " NANS "; xor ecx, ecx; cmove eax, ecx; mov " OUT ", eax", "") \
  X(integer_kept, "", STORED, "cvttss2si eax, " NANS "; xor ecx, ecx; cmovne eax, ecx; mov " OUT ", eax", "") \
  X(integer_is_seven, "", BRANCH, "cvttss2si eax, " NANS "; lea eax, [rax+rax*2]; cmp eax, 21; je 1f; 1:", "") \
  X(index, "", ADDRESS, "cvttss2si eax, " NANS "; and eax, 3; mov ecx, [rbx+rax*4]", "") \
  X(shift_count, "", BRANCH, "cvttss2si ecx, " NANS "; mov eax, 1; shl eax, cl; test al, 32; je 1f; 1:", "") \
  X(spilled, "", GONE, PACKED "movups [rsp-16], xmm0; mov eax, [rsp-4]; mov " OUT ", eax", "") \
  X(spilled_and_read, "", STORED, PACKED "movups [rsp-16], xmm0; push qword ptr [rsp-8]; pop rax; mov " OUT ", rax", "") \
  X(copied_by_string, "", STORED, PACKED "movups [rsp-16], xmm0; lea rsi, [rsp-16]; lea rdi, " OUT "; mov ecx, 9; rep movsb", "") \
  X(copied_short_of_it, "", GONE, PACKED "movups [rsp-16], xmm0; lea rsi, [rsp-16]; lea rdi, " OUT "; mov ecx, 8; rep movsb", "") \
  X(callers_frame, "", STORED, SCALAR "movss [rsp+8], xmm0", "") \
  X(returned, "", STORED, SCALAR, "movss [rsp], xmm0") \
  X(returned_in_xmm1, "", STORED, SCALAR "movaps xmm1, xmm0;" CLEAR, "movss " OUT ", xmm1") \
  X(returned_in_rdx, "", STORED, "cvttss2si edx, " NANS, "mov " OUT ", edx") \
  X(returned_padding, "", GONE, PACKED, "movlps " OUT ", xmm0") \
  X(kept_over_a_local_call, "", STORED, SCALAR, "movaps xmm9, xmm0;" CLEAR "call 1f; movss " OUT ", xmm9; 1: ret") \
  X(exit_status, "", OUTPUT, "cvttss2si edi, " NANS "; mov eax, 231; syscall", "") \
  X(written, "", OUTPUT, SCALAR "movss [rsp-8], xmm0; lea rsi, [rsp-8]; mov edx, 4; mov edi, 1; mov eax, 1; syscall", "") \
  X(saved_and_restored, "avx", STORED, SCALAR "fxsave [rsp-520];" CLEAR "fxrstor [rsp-520]; movss " OUT ", xmm0", "") \
  X(x87_popped, "", GONE, X87 "fld1; fxch; fstp st(0); fstp dword ptr " OUT, "") \
  X(x87_returned, "", STORED, X87 "fld1; faddp", "fstp dword ptr " OUT) \
  X(x87_compared, "", BRANCH, X87 "fld1; fucomip st, st(1); fstp st(0); je 1f; 1:", "") \
  X(x87_store, "", UNSUPPORTED, "fld dword ptr " NANS "; fistp dword ptr [rsp-4]; fwait", "") \
  X(upper_half_zeroed, "avx", GONE, "vmovups ymm0, [rbx+48]; vdivps ymm0, ymm0, ymm0; vzeroupper; vmovaps " OUT ", ymm0", "") \
  X(gathered, "avx2", STORED, PACKED "movups [rsp-16], xmm0; vpcmpeqd xmm1, xmm1, xmm1; vpaddd xmm2, xmm1, xmm1; vgatherdps xmm3, [rsp+xmm2*4], xmm1; movss " OUT ", xmm3", "") \
  X(gathered_beside, "avx2", GONE, PACKED "movups [rsp-16], xmm0; vpcmpeqd xmm1, xmm1, xmm1; vmovaps xmm2, xmm1; vgatherdps xmm0, [rsp+xmm2*4], xmm1; movaps " OUT ", xmm0", "") \
  X(store_masked_off, "avx512f", GONE, WIDE MASK(0xfffb) "vmovaps " OUT "{k1}, zmm0", "") \
  X(store_masked_on, "avx512f", STORED, WIDE MASK(4) "vmovaps " OUT "{k1}, zmm0", "") \
  X(merge_keeps_it, "avx512f", STORED, WIDE MASK(3) "vaddps zmm0{k1}, zmm1, zmm1; vmovaps " OUT ", zmm0", "") \
  X(compare_masked_off, "avx512f", GONE, WIDE MASK(3) "vcmpps k2{k1}, zmm0, " ONES ", 0; kortestw k2, k2; je 1f; 1:", "") \
  X(compare_masked_on, "avx512f", BRANCH, WIDE MASK(7) "vcmpps k2{k1}, zmm0, " ONES ", 0; kortestw k2, k2; je 1f; 1:", "") \
  X(mask_anded_away, "avx512f", GONE, MASK(15) "vmovaps zmm0, " THREES "; vcmpps k2, zmm0, zmm0, 2; kandw k2, k2, k1; kmovw " OUT ", k2", "") \
  X(mask_selects, "avx512f", STORED, "vmovaps zmm0, " THREES "; vcmpps k2, zmm0, zmm0, 2; vmovaps " OUT "{k2}, zmm0", "") \
  X(scattered, "avx512f", STORED, WIDE MASK(4) "vpxord zmm1, zmm1, zmm1; vscatterdps [rbx+zmm1*4+256]{k1}, zmm0", "") \
  X(scattered_beside, "avx512f", GONE, WIDE MASK(3) "vpxord zmm1, zmm1, zmm1; vscatterdps [rbx+zmm1*4+256]{k1}, zmm0", "") \
  X(mask_of_a_mask, "avx512f", STORED, WIDE "vcmpps k1, zmm0, " ONES ", 1; vmovaps zmm0, " ONES "; vcmpps k2{k1}, zmm0, zmm0, 0; kmovw " OUT ", k2", "") \
  X(mask_of_a_false_test, "avx512f", GONE, WIDE "vcmpps k1, zmm0, " ONES ", 1; vmovaps zmm0, " ONES "; vcmpps k2{k1}, zmm0, zmm0, 4; kmovw " OUT ", k2", "") \
  X(masked_minimum, "avx512f", STORED, WIDE "vcmpps k1, zmm0, " ONES ", 1; vmovaps zmm0, " ONES "; vminps zmm0{k1}, zmm0, " ZEROS "; vmovaps " OUT ", zmm0", "") \
  X(maximum_of_it, "", STORED, SCALAR "movss xmm1, " ONES "; minss xmm1, xmm0; maxss xmm1, " ONES "; movss " OUT ", xmm1", "") \
  X(returned_in_xmm3, "", STORED, PACKED "movaps xmm3, xmm0;" CLEAR, "movaps " OUT ", xmm3") \
  X(returned_in_xmm14, "", STORED, PACKED "movaps xmm14, xmm0;" CLEAR, "call 1f; movaps " OUT ", xmm14; 1: ret") \
  X(returned_in_rcx, "", STORED, "cvttss2si ecx, " NANS, "mov " OUT ", ecx") \
  X(returned_in_flags, "", STORED, "movss xmm0, " NANS "; comiss xmm0, xmm0", "setc " OUT) \
  X(returned_in_a_mask, "avx512f", STORED, "vmovaps zmm0, " THREES "; vcmpps k5, zmm0, zmm0, 2", "kmovw " OUT ", k5") \
  X(left_in_the_red_zone, "", STORED, PACKED "movups [rsp-16], xmm0;" CLEAR, "mov eax, [rsp-16]; mov " OUT ", eax") \
  X(hidden_by_another_fault, "", STORED, PACKED "xorps xmm1, xmm1; divps xmm1, " DIVISORS "; cmpeqps xmm0, " ONES "; cmpeqps xmm1, " ZEROS "; andps xmm0, xmm1; movaps " OUT ", xmm0", "") \
  X(kept_by_a_shift_of_zero, "", BRANCH, "movss xmm0, " NANS "; mov ecx, 0; comiss xmm0, xmm0; shl edx, cl; jc 1f; 1:", "") \
  X(divided_by_zero, "", CRASH, SCALAR "xor ecx, ecx; div ecx", "") \
  X(up_to_the_clock, "", CLOCK, SCALAR "rdtsc; test edx, edx; jnz 1f; movss " OUT ", xmm0; 1:" CLEAR, "") \
  X(endless, "", TOO_LONG, SCALAR "1: jmp 1b", "") \
  X(other_system_call, "", SYSTEM_CALL, SCALAR "mov eax, 102; syscall", "") \
  X(after_a_false_answer, "", SYSTEM_CALL, SCALAR "mov eax, 5; syscall; test eax, eax; jnz 1f; movss " OUT ", xmm0; 1:" CLEAR, "") \
  X(size_of_a_mapping, "", OUTPUT, "cvttss2si esi, " NANS "; mov r10d, 34; mov eax, 9; syscall", "") \
  X(long_jump, "", LEFT, SCALAR "call 1f; 1: pop rax", "") \
  X(crash, "", CRASH, SCALAR "xor eax, eax; mov eax, [rax]", "") \
  X(unbalanced_return, "", LEFT, SCALAR "call 1f; 1: push qword ptr [rsp]; ret", "") \
  X(segment_base, "", UNSUPPORTED, SCALAR "wrfsbase rax", "")
// clang-format on

#define DEFINE(name, feature, fate, function, after)                                               \
  void piece_##name(void);                                                                         \
  __asm__(".pushsection .text; .intel_syntax noprefix\n"                                           \
          ".globl piece_" #name "; piece_" #name                                                   \
          ": lea rbx, [rip+numbers]; push rbx; call 9f\n" after                                    \
          "\nxor edi, edi; mov eax, 231; syscall\n"                                                \
          "9:" function "\nret\n"                                                                  \
          ".att_syntax; .popsection");
#define LIST(name, feature, fate, ...) {piece_##name, #name, feature, FPE_FATE_##fate},
PIECES(DEFINE)
static const struct {
  void (*run)(void);
  const char *name, *feature;
  enum fpe_fate fate;
} pieces[] = {PIECES(LIST)};

// The first quotient is dropped and the second is stored.
DEFINE(second_hit, , , "xor ecx, ecx; 1:" SCALAR "xor ecx, 1; jnz 1b; movss " OUT ", xmm0", "")

// The first holds whatever the operands are, and the second only for these.
DEFINE(never_read, , , PACKED "mulps xmm0, xmm0;" CLEAR, "")
DEFINE(masked_this_time, , , PACKED "andps xmm0, " DIVISORS "; movaps xmm1, xmm0;" CLEAR, "")

static enum fpe_fate follow(void (*piece)(void), enum fpe_reach reach) {
  static struct stopped stopped;
  assert_true(stopped_run(piece, TRAP_DEFAULT, 0, &stopped));
  const struct fpe_fault_site site = {
      .machine = &stopped.machine, .instruction = &stopped.instruction, .lanes = &stopped.lanes};
  const struct fpe_quest quest = {
      .reach = reach, .budget = 10000, .frame_end = stopped_frame_end() - 16};
  struct fpe_pursuit *pursuit = fpe_pursuit_open(&site);
  assert_non_null(pursuit);
  const struct fpe_trail trail = fpe_pursuit_follow(pursuit, &quest);
  fpe_pursuit_close(pursuit);
  return trail.fate;
}

static void finds_each_fate(void **state) {
  (void)state;
  int wrong = 0;
  for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
    const enum fpe_fate fate =
        stopped_has(pieces[i].feature) ? follow(pieces[i].run, FPE_REACH_THIS_HIT) : pieces[i].fate;
    if (fate != pieces[i].fate)
      print_error("%s: fate %d instead of %d\n", pieces[i].name, fate, pieces[i].fate);
    wrong += fate != pieces[i].fate;
  }
  assert_int_equal(wrong, 0);
  assert_memory_equal(numbers[4], numbers[3], sizeof numbers[4]); // nothing was really stored
}

static void follows_later_hits_if_asked(void **state) {
  (void)state;
  assert_int_equal(follow(piece_second_hit, FPE_REACH_THIS_HIT), FPE_FATE_GONE);
  assert_int_equal(follow(piece_second_hit, FPE_REACH_THIS_CALL), FPE_FATE_STORED);
}

static void relies_on_no_value_for_a_proof(void **state) {
  (void)state;
  assert_int_equal(follow(piece_never_read, FPE_REACH_ANY_INPUT), FPE_FATE_GONE);
  assert_int_equal(follow(piece_masked_this_time, FPE_REACH_THIS_HIT), FPE_FATE_GONE);
  assert_int_not_equal(follow(piece_masked_this_time, FPE_REACH_ANY_INPUT), FPE_FATE_GONE);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(finds_each_fate),
                                     cmocka_unit_test(follows_later_hits_if_asked),
                                     cmocka_unit_test(relies_on_no_value_for_a_proof)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
