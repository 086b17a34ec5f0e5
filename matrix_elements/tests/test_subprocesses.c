/* Lists of subprocesses, and the matching of events to them. */
#include <string.h>

#include "matrix_elements/tests/support.h"

static fpe_me_subprocesses *list_of(const fpe_me_model *model, const char *text) {
  fpe_me_subprocesses *list;
  fpe_me_error error;
  assert_succeeds(fpe_me_subprocesses_create(model, text, &list, &error), &error);
  return list;
}

static size_t count_of(const fpe_me_model *model, const char *text) {
  fpe_me_subprocesses *list = list_of(model, text);
  size_t count = fpe_me_subprocesses_count(list);
  fpe_me_subprocesses_destroy(list);
  return count;
}

/* The counts are those of MadGraph5_aMC@NLO 3.5.7, in its model sm. */
static void lists_are_madgraphs(void **state) {
  (void)state;
  static const struct {
    const char *text;
    size_t count;
    const char *last;
  } rows[] = {
      {"p p > t t~ j", 13, "s s~ > t t~ g WEIGHTED<=3"},
      {"p p > 2j", 65, "s~ s~ > s~ s~ WEIGHTED<=2"},
      {"p p > j j QED^2==2", 48, NULL},
      {"p p > w+ j j", 48, NULL},
      {"p p > z > l+ l- j", 24, "s s~ > z > mu+ mu- g WEIGHTED<=5"},
      {"p p > h j j $$ w+ w- z", 48, NULL},
      {"e+ e- > all all", 17, NULL},
      {"h > all all all", 37, NULL},
      {"p p > z z, z > l+ l-", 12, "s s~ > z z WEIGHTED<=4, z > mu+ mu- WEIGHTED<=2"},
      {"p p > z z, z > l+ l-, z > j j", 32, NULL},
      {"p p > z z, z > j j, z > j j", 40, NULL},
      {"p p > z z w+, w+ > l+ vl, z > j j, z > l+ l-", 84, NULL},
      {"p p > z z w+, w+ > e+ ve, z > u u~, z > e+ e-", 2, NULL},
      {"u u~ > z h, z > e+ e-, z > b b~", 2, NULL},
      {"u u~ > z{0} z{T}, z > l+ l-", 4, NULL},
      {"p p > t t~, (t > w+ b, w+ > j j), (t~ > w- b~, w- > l- vl~)", 20, NULL},
      {"g g > t t~, t > b all all @1 QED=2", 10, NULL},
  };
  fpe_me_model *model = model_with(NULL);
  for (size_t i = 0; i < COUNT(rows); i++) {
    fpe_me_subprocesses *list = list_of(model, rows[i].text);
    assert_int_equal(fpe_me_subprocesses_count(list), rows[i].count);
    assert_null(fpe_me_subprocesses_get(list, rows[i].count));
    if (rows[i].last)
      assert_string_equal(fpe_me_subprocesses_get(list, rows[i].count - 1)->text, rows[i].last);
    for (size_t k = 0; k < rows[i].count; k += 1 + rows[i].count / 8) {
      const fpe_me_subprocess *each = fpe_me_subprocesses_get(list, k);
      fpe_me_subprocesses *again = list_of(model, each->text);
      assert_int_equal(fpe_me_subprocesses_count(again), 1);
      assert_string_equal(fpe_me_subprocesses_get(again, 0)->text, each->text);
      assert_memory_equal(fpe_me_subprocesses_get(again, 0)->pdg, each->pdg, sizeof each->pdg);
      fpe_me_subprocesses_destroy(again);
    }
    fpe_me_subprocesses_destroy(list);
  }
  fpe_me_model_destroy(model);
}

static void names_follow_the_model_and_the_definitions(void **state) {
  (void)state;
  fpe_me_model *model = model_with(NULL);
  assert_int_equal(count_of(model, "define p = p b b~; p p > z"), 5);
  assert_int_equal(count_of(model, "define p = p b b~; z > j j"), 4);
  assert_int_equal(count_of(model, "define Q p / g u; e+ e- > q q"), 3);
  assert_int_equal(count_of(model, "define v = z | a; e+ e- > v > l+ l-"), 2);
  assert_int_equal(count_of(model, "# two\r\ndefine l = l+ l-\r\ngenerate z > l\r\n l\r\n"
                                   "add process z > vl vl~ # more\r\n"),
                   5);
  assert_int_equal(count_of(model, "p{L} p > z"), 8);
  assert_int_equal(count_of(model, "define p = p b b~; import model sm; p p > z"), 4);
  assert_int_equal(count_of(model, "import model sm; define p = p b b~; p p > z"), 5);
  assert_int_equal(count_of(model, "define j = g a; import model sm; u u~ > z j QED=2"), 1);
  assert_int_equal(count_of(model, "define p = u u~ b~; import model sm; p b > z"), 1);
  assert_int_equal(count_of(model, "p p > z; import model sm; add process e+ e- > z"), 1);
  assert_int_equal(fpe_me_model_set(model, "mass", 5, 0, NULL), FPE_ME_OK);
  assert_int_equal(count_of(model, "p p > z"), 5);
  assert_int_equal(count_of(model, "define p = u u~; p p > z"), 1);
  assert_int_equal(count_of(model, "define p = u u~; import model sm; p p > z"), 2);
  assert_int_equal(count_of(model, "define q = p; import model sm; q q > z"), 4);
  assert_int_equal(count_of(model, "import model sm; define q = p; q q > z"), 5);
  assert_int_equal(fpe_me_model_set_polarisation(model, 1, 0.5, NULL), FPE_ME_OK);
  assert_int_equal(count_of(model, "p p > z"), 10);
  fpe_me_model_destroy(model);
}

