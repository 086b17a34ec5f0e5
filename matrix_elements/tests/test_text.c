/* Numbers against the C library's, and parameter cards. */
#include <fenv.h>

#include "matrix_elements/base/decimal.h"
#include "matrix_elements/model/card.h"
#include "matrix_elements/tests/support.h"

static void assert_parses_as(const char *text, const char *plain) {
  double got, expected = strtod(plain, NULL);
  char line[1200];
  feclearexcept(FE_ALL_EXCEPT);
  for (int last = 0; last < 2; last++) {
    int length = snprintf(line, sizeof line, "%s%s", text, last ? "" : " 12345678");
    if (number_parse(line, line + length, &got) != line + strlen(text) ||
        !fpe_same_bits(got, expected))
      fail_msg("%s is read as %a, not %a", line, got, expected);
  }
  assert_false(fetestexcept(FE_INVALID | FE_OVERFLOW));
}

static void assert_formats(double value) {
  char got[NUMBER_TEXT_SIZE], expected[NUMBER_TEXT_SIZE];
  *number_format(got, value) = '\0';
  snprintf(expected, sizeof expected, "%.16e", value);
  assert_string_equal(got, expected);
}

static void random_numbers_go_both_ways(void **state) {
  (void)state;
  fpe_me_random random = {1};
  for (int i = 0; i < 300000; i++) {
    int twos = (int)((fpe_me_random_uniform(&random) - 0.6) * (i % 16 ? 400 : 1700));
    double value = ldexp(fpe_me_random_uniform(&random) - 0.5, twos);
    if (i % 5 == 0) /* few bits, so that ties occur */
      value = fpe_from_bits(fpe_to_bits(value) >> i % 52 << i % 52);
    assert_formats(value);
    char text[400];
    snprintf(text, sizeof text, i % 3 ? "%.*e" : "%.*f", i % 22, value);
    assert_parses_as(text, text);
  }
  for (int tens = -60; tens < 30; tens++)
    for (int step = -2; step <= 2; step++)
      assert_formats(fpe_from_bits(fpe_to_bits(pow(10, tens)) + (uint64_t)step));
}

static void odd_numbers_are_read(void **state) {
  (void)state;
  const char *const same[] = {"0",
                              "-0.0",
                              ".5",
                              "5.",
                              "+1E5",
                              "9007199254740993",
                              "9007199254740995",
                              "9007199254740993.001",
                              "4503599627370497.5",
                              "9999999999999999999e27",
                              "18446744073709551616",
                              "1e999",
                              "-1e-999",
                              "4.9e-324",
                              "0e99999999999",
                              "1.7976931348623157e308",
                              "NaN",
                              "-inf",
                              "Infinity"};
  for (size_t i = 0; i < COUNT(same); i++)
    assert_parses_as(same[i], same[i]);
  assert_parses_as("1.5D+02", "150");
  assert_parses_as("2d-3", "2e-3");
  assert_parses_as("0.25-101", "0.25e-101");
  char tie_and_a_bit[1100];
  snprintf(tie_and_a_bit, sizeof tie_and_a_bit, "9007199254740993.%01000d", 1);
  assert_parses_as(tie_and_a_bit, "9007199254740994");

  const char *const none[] = {"", "-", ".", "e5", "1e", "1d+", "--1", "Auto"};
  for (size_t i = 0; i < COUNT(none); i++)
    assert_null(number_parse(none[i], none[i] + strlen(none[i]), &(double){0}));
  assert_null(integer_parse("4294967297", &(int){0}));
}

static fpe_me_code card_read(fpe_me_model *model, const char *text, fpe_me_error *error) {
  FILE *file = fmemopen((void *)text, strlen(text), "r");
  fpe_me_code code = fpe_me_model_read_card_stream(model, file, "card", error);
  fclose(file);
  return code;
}

static void assert_parameter(const fpe_me_model *model, const char *block, int index,
                             double expected) {
  double value;
  assert_int_equal(fpe_me_model_get(model, block, index, &value, NULL), FPE_ME_OK);
  assert_close(block, value, expected, 0);
}

