#include "report/escape.h"
#include "report/store/suppression.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static frame stack[] = {
    {.function = "log", .module = "/lib/libm.so.6", .runtime = true},
    {.function = "mg5::Box<double>::volume<int>",
     .file = "/src/phys/box.cc",
     .line = 40,
     .module = "/opt/my lib/libbox.so.2.1"},
    {.function = "drive", .file = "/src/driver.f", .line = 7, .module = "/opt/madevent"},
};
static const finding sample = {.kind = KIND_INVALID, .verdict = VERDICT_USED, .frames = {stack, 3}};

typedef struct parsed {
  suppression_list rules;
  const char *errors;
} parsed;

static parsed parse_bytes(arena *memory, const char *text, size_t size) {
  parsed result = {0};
  text_buffer errors;
  FILE *in = fmemopen((void *)text, size, "r");
  bool is_sound =
      suppressions_parse(in, "dir/x.supp", memory, &result.rules, text_buffer_open(&errors));
  fclose(in);
  result.errors = text_buffer_close(&errors, memory);
  assert_int_equal(is_sound, !*result.errors);
  return result;
}

static bool matches(arena *memory, const char *rule, const finding *found) {
  parsed result = parse_bytes(memory, rule, strlen(rule));
  assert_string_equal(result.errors, "");
  assert_int_equal(result.rules.count, 1);
  return suppression_matches(result.rules.items, found);
}

static void rules_match_the_blamed_frame_and_what_it_called(void **memory) {
  static const char *const hits[] = {"invalid:log",
                                     "*:volume",
                                     "invalid:mg5::Box<double>::volume<int>",
                                     "invalid:Box*::volume",
                                     "invalid:^mg5::*$",
                                     "invalid:box.cc",
                                     "invalid:phys/box.cc",
                                     "invalid:/src/*",
                                     "invalid:box.cc:40",
                                     "invalid:file:box.cc:30-40",
                                     "invalid:libbox.so",
                                     "invalid:module:my lib/*",
                                     "invalid:*",
                                     "invalid:under:drive",
                                     "invalid:under:DRIVE",
                                     "invalid:under:drive_",
                                     "invalid:under:file:driver.f:7",
                                     "  Invalid : function : log   max=3  # why",
                                     "\xef\xbb\xbf# a comment\r\n\r\ninvalid:log\r\n",
                                     "#\rinvalid:log\r"};
  static const char *const misses[] = {
      "overflow:log",     "invalid:lo",        "invalid:ox.cc",
      "invalid:VOLUME",   "invalid:box.cc:41", "invalid:drive",
      "invalid:madevent", "invalid:file:log",  "invalid:function:box.cc",
      "discarded:*",      "invalid:mg5::Box"};
  for (size_t i = 0; i < sizeof hits / sizeof *hits; i++)
    if (!matches(*memory, hits[i], &sample))
      fail_msg("'%s' should match", hits[i]);
  for (size_t i = 0; i < sizeof misses / sizeof *misses; i++)
    if (matches(*memory, misses[i], &sample))
      fail_msg("'%s' should not match", misses[i]);
}

static void classes_of_finding(void **memory) {
  finding found = sample;
  found.verdict = VERDICT_DISCARDED;
  assert_true(matches(*memory, "discarded:*", &found));
  found.verdict = VERDICT_UNKNOWN;
  assert_false(matches(*memory, "discarded:*", &found));
  found.kind = KIND_SEGV;
  assert_false(matches(*memory, "*:*", &found));
}

static void each_malformed_line_is_named_and_the_rest_kept(void **memory) {
  static const char *const cases[][2] = {{"just_a_name", "expected KIND:PATTERN"},
                                         {"invalide:f", "unknown kind 'invalide'"},
                                         {"segv:f", "cannot be suppressed"},
                                         {"invalid:", "pattern is empty"},
                                         {"invalid:f max=0", "max= takes"},
                                         {"invalid:f max=99999999999999999999", "max= takes"},
                                         {"invalid:f max=2 x", "max= takes"},
                                         {"invalid:f 10", "as max=N"},
                                         {"invalid:a.c:9-3", "FIRST-LAST"},
                                         {"invalid:fun:f", "expected function:"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const char *text = arena_printf(*memory, "*:a\r\n%s\r\n*:b max=7", cases[i][0]);
    parsed result = parse_bytes(*memory, text, strlen(text));
    assert_memory_equal(result.errors, "fpe: dir/x.supp:2: ", 19);
    assert_non_null(strstr(result.errors, cases[i][1]));
    assert_int_equal(result.rules.count, 2);
    assert_string_equal(result.rules.items[1].description, "*:b max=7 (x.supp:3)");
    assert_int_equal(result.rules.items[1].largest_count, 7);
  }
  assert_non_null(strstr(parse_bytes(*memory, "\xff\xfe*\0:\0", 6).errors, "not text in UTF-8"));
  assert_non_null(strstr(parse_bytes(*memory, arena_printf(*memory, "%5000s", ""), 5000).errors,
                         "longer than"));
}

static void known_probes_are_recognised(void **memory) {
  frame probe[] = {{.function = "ieeeck", .module = "/usr/lib/liblapack.so.3", .system = true},
                   stack[2]};
  finding found = {.kind = KIND_DIVIDE_BY_ZERO, .frames = {probe, 2}};
  assert_true(finding_is_deliberate_probe(&found, *memory));
  probe[0].function = "H5T__init_native_float_types";
  assert_true(finding_is_deliberate_probe(&found, *memory));
  probe[0].function = "dgesv";
  assert_false(finding_is_deliberate_probe(&found, *memory));
}

static void any_line_is_a_rule_or_an_error(void **memory) {
  static const char *const pieces[] = {"invalid:", "*:", ":",  "::",     "*",     " ",
                                       "max=",     "7",  "-",  "under:", "file:", "log",
                                       "^",        "$",  "\t", "\xff",   "<"};
  unsigned seed = 1;
  for (int round = 0; round < 20000; round++) {
    arena_clear(*memory);
    const char *text = rand_r(&seed) % 4 ? "*:" : "x";
    for (int count = rand_r(&seed) % 7; count > 0; count--)
      text = arena_printf(*memory, "%s%s", text,
                          pieces[rand_r(&seed) % (sizeof pieces / sizeof *pieces)]);
    parsed result = parse_bytes(*memory, text, strlen(text));
    assert_int_equal(result.rules.count, !*result.errors);
    LIST_EACH(rule, result.rules)
      if (suppression_matches(rule, &sample))
        assert_true(strchr(rule->pattern, '*') || strstr(rule->pattern, "log"));
  }
}

static int create_arena(void **memory) {
  *memory = arena_create();
  return 0;
}

static int destroy_arena(void **memory) {
  arena_destroy(*memory);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(rules_match_the_blamed_frame_and_what_it_called),
      cmocka_unit_test(classes_of_finding),
      cmocka_unit_test(each_malformed_line_is_named_and_the_rest_kept),
      cmocka_unit_test(known_probes_are_recognised),
      cmocka_unit_test(any_line_is_a_rule_or_an_error),
  };
  return cmocka_run_group_tests(tests, create_arena, destroy_arena);
}