static void pasted_texts_mean_their_process(void **state) {
  (void)state;
  static const char card[] =
      "#* a card *\nset group_subprocesses Auto\nset gauge unitary\nset zerowidth_tchannel True\n"
      "set complex_mass_scheme False\nimport model heft\nimport model sm\ndefine q = u c d s\n"
      "define j = g q u~ c~ \\\nd~ s~\ngenerate p p > t t\\\n~ j\ndisplay diagrams\n";
  static const char *const texts[] = {
      "import model sm; generate p p > t t~ j",
      "import model /my/models/sm-default --modelname\r\ngenerate p p > t t~ j\r\noutput a/b -f",
      "MG5_aMC>import model sm\nMG5_aMC>generate p p > t t~ j\nMG5_aMC>launch",
      card,
      "define j = p\np p > t t~ j",
      "\xef\xbb\xbfp\xc2\xa0p > t t~ j",
      "p p > t t~ j --no_warning=duplicate",
      "p p > t t~ j @1; add process g g > t t~ g @1 --no_warning",
      "p p > t t~ j [LOonly=QCD]",
      "p p > t t~ j [LOonly] @1",
      "p p > t t~ j QED=0 [ tree = QCD QED ]",
      "p p > t t~ j[]",
  };
  fpe_me_model *model = model_with(NULL);
  fpe_me_model_set_t_channel_widths(model, false);
  for (size_t i = 0; i < COUNT(texts); i++)
    if (count_of(model, texts[i]) != 13)
      fail_msg("\"%s\" has other subprocesses", texts[i]);
  fpe_me_model_destroy(model);
}

static void bad_texts_are_refused_by_name(void **state) {
  (void)state;
  static const char *const rows[][2] = {
      {"p p > t t", "no tree-level diagrams"},
      {"p p > t t~, t > u u", "a decay has no tree-level diagrams"},
      {"u u~ > t t~, t > w+ b @1 QED=0", "at these coupling orders"},
      {"u u~ > u u~ QED^2==1", "at these coupling orders"},
      {"u u~ > u u~ QED^2==-1 QCD^2==-1", "only one squared order"},
      {"u u~ > u u~ QED>=1", "QED needs"},
      {"u u~ > u u~ NP^2==1", "no coupling order 'NP^2'"},
      {"u u~ > t t~ QED^2==2, t > w+ b", "cannot have squared"},
      {"u u~ > z{X} h", "{X} is no polarisation"},
      {"u u~ > z{0 h", "no polarisation"},
      {"u u~ > z{T+} h", "a state twice"},
      {"u u~ > z h{0}", "h cannot have"},
      {"u{T} u~ > z h", "u cannot have"},
      {"u u~ > a{0} z", "massless vector"},
      {"u u~ > z{A} h", "needs a decay"},
      {"u u~ > z{T} z", "no helicity in common"},
      {"u u~ > z{L} h, z > e+ e-", "z{L} cannot decay"},
      {"u u~ > z h, z{0} > e+ e-", "where the particle is made"},
      {"u u~ > e+ e- $", "missing after '$'"},
      {"u u~ > z | > e+ e-", "missing after '|'"},
      {"define t = u d; g g > t t~", "a name that no particle has"},
      {"define v = z | a; u u~ > v h", "only be a required"},
      {"import model heft; define q = p; import model sm; q q > z", "while heft is imported"},
      {"define q = u d", "one or two incoming"},
      {"generate u u~ > z; generate d d~ > z", "add process"},
      {"import model heft; generate g g > h", "imports the model heft, but the one in use is sm"},
      {"import model sm -ckm\ngenerate p p > z", "imports the model sm-ckm"},
      {"import model_v4 sm; generate p p > z", "'import model_v4'"},
      {"add model taudecay_UFO; generate p p > z", "'add model'"},
      {"set gauge Feynman\ngenerate p p > z", "'set gauge Feynman'"},
      {"set complex_mass_scheme\ngenerate p p > z", "--complex-masses"},
      {"generate p p > z\nset zerowidth_tchannel F", "--t-channel-widths"},
      {"generate p p > z\nlaunch\nset mz 90", "'set mz'"},
      {"generate p p > z\ncompute_widths z", "'compute_widths'"},
      {"p p > z --diagram_filter", "the option --diagram_filter"},
      {"p p > z [QCD]", "([QCD])"},
      {"p p > z [real=QCD]", "([real=QCD])"},
      {"g g > h [ noborn = QCD ]", "([noborn=QCD])"},
      {"p p > z [tree=QCD", "lacks its ']'"},
      {"all all > all all all all all all", "the limit is 20000 subprocesses"},
  };
  fpe_me_model *model = model_with(NULL);
  fpe_me_model_set_t_channel_widths(model, false);
  for (size_t i = 0; i < COUNT(rows); i++) {
    fpe_me_subprocesses *list;
    fpe_me_error error = {""};
    if (!fpe_me_subprocesses_create(model, rows[i][0], &list, &error) ||
        !strstr(error.message, rows[i][1]))
      fail_msg("\"%s\" gives \"%s\"", rows[i][0], error.message);
    assert_null(list);
  }
  fpe_me_process *process;
  fpe_me_error error;
  assert_int_equal(fpe_me_process_create(model, "p p > t t~", NULL, &process, &error),
                   FPE_ME_UNSUPPORTED);
  assert_non_null(strstr(error.message, "5 subprocesses"));
  fpe_me_model_destroy(model);
}

