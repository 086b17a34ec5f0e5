/* NVRTC compiles the kernels for an A100 and an H100. The table that this prints is the one in
 * docs/cuda.md; with an argument, it has every precision on both cards. */
#include "matrix_elements/backends/cuda/nvrtc.h"
#include "matrix_elements/backends/cuda/program.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

enum { ANY_DRIVER = 20000, MOST_TILED_SPILLS = 64, MULTIPROCESSOR_REGISTERS = 65536 };

static const char *const processes[] = {"e+ e- > mu+ mu-", "g g > t t~",     "g u > t t~ u",
                                        "g g > t t~ g",    "g g > t t~ g g", "g g > t t~ g g g",
                                        "e+ e- > w+ w-",   "e+ e- > w+ w- z"};

static const struct card {
  compile_target target;
  shared_limits shared;
} cards[] = {{{80, ANY_DRIVER}, {164 << 10, 163 << 10, 1024}},
             {{90, ANY_DRIVER}, {228 << 10, 227 << 10, 1024}}};

static bool does_everything;

static program_design design_of(const char *text, fpe_me_precision precision, shared_limits shared,
                                double *flops) {
  fpe_me_model *model;
  plan *p = NULL;
  program_design design = {0};
  fpe_me_error error;
  if (fpe_me_model_create(&model, &error) ||
      plan_create(model, text, &(fpe_me_options){.channels = true}, &p, &error) ||
      program_design_make(p, precision, shared, &design, &error)) {
    fail_msg("%s: %s", text, error.message);
    abort(); /* cmocka does not declare that it never returns */
  }
  *flops = p->info.flops;
  plan_destroy(p);
  fpe_me_model_destroy(model);
  return design;
}

static image compile(const char *source, compile_target target, const char *option, image *log) {
  image out;
  fpe_me_error error;
  fpe_me_code code = nvrtc_compile(source, target, option, &out, log, &error);
  if (code == FPE_ME_UNSUPPORTED) {
    printf("skipped: %s\n", error.message);
    skip();
  }
  if (code != FPE_ME_OK)
    fail_msg("%s", log && log->bytes ? log->bytes : error.message);
  return out;
}

/* What ptxas says of a kernel. */
typedef struct figures {
  long registers, stack, spill_stores, spill_loads;
  double seconds;
} figures;

static long number_before(const char *log, const char *words) {
  const char *end = strstr(log, words);
  assert_non_null(end);
  const char *start = memrchr(log, ' ', (size_t)(end - log));
  return strtol(start, NULL, 10);
}

static figures figures_of(const char *source, compile_target target) {
  image log = {0};
  const clock_t start = clock();
  image code = compile(source, target, "--ptxas-options=-v", &log);
  assert_memory_equal(code.bytes, "\177ELF", 4);
  if (strstr(log.bytes, "warning"))
    fail_msg("%s", log.bytes);
  const figures f = {
      number_before(log.bytes, " registers"), number_before(log.bytes, " bytes stack frame"),
      number_before(log.bytes, " bytes spill stores"),
      number_before(log.bytes, " bytes spill loads"), (double)(clock() - start) / CLOCKS_PER_SEC};
  free(code.bytes);
  free(log.bytes);
  return f;
}

static void kernel_check(const char *text, fpe_me_precision precision, const struct card *card) {
  static const char *const names[] = {"double", "mixed", "float"};
  double flops;
  program_design d = design_of(text, precision, card->shared, &flops);
  const figures f = figures_of(d.source, card->target);
  printf("%-17s %-6s sm_%d %8.0f %-8s %6u %7u %6u %6u %4ld %5ld %6ld %7zu %9.0f %8.0f %5.1f\n",
         text, names[precision], card->target.architecture, flops,
         d.is_tiled ? "tiled" : "straight", d.block_events, d.threads, d.block_bytes, d.levels,
         f.registers, f.stack, f.spill_stores + f.spill_loads, d.walked_bytes, d.shared_traffic,
         d.overflow_traffic, f.seconds);
  fflush(stdout);
  assert_true(d.block_bytes <= card->shared.per_block);
  assert_true(f.registers * d.threads <= MULTIPROCESSOR_REGISTERS);
  /* A stack beyond the spills would be an array that some index keeps out of registers. */
  assert_true(f.stack <= f.spill_stores + 16);
  /* Room for a few counters. More would be in the loops over items. */
  assert_true(!d.is_tiled || f.spill_stores <= MOST_TILED_SPILLS);
  program_design_free(&d);
}

/* Without the argument the cards take turns, and so do the lower precisions of three processes. */
static void kernels_compile_for_both_cards(void **state) {
  (void)state;
  printf("%-17s %-12s %8s %-8s %6s %7s %6s %6s %4s %5s %6s %7s %9s %8s %5s\n", "process", "target",
         "flops", "kernel", "events", "threads", "shared", "levels", "regs", "stack", "spills",
         "tables", "to shared", "to L2", "cpu s");
  for (size_t i = 0; i < sizeof processes / sizeof *processes; i++)
    for (fpe_me_precision precision = FPE_ME_DOUBLE; precision <= FPE_ME_FLOAT; precision++)
      for (int card = 0; card < 2; card++)
        if (does_everything || (precision == FPE_ME_DOUBLE && card == (int)i % 2) ||
            ((i == 0 || i == 4 || i == 5) && precision == 1 + i % 2 && card != (int)i % 2))
          kernel_check(processes[i], precision, &cards[card]);
}

/* Their weights alone are more than a T4's shared memory. */
static void many_channels_leave_room_for_the_currents(void **state) {
  (void)state;
  double flops;
  const shared_limits small = {64 << 10, 64 << 10, 0};
  program_design d = design_of("g g > t t~ g g g g", FPE_ME_DOUBLE, small, &flops);
  assert_true(d.shared_traffic > d.overflow_traffic / 5);
  assert_in_range(d.block_events, 1, 2);
  program_design_free(&d);
}

/* A device that is newer than NVRTC gets PTX, and that shows what the compiler kept. */
static void classification_survives_fast_math(void **state) {
  (void)state;
  double flops;
  program_design d = design_of("u u~ > z", FPE_ME_FLOAT, cards->shared, &flops);
  image ptx = compile(d.source, (compile_target){9990, ANY_DRIVER}, "--use_fast_math", NULL);
  assert_non_null(strstr(ptx.bytes, ".ftz.f32"));
  /* Integer comparisons with the bits of a float's infinity and a double's, or with one less. */
  assert_non_null(strstr(ptx.bytes, ", 21390950"));
  assert_non_null(strstr(ptx.bytes, ", 92188684372274053"));
  assert_null(strstr(ptx.bytes, ".approx"));
  free(ptx.bytes);
  program_design_free(&d);
}

static void a_mistake_is_named_with_its_line(void **state) {
  (void)state;
  free(compile("", cards->target, NULL, NULL).bytes);
  image out;
  fpe_me_error error;
  assert_int_equal(nvrtc_compiler.compile("\nint x = y;", cards->target, &out, &error),
                   FPE_ME_SYSTEM);
  assert_non_null(strstr(error.message, "evaluate.cu(2)"));
  assert_null(out.bytes);
}

int main(int argc, char **argv) {
  (void)argv;
  does_everything = argc > 1;
  const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_compile_for_both_cards),
                                     cmocka_unit_test(many_channels_leave_room_for_the_currents),
                                     cmocka_unit_test(classification_survives_fast_math),
                                     cmocka_unit_test(a_mistake_is_named_with_its_line)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
