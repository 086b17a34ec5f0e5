/* A small function for each kernel and loop, and the choice among them. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_RUNNERS_H
#define FPE_ME_BACKENDS_CPU_RUNNERS_H

#include "matrix_elements/backends/cpu/followers.h"
#include "matrix_elements/backends/cpu/kernel.h"
#include "matrix_elements/backends/cpu/loops.h"

/* Each loop takes time to compile, so only the builds for AVX have them all. */
enum { IS_TUNED = KERNEL_BYTES >= 32, IS_WIDEST = KERNEL_BYTES == 64 };

#define IS_DOT(k) (IS_TUNED && ((k) == KERNEL_BRACKET || (k) == KERNEL_DOT))
#define IS_SCALED_ROW(b_slots) (IS_TUNED && (b_slots) <= 2)
#define HOLDS_TWO(k) (IS_DOT(k) || (IS_WIDEST && ((k) == KERNEL_TRIPLE || KERNEL_IS_REAL_SLASH(k))))
#define PAIRS (op->a_count * op->b_count)

/* A kernel's loops, with those that load and store least first. The kernel is `k`, and its states
 * have `a`, `b` and `out` slots.
 * X(..., loop, the group that it runs, whether this build has it, whether it suits `op`, call) */
/* clang-format off */
#define PRODUCT_LOOPS(X, k, a, b, out, ...)                                                        \
  X(__VA_ARGS__, cells_4, GROUP_CELLS, IS_WIDEST && (k) == KERNEL_SCALE_FOUR, PAIRS % 4 == 0,      \
    product_cells(m, op, f, 4))                                                                    \
  X(__VA_ARGS__, cells_2, GROUP_CELLS, (k) == KERNEL_SCALE_FOUR, true, product_cells(m, op, f, 2)) \
  X(__VA_ARGS__, pair, GROUP_PAIR, IS_TUNED && KERNEL_IS_SLASH(k), true, product_pair(m, op, f))   \
  X(__VA_ARGS__, real_pole, GROUP_POLE, IS_TUNED && (k) == KERNEL_ADD,                             \
    op[1].kernel == KERNEL_REAL_DENOMINATOR,                                                       \
    state_loop(m, op + 1, KERNEL_REAL_DENOMINATOR, 1, true))                                       \
  X(__VA_ARGS__, complex_pole, GROUP_POLE, IS_TUNED && (k) == KERNEL_ADD, true,                    \
    state_loop(m, op + 1, KERNEL_COMPLEX_DENOMINATOR, 2, true))                                    \
  X(__VA_ARGS__, chain_4, GROUP_CHAIN, IS_SCALED_ROW(b), op->b_count % 4 == 0,                     \
    product_chain(m, op, f, 4))                                                                    \
  X(__VA_ARGS__, chain_3, GROUP_CHAIN, IS_SCALED_ROW(b), op->b_count % 3 == 0,                     \
    product_chain(m, op, f, 3))                                                                    \
  X(__VA_ARGS__, chain_1, GROUP_CHAIN, (k) != KERNEL_TRIPLE && (k) != KERNEL_ADD, true,            \
    product_chain(m, op, f, 1))                                                                    \
  X(__VA_ARGS__, single, GROUP_NONE, IS_TUNED && (k) != KERNEL_TRIPLE, PAIRS == 1,                 \
    product_single(m, op, f, adds))                                                                \
  X(__VA_ARGS__, fan_2, GROUP_NONE, IS_TUNED && (k) == KERNEL_DOT,                                 \
    op->a_count == 1 && op->b_count == 2, product_fan(m, op, f, adds, 2))                          \
  X(__VA_ARGS__, fan_4, GROUP_NONE, IS_TUNED && (k) == KERNEL_DOT,                                 \
    op->a_count == 1 && op->b_count == 4, product_fan(m, op, f, adds, 4))                          \
  X(__VA_ARGS__, across, GROUP_NONE, IS_TUNED && (a) + (b) + (out) <= 9 && (k) != KERNEL_DOT,      \
    route->tiles >= FEW_TILES && PAIRS <= 4, product_across(m, op, f, adds))                       \
  X(__VA_ARGS__, held_b, GROUP_NONE, IS_TUNED && (k) == KERNEL_MIXED_DOT,                          \
    op->b_count % MOST_HELD == 0, product_pass(m, op, f, adds, false, MOST_HELD))                  \
  X(__VA_ARGS__, held_4, GROUP_NONE, IS_WIDEST && IS_DOT(k), op->a_count % 4 == 0,                 \
    product_pass(m, op, f, adds, true, 4))                                                         \
  X(__VA_ARGS__, held_3, GROUP_NONE, IS_WIDEST && IS_DOT(k), op->a_count % 3 == 0,                 \
    product_pass(m, op, f, adds, true, 3))                                                         \
  X(__VA_ARGS__, held_2, GROUP_NONE, HOLDS_TWO(k), op->a_count % 2 == 0,                           \
    product_pass(m, op, f, adds, true, 2))                                                         \
  X(__VA_ARGS__, held_b_2, GROUP_NONE, !IS_WIDEST && IS_DOT(k), op->b_count % 2 == 0,              \
    product_pass(m, op, f, adds, false, 2))                                                        \
  X(__VA_ARGS__, held_1, GROUP_NONE, true, true, product_pass(m, op, f, adds, true, 1))
