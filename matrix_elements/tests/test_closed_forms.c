/* The engine against textbook formulas, and against symmetries that no formula is needed for. */
#include "matrix_elements/kinematics/momenta.h"
#include "matrix_elements/tests/support.h"

enum { EVENTS = 20 };

typedef struct point {
  const momentum *p;
  double s, t, u; /* of a 2 -> 2 event */
  double n, gs2, e2, sin2, w_mass, vev;
} point;

static double dot(const momentum a, const momentum b) {
  return a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3];
}

static double sq(double x) {
  return x * x;
}

static oracle_parameters without_widths(void) {
  oracle_parameters parameters = oracle_defaults;
  memset(parameters.width, 0, sizeof parameters.width);
  return parameters;
}

static double muon_pair(const point *x) {
  double left = x->sin2 - 0.5, right = x->sin2;
  double z = x->s / (x->s - sq(91.188)) / (x->sin2 * (1 - x->sin2));
  return sq(x->e2 / x->s) * (sq(x->u) * (sq(1 + left * left * z) + sq(1 + right * right * z)) +
                             2 * sq(x->t) * sq(1 + left * right * z));
}

static double bhabha(const point *x) {
  return 2 * sq(x->e2) * (sq(x->u / x->s + x->u / x->t) + sq(x->t / x->s) + sq(x->s / x->t));
}

static double two_photons(const point *x) {
  return sq(x->e2) * (x->u / x->t + x->t / x->u);
}

static double higgs_strahlung(const point *x) {
  double z2 = sq(91.188), couplings = sq(x->sin2 - 0.5) + sq(x->sin2);
  return sq(x->e2 / (x->sin2 * (1 - x->sin2))) * couplings / 4 *
         (x->s * z2 + (z2 - x->t) * (z2 - x->u)) / sq(x->s - z2);
}

static double higgs_scattering(const point *x) {
  double h2 = sq(125), poles = 1 / (x->s - h2) + 1 / (x->t - h2) + 1 / (x->u - h2);
  return sq(3 * h2 / sq(x->vev) * (1 + 3 * h2 * poles)) / 2;
}

static double w_and_gluon(const point *x) {
  return x->gs2 * x->e2 / x->sin2 * (sq(x->n) - 1) / (4 * sq(x->n)) *
         (sq(x->t) + sq(x->u) + 2 * x->s * sq(x->w_mass)) / (x->t * x->u);
}

static double higgs_decay(const point *x) {
  return 2 * x->n * sq(4.7 / x->vev) * (sq(125) - 4 * sq(4.7));
}

static double w_production(const point *x) {
  return x->e2 / x->sin2 * sq(x->w_mass) / (4 * x->n);
}

static double identical_quarks(const point *x) {
  double s2 = sq(x->s), t2 = sq(x->t), u2 = sq(x->u);
  return sq(x->gs2) * (sq(x->n) - 1) / (4 * sq(x->n)) *
         ((s2 + u2) / t2 + (s2 + t2) / u2 - 2 / x->n * s2 / (x->t * x->u));
}

static double top_pair(const point *x) {
  double tau1 = 2 * dot(x->p[0], x->p[2]) / x->s, tau2 = 1 - tau1, rho = 4 * sq(173) / x->s;
  double v = sq(x->n) - 1;
  return sq(x->gs2) / (2 * v * x->n) * (v / (tau1 * tau2) - 2 * sq(x->n)) *
         (sq(tau1) + sq(tau2) + rho - sq(rho) / (4 * tau1 * tau2));
}

static double four_gluons(const point *x) {
  return sq(x->gs2) * 2 * sq(x->n) / (sq(x->n) - 1) *
         (3 - x->t * x->u / sq(x->s) - x->s * x->u / sq(x->t) - x->s * x->t / sq(x->u));
}

/* Parke and Taylor's, which is exact for five gluons. */
static double five_gluons(const point *x) {
  double fourth_powers = 0, orderings = 0;
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < i; j++)
      fourth_powers += sq(sq(2 * dot(x->p[i], x->p[j])));
  for (int code = 0; code < 256; code++) {
    int order[6] = {4, code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6, 4}, seen = 0;
    double product = 1;
    for (int i = 0; i < 5; i++) {
      seen |= 1 << order[i];
      product *= 2 * dot(x->p[order[i]], x->p[order[i + 1]]);
    }
    orderings += seen == 31 ? 1 / product : 0;
  }
  return 2 * pow(x->gs2 * x->n, 3) / (4 * (sq(x->n) - 1) * 6) * fourth_powers * orderings;
}

