#include "report/explain/unset/unset.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const struct fpe_record_header header = {.size = sizeof header};
static const struct fpe_record record = {
    .header = &header,
    .maps = "00400000-00800000 r-xp 00000000 08:01 1 /opt/prog\n"
            "55d0fad00000-55d0fae00000 rw-p 00000000 00:00 0 [heap]\n"
            "7f1100000000-7f1180000000 rw-p 00000000 00:00 0\n"
            "7f12a2e00000-7f12a2f00000 r-xp 00000000 08:01 2 /lib/libc.so.6\n"
            "7ffd8b3c0000-7ffd8b3e1000 rw-p 00000000 00:00 0 [stack]\n"};

static void expect(uint64_t bits, size_t size, bool is_float, const char *phrase) {
  arena *memory = arena_create();
  const char *sentence = unset_explain(&record, &(scalar){"x", bits, size, is_float}, memory);
  if (phrase ? !sentence || !strstr(sentence, phrase) : sentence != NULL)
    fail_msg("%#lx: expected '%s', got '%s'", bits, phrase, sentence);
  arena_destroy(memory);
}

static uint64_t bits_of(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static void parts_of_addresses_are_named(void **state) {
  (void)state;
  expect(0xfad930c0, 4, true, "low half of a heap address");
  expect(0xa2e41234, 4, true, "low half of a code or data address");
  expect(32765, 4, false, "high half of a stack address");
  expect(32765, 8, false, "high half of a stack address");
  expect(0x8b3d1238, 4, false, "low half of a stack address");
  expect(bits_of((int32_t)0x8b3d1238), 8, true, "low half of a stack address");
  expect(0x7ffd8b3d1238, 8, true, "like a stack address");
}

static void addresses_below_large_local_arrays_are_named(void **state) {
  (void)state;
  const struct fpe_raw_frame innermost = {.registers[7] = 0x7fff74ae5000};
  const struct fpe_record deep = {.header = &header,
                                  .frames = &innermost,
                                  .frame_count = 1,
                                  .maps = "7fff74ad0000-7fff752d0000 rw-p 0 00:00 0 [stack]\n"};
  arena *memory = arena_create();
  assert_non_null(unset_explain(&deep, &(scalar){"x", 0x74ae41c8, 4, true}, memory));
  assert_non_null(unset_explain(&deep, &(scalar){"x", 0x74b65280, 4, true}, memory));
  assert_null(unset_explain(&deep, &(scalar){"x", 0x74ac41c8, 4, true}, memory));
  assert_null(unset_explain(&deep, &(scalar){"x", 0x74e041c8, 4, true}, memory));
  arena_destroy(memory);
}

static void ordinary_values_are_not(void **state) {
  (void)state;
  static const double numbers[] = {0, 1, -1, 1e-310, 1e300, 16384, 5000001, 0.5};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    expect(bits_of(numbers[i]), 8, true, NULL);
  expect(0x7f800000, 4, true, NULL);      /* infinity */
  expect(0x7fc00000, 4, true, NULL);      /* NaN */
  expect(0x7ffd8b3d1238, 8, false, NULL); /* an address kept in an integer */
}

static void random_bits_seldom_pass_for_an_address(void **state) {
  (void)state;
  arena *memory = arena_create();
  unsigned short seed[3] = {1};
  int alarms = 0;
  for (int i = 0; i < 20000; i++)
    alarms += !!unset_explain(&record, &(scalar){"x", (uint32_t)jrand48(seed), 4, i % 2}, memory);
  assert_in_range(alarms, 1, 40);
  arena_destroy(memory);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(parts_of_addresses_are_named),
      cmocka_unit_test(addresses_below_large_local_arrays_are_named),
      cmocka_unit_test(ordinary_values_are_not),
      cmocka_unit_test(random_bits_seldom_pass_for_an_address),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