#define SUM_LOOPS(X, k, a, b, out, ...)                                                            \
  X(__VA_ARGS__, rotated, GROUP_ROTATION, IS_TUNED && (k) == KERNEL_ROW_NORM, true,                \
    rotate_and_norm(m, op))                                                                        \
  X(__VA_ARGS__, sum, GROUP_NONE, true, true, sum_loop(m, op, f))
#define STATE_LOOPS(X, k, a, b, out, ...)                                                          \
  X(__VA_ARGS__, state, GROUP_NONE, true, true, state_loop(m, op, k, out, false))
/* clang-format on */

/* A product by itself has a function that writes, and one that adds. The others look as they run.
 */
#define SPLITS(k, kind) ((kind) == GROUP_NONE && (k) < KERNEL_NORM)
#define DEFINE_RUNNER(function, adds_, has, call, ...)                                             \
  static void function(const machine *m, const operation *op) {                                    \
    __attribute__((unused)) const form f = {__VA_ARGS__};                                          \
    __attribute__((unused)) const bool adds = adds_;                                               \
    if (has)                                                                                       \
      call;                                                                                        \
  }
#define DEFINE_LOOP(name, k, a, b, out, loop, kind, has, suits, call)                              \
  DEFINE_RUNNER(name##_##loop, false, has, call, k, a, b, out)                                     \
  DEFINE_RUNNER(name##_##loop##_adding, true, (has) && SPLITS(k, kind), call, k, a, b, out)
#define TRY_LOOP(name, k, a, b, out, loop, kind, has, suits, call)                                 \
  if ((has) && ((kind) == GROUP_NONE || (kind) == group_of(op)) && (suits))                        \
    return (loop_choice){SPLITS(k, kind) && op->accumulate ? name##_##loop##_adding                \
                                                           : name##_##loop,                        \
                         1 + ((kind) == GROUP_NONE ? 0 : op->followers)};

#define FOR_LOOPS(LOOPS, X, name, k, a, b, out) LOOPS(X, k, a, b, out, name, k, a, b, out)
#define DEFINE_KERNEL(LOOPS, KERNEL, name, a, b, out)                                              \
  FOR_LOOPS(LOOPS, DEFINE_LOOP, name, KERNEL_##KERNEL, a, b, out)                                  \
  static loop_choice choose_##name(const cpu_route *route, const operation *op) {                  \
    (void)route;                                                                                   \
    FOR_LOOPS(LOOPS, TRY_LOOP, name, KERNEL_##KERNEL, a, b, out)                                   \
    __builtin_unreachable();                                                                       \
  }
#define DEFINE_PRODUCT(KERNEL, name, a, b, out, flops)                                             \
  DEFINE_KERNEL(PRODUCT_LOOPS, KERNEL, name, a, b, out)
#define DEFINE_SUM(KERNEL, name, a, b, out, flops) DEFINE_KERNEL(SUM_LOOPS, KERNEL, name, a, b, out)
#define DEFINE_STATE(KERNEL, name, a, b, out, flops)                                               \
  DEFINE_KERNEL(STATE_LOOPS, KERNEL, name, a, b, out)
/* NOLINTBEGIN(misc-redundant-expression): the conditions are for every kernel */
PRODUCT_KERNELS(DEFINE_PRODUCT)
SUM_KERNELS(DEFINE_SUM)
STATE_KERNELS(DEFINE_STATE)
/* NOLINTEND(misc-redundant-expression) */

static loop_choice choose_loop(const cpu_route *route, const operation *op) {
#define CHOOSER(KERNEL, name, ...) [KERNEL_##KERNEL] = choose_##name,
  static loop_choice (*const choosers[])(const cpu_route *, const operation *) = {
      PRODUCT_KERNELS(CHOOSER) SUM_KERNELS(CHOOSER) STATE_KERNELS(CHOOSER)};
  static runner *const on_rows[] = {
      [KERNEL_COMBINE] = run_combine, [KERNEL_ZERO] = run_zero,     [KERNEL_ROTATE] = run_rotate,
      [KERNEL_MIX] = run_mix,         [KERNEL_SQUARE] = run_square, [KERNEL_COLLECT] = run_collect};
  if (op->kernel < KERNEL_COMBINE)
    return choosers[op->kernel](route, op);
  const bool is_idle =
      op->kernel == KERNEL_MIX && op->a_count == 1 && sizeof(narrow) == sizeof(real);
  return (loop_choice){is_idle ? NULL : on_rows[op->kernel], 1}; /* one row is mixed in place */
}

#endif