static const struct form {
  const char *text;
  double (*value)(const point *);
  int most_colours;
} forms[] = {{"e+ e- > mu+ mu-", muon_pair, 2},   {"e+ e- > e+ e- / z", bhabha, 2},
             {"e+ e- > a a", two_photons, 2},     {"e+ e- > z h", higgs_strahlung, 2},
             {"h h > h h", higgs_scattering, 2},  {"u d~ > w+ g", w_and_gluon, 32},
             {"h > b b~", higgs_decay, 32},       {"u d~ > w+", w_production, 32},
             {"u u > u u", identical_quarks, 32}, {"g g > t t~", top_pair, 32},
             {"g g > g g", four_gluons, 32},      {"g g > g g g", five_gluons, 32}};

static void form_compare(const struct form *form, int colours, fpe_me_isa isa) {
  const oracle_parameters parameters = without_widths();
  fpe_me_process *process =
      plan(form->text, (fpe_me_options){.colours = colours, .isa = isa}, &parameters);
  const fpe_me_info *info = fpe_me_process_info(process);
  sample events = sample_create(info, EVENTS + 1); /* one to spare, for p[3] of a 2 -> 1 event */
  sample_draw(&events, &(fpe_me_random){(uint64_t)colours}, info, 1);
  evaluate(process, sample_batch(&events, 0, EVENTS));

  point x = {.n = colours, .e2 = 4 * M_PI / 132.507, .vev = 1 / sqrt(M_SQRT2 * 1.16639e-5)};
  x.sin2 = (1 - sqrt(1 - x.e2 * sq(x.vev / 91.188))) / 2;
  x.w_mass = 91.188 * sqrt(1 - x.sin2);
  for (size_t i = 0; i < EVENTS; i++) {
    const momentum *p = x.p = (const momentum *)sample_event(&events, i);
    x.gs2 = sq(events.gs[i]);
    x.s = sq(p[0][0] + p[1][0]);
    x.t = sq(info->mass[0]) + sq(info->mass[2]) - 2 * dot(p[0], p[2]);
    x.u = sq(info->mass[0]) + sq(info->mass[3]) - 2 * dot(p[0], p[3]);
    assert_close(form->text, events.values[i], form->value(&x), 1e-10);
  }
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static void closed_forms_hold(void **state) {
  (void)state;
  for (size_t i = 0; i < COUNT(forms); i++) {
    FOR_EACH_ISA(isa) {
      form_compare(&forms[i], 3, isa);
    }
    for (int colours = 2; colours <= forms[i].most_colours; colours++)
      form_compare(&forms[i], colours, FPE_ME_ISA_BEST);
  }
}

/* The relative change of a value when its event is rotated and boosted. */
static double frame_dependence(const char *text, const oracle_parameters *parameters) {
  fpe_me_process *process = plan(text, (fpe_me_options){0}, parameters);
  const fpe_me_info *info = fpe_me_process_info(process);
  momentum p[FPE_ME_MAX_LEGS];
  fpe_me_rambo(&(fpe_me_random){7}, info, 1200, p[0]);
  double before = evaluate_one(process, p[0]);
  for (int leg = 0; leg < info->legs; leg++) {
    fpe_me_rotxxx(p[leg], (momentum){0, 1, -2, 0.5}, p[leg]);
    fpe_me_boost(p[leg], (momentum){sqrt(7), 2, 1, -1}, 1, p[leg]);
  }
  double after = evaluate_one(process, p[0]);
  fpe_me_process_destroy(process);
  assert_true(before > 0);
  return fabs(after / before - 1);
}

/* Massless polarisations have no time component in the frame given, so a boost adds a multiple of
 * its momentum to each. Only a gauge-invariant amplitude keeps its value. */
static void amplitudes_are_gauge_invariant(void **state) {
  (void)state;
  const oracle_parameters parameters = without_widths();
  const char *const texts[] = {"g g > t t~ g",         "g g > t t~ g g g",
                               "g g > t t~ g g g g",   "g g > g g g g g",
                               "g u > t t~ u g a",     "a a > w+ w- a",
                               "e+ e- > w+ w- a a",    "g g > t t~ b b~ h",
                               "u d~ > e+ ve a g g",   "g g > e+ ve mu- vm~ b b~",
                               "u u~ > d d~ s s~ c c~"};
  for (size_t i = 0; i < COUNT(texts); i++)
    assert_close(texts[i], 1 + frame_dependence(texts[i], &parameters), 1, 1e-10);
  oracle_parameters with_widths = oracle_defaults; /* a fixed top width breaks it */
  with_widths.t_channel_widths = true;
  assert_true(frame_dependence("g g > t t~ g", &with_widths) > 1e-7);
}

/* Terms that grow as E^4 and E^2 cancel only if the gauge and Higgs couplings fit together. */
static void vector_boson_scattering_stays_bounded(void **state) {
  (void)state;
  const oracle_parameters parameters = without_widths();
  const char *const texts[] = {"w+ w- > w+ w-", "w+ z > w+ z", "z z > h h", "t t~ > w+ w-",
                               "w+ w- > w+ w- / h"};
  for (size_t i = 0; i < COUNT(texts); i++) {
    fpe_me_process *process = plan(texts[i], (fpe_me_options){0}, &parameters);
    double values[2], momenta[16];
    for (int step = 0; step < 2; step++) {
      fpe_me_rambo(&(fpe_me_random){3}, fpe_me_process_info(process), step ? 1e5 : 1e4, momenta);
      values[step] = evaluate_one(process, momenta);
    }
    if (strchr(texts[i], '/'))
      assert_true(values[1] > 1000 * values[0]);
    else
      assert_close(texts[i], values[1], values[0], 0.02);
    fpe_me_process_destroy(process);
  }
}

static fpe_me_process *plan_sharing(const char *text, bool share) {
  fpe_me_model *model = model_with(NULL);
  fpe_me_process *process;
  fpe_me_error error;
  assert_succeeds(fpe_me_model_set(model, "yukawa", 15, 0, &error), &error);
  fpe_me_model_set_shared_channels(model, share);
  const fpe_me_options options = {.channels = true};
  assert_succeeds(fpe_me_process_create(model, text, &options, &process, &error), &error);
  fpe_me_model_destroy(model);
  return process;
}

/* The sum of the squares of its channels' shares, which does not depend on their order. */
static double concentration(const char *text, bool share, size_t channels, double *momenta) {
  fpe_me_process *process = plan_sharing(text, share);
  const fpe_me_info *info = fpe_me_process_info(process);
  assert_int_equal(info->numbering.channel_count, channels);
  fpe_me_rambo(&(fpe_me_random){5}, info, 200, momenta);
  double whole = evaluate_one(process, momenta), sum = 0, part;
  for (int32_t channel = 1; (size_t)channel <= channels; channel++) {
    evaluate(process, (fpe_me_batch){1, momenta, .channels = &channel, .values = &part});
    sum += sq(part / whole);
  }
  fpe_me_process_destroy(process);
  return sum;
}

static void diagrams_that_look_alike_share_a_channel(void **state) {
  (void)state;
  double momenta[4 * FPE_ME_MAX_LEGS], sum = 0, squares = 0;
  const double found = concentration("e+ e- > e+ e-", true, 3, momenta);
  const char *const channels[] = {"e+ mu- > e+ mu-", "e+ e- > mu+ mu- / z", "e+ e- > mu+ mu- / a"};
  for (size_t i = 0; i < COUNT(channels); i++) {
    fpe_me_process *process = plan(channels[i], (fpe_me_options){0}, NULL);
    sum += evaluate_one(process, momenta);
    squares += sq(evaluate_one(process, momenta));
    fpe_me_process_destroy(process);
  }
  assert_close("Bhabha scattering", found, squares / sq(sum), 1e-12);

  /* The Higgs boson adds nothing to the Z's channels. Seven legs take another way to the others'.
   */
  const char *text = "ta+ ta- > ta+ ta- a a a / a";
  assert_close(text, concentration(text, true, 360, momenta),
               concentration(text, false, 480, momenta), 1e-10);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(closed_forms_hold),
                                     cmocka_unit_test(amplitudes_are_gauge_invariant),
                                     cmocka_unit_test(diagrams_that_look_alike_share_a_channel),
                                     cmocka_unit_test(vector_boson_scattering_stays_bounded)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