static void cards_are_read_as_people_save_them(void **state) {
  (void)state;
  const char *const cards[] = {
      "Block mass\n 6 1.700000e+02 # MT\n 4 0.0\n 24 79\nDECAY 6 1.25 # WT\n",
      "\xef\xbb\xbf"
      "BLOCK MASS Q= 91.2\r\n\t6\t1.7D+02\r\n\r\ndecay\t6\t1.25d0",
      "block QNUMBERS 6\n 1 x\nbLoCk MaSs#c\n 1000021 600\n 6 170#c\n6 170\nBlock massive\n 6 1\n"
      "DECAY 6 1.25\n 1.0 2 5 24\nDECAY 1000021 Auto\nblock nmix\n 1 1 0.5\n",
      "# a card\rblock mass\r 6 170\rdecay 6 1.25\r",
      "<header>\n<slha>\nDECAY 6 1.25\nblock sminputs\n 4 91\nblock mass\n 6 170\n</slha>\n 6 1 "
      "2\n"};
  for (size_t i = 0; i < COUNT(cards); i++) {
    fpe_me_model *model = model_with(NULL);
    fpe_me_error error;
    assert_succeeds(card_read(model, cards[i], &error), &error);
    assert_parameter(model, "mass", 6, 170);
    assert_parameter(model, "decay", 6, 1.25);
    assert_parameter(model, "yukawa", 6, 173);
    fpe_me_model_destroy(model);
  }
}

static void entries_may_depend_on_each_other(void **state) {
  (void)state;
  fpe_me_model *model = model_with(NULL);
  fpe_me_error error;
  const char *card =
      "block mass\n 5 0\n 15 0\n 23 50\nblock sminputs\n 2 1e-4\nblock yukawa\n 15 2\n";
  assert_succeeds(card_read(model, card, &error), &error);
  assert_parameter(model, "mass", 23, 50);
  assert_parameter(model, "yukawa", 5, 0);
  assert_parameter(model, "yukawa", 15, 2);
  fpe_me_model_destroy(model);
}

static void a_card_that_cannot_be_used_changes_nothing(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"DECAY 6 Auto # WT", "card, line 3: decay 6 is 'Auto', which is not a number: let MadGraph"},
      {" 25 scan:[120,130]", "line 3: mass 25 is 'scan:[120,130]'"},
      {" 25 1,25e2", "line 3: mass 25 is '1,25e2'"},
      {" 25 125 126", "line 3: mass 25 is '125 126'"},
      {" 25", "line 3: mass 25 is ''"},
      {" 25 nan", "line 3: mass 25 is 'nan'"},
      {" 25 -3", "line 3: mass 25 is -3"},
      {" 23 20", "line 3: "},
      {" mt 172", "line 3: expected an index of mass, not 'mt'"},
      {" 6 171", "line 3: mass 6 has another value in line 2"},
      {" 4 1.5", "line 3: mass 4 is 1.5, but this model keeps it at zero"},
      {"DECAY 15 2e-12", "line 3: decay 15 is 2e-12, but"},
      {"block yukawa\n 13 0.1", "line 4: yukawa 13 is 0.1, but"},
      {"block wolfenstein\n 1 0.22", "line 4: wolfenstein 1 is 0.22, but"}};
  fpe_me_model *model = model_with(NULL);
  fpe_me_error error;
  for (size_t i = 0; i < COUNT(cases); i++) {
    char card[128];
    snprintf(card, sizeof card, "block mass\n 6 170\n%s\n", cases[i][0]);
    assert_int_not_equal(card_read(model, card, &error), FPE_ME_OK);
    if (!strstr(error.message, cases[i][1]))
      fail_msg("'%s' lacks '%s'", error.message, cases[i][1]);
    assert_parameter(model, "mass", 6, 173);
  }
  assert_int_equal(card_read(model, " 10000 = nevents\n", &error), FPE_ME_BAD_ARGUMENT);
  assert_non_null(strstr(error.message, "is not a parameter card"));
  fpe_me_model_destroy(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_numbers_go_both_ways),
                                     cmocka_unit_test(odd_numbers_are_read),
                                     cmocka_unit_test(cards_are_read_as_people_save_them),
                                     cmocka_unit_test(entries_may_depend_on_each_other),
                                     cmocka_unit_test(a_card_that_cannot_be_used_changes_nothing)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
