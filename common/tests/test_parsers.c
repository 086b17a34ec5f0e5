// Seeded property tests of the two parsers: options, and records.
#include "common/options.h"
#include "common/record.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static unsigned seed = 1;

static size_t draw(size_t limit) {
  return (size_t)rand_r(&seed) % limit;
}

static bool parse(const char *text, struct options *options) {
  char message[OPTIONS_MAX_MESSAGE];
  struct text error = TEXT_ON(message);
  memset(options, 0, sizeof *options);
  options_reset(options);
  bool is_sound = options_parse(options, text, &error);
  assert_int_equal(is_sound, error.length == 0);
  return is_sound;
}

static void options_have_their_values(void **state) {
  (void)state;
  static struct options options;
  assert_true(parse(":keep_going:out=a\\:b c::trap=underflow,invalid:only=x\\\\", &options));
  assert_true(options.keep_going && !options.poison);
  assert_string_equal(options.out, "a:b c");
  assert_string_equal(options.only, "x\\");
  assert_int_equal(options.traps, 17);

  static char too_long[PATH_MAX + 8] = "out=";
  memset(too_long + 4, 'x', PATH_MAX);
  assert_false(parse(too_long, &options));
}

static void options_survive_formatting(void **state) {
  (void)state;
  static const char *const pieces[] = {
      ":out=", ":only=", ":trap=", ":keep_going", ":strict=", ":poison_entries=", "1", "0",   "=",
      ",",     "\\",     ":",      "none",        "invalid",  "denormal",         " ", "\xff"};
  static struct options first, second;
  static char written[OPTIONS_MAX_TEXT], rewritten[OPTIONS_MAX_TEXT];
  int sound = 0;
  for (int round = 0; round < 20000; round++) {
    char buffer[256];
    struct text input = TEXT_ON(buffer), once = TEXT_ON(written), twice = TEXT_ON(rewritten);
    for (size_t count = draw(7); count > 0; count--)
      text_add(&input, pieces[draw(sizeof pieces / sizeof *pieces)]);
    if (!parse(buffer, &first))
      continue;
    sound += input.length > 0;
    options_format(&first, &once);
    assert_true(parse(written, &second));
    options_format(&second, &twice);
    assert_string_equal(written, rewritten);
    assert_string_equal(first.out, second.out);
    assert_int_equal(first.traps, second.traps);
  }
  assert_in_range(sound, 500, 19000);
}

struct sample {
  struct fpe_record_header header;
  struct fpe_section fault_section;
  struct fpe_raw_fault fault;
  struct fpe_section module_section;
  _Alignas(8) char module[sizeof(struct fpe_raw_module) + 8];
  struct fpe_section label_section;
  char label[8];
};

static const struct sample sample = {
    .header = {.magic = {'F', 'P', 'E', 'F', 'A', 'U', 'L', 'T'},
               .version = FPE_RECORD_VERSION,
               .size = sizeof sample},
    .fault_section = {FPE_SECTION_FAULT, sizeof sample.fault},
    .module_section = {FPE_SECTION_MODULE, sizeof sample.module},
    .label_section = {FPE_SECTION_LABEL, 6},
    .label = "event",
};

static void every_truncated_record_is_refused(void **state) {
  (void)state;
  struct fpe_record record;
  assert_null(fpe_record_parse(&sample, sizeof sample, &record));
  assert_string_equal(record.label, "event");
  for (size_t size = 0; size < sizeof sample; size++)
    assert_string_equal(fpe_record_parse(&sample, size, &record), "the record is truncated");
}

static void assert_text_inside(const char *text, const struct sample *bytes) {
  if (*text)
    assert_in_range((uintptr_t)strchr(text, '\0'), (uintptr_t)bytes, (uintptr_t)(bytes + 1) - 1);
}

static void damaged_records_point_only_inside(void **state) {
  (void)state;
  int refused = 0;
  for (int round = 0; round < 50000; round++) {
    struct sample damaged = sample;
    for (size_t count = 1 + draw(4); count > 0; count--)
      ((unsigned char *)&damaged)[draw(sizeof damaged)] = draw(2) ? draw(20) : draw(256);
    struct fpe_record record;
    if (fpe_record_parse(&damaged, sizeof damaged, &record)) {
      refused++;
      continue;
    }
    assert_text_inside(record.label, &damaged);
    for (const struct fpe_raw_module *module = NULL;
         (module = fpe_record_next_module(&record, module));) {
      assert_text_inside(module->path, &damaged);
      assert_in_range(module->build_id_size, 0, sizeof module->build_id);
    }
  }
  assert_in_range(refused, 1000, 49000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(options_have_their_values),
      cmocka_unit_test(options_survive_formatting),
      cmocka_unit_test(every_truncated_record_is_refused),
      cmocka_unit_test(damaged_records_point_only_inside),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