/* Returns the subprocess's index, or -1, and the event's particle on each leg as a digit. */
static int match(const char *text, int number, const fpe_me_particle *event, size_t count,
                 char *order) {
  fpe_me_model *model = model_with(NULL);
  fpe_me_subprocesses *list = list_of(model, text);
  size_t index;
  double momenta[FPE_ME_MAX_LEGS][4];
  bool is_found = fpe_me_subprocesses_match(list, number, event, count, &index, momenta[0]);
  for (int leg = 0; is_found && leg < fpe_me_subprocesses_get(list, index)->legs; leg++)
    for (size_t i = 0; i < count; i++)
      if (fpe_same_bits(momenta[leg][0], event[i].momentum[0]))
        *order++ = (char)('1' + i);
  *order = '\0';
  fpe_me_subprocesses_destroy(list);
  fpe_me_model_destroy(model);
  return is_found ? (int)index : -1;
}

static void events_find_their_subprocess_and_order(void **state) {
  (void)state;
  /* Particles 3 and 6 have the Z's mass, and so have 4 and 5. */
  fpe_me_particle event[] = {{-2, -1, 0, {91, 0, 0, 91}},     {2, -1, 0, {92, 0, 0, -92}},
                             {-11, 1, 1, {45.1, 45.1, 0, 0}}, {-11, 1, 1, {45.2, 0, 45.2, 0}},
                             {11, 1, 1, {45.3, 0, -45.3, 0}}, {11, 1, 1, {45.4, -45.4, 0, 0}},
                             {23, 2, 1, {1, 0, 0, 0}},        {23, 2, 1, {2, 0, 0, 0}}};
  const char *plain = "p p > l+ l- l+ l-", *chain = "p p > z z, z > l+ l-";
  char order[16];
  assert_int_equal(match(plain, 1, event, 6, order), 0);
  assert_string_equal(order, "213546");
  assert_int_equal(match(chain, 1, event, 6, order), 0);
  assert_string_equal(order, "213645");
  assert_int_equal(match(chain, 1, event, 5, order), -1);

  event[2].mother = event[4].mother = 7;
  event[3].mother = event[5].mother = 8;
  assert_int_equal(match(chain, 1, event, 8, order), 0);
  assert_string_equal(order, "213546");
  event[6].mother = 7;
  event[7].mother = 99;
  event[2].momentum[1] = NAN;
  assert_int_equal(match(chain, 1, event, 8, order), 0);

  const char *two = "u u~ > z z @5, z > e+ e-; u u~ > e+ e- e+ e- @7";
  assert_int_equal(match(two, 5, event, 8, order), 0);
  assert_int_equal(match(two, 7, event, 8, order), 1);
  assert_int_equal(match("define q = u u~; q{L} q > 2e+ 2e-", 1, event, 8, order), 1);
  assert_string_equal(order, "123456");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lists_are_madgraphs),
      cmocka_unit_test(names_follow_the_model_and_the_definitions),
      cmocka_unit_test(pasted_texts_mean_their_process),
      cmocka_unit_test(bad_texts_are_refused_by_name),
      cmocka_unit_test(events_find_their_subprocess_and_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
