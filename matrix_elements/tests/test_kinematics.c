/* Boosts, rotations and both kinds of phase space, with the traps on. */
#include <fenv.h>

#include "fpe/me_kinematics.h"
#include "matrix_elements/kinematics/channel_map.h"
#include "matrix_elements/kinematics/extreme.h"
#include "matrix_elements/tests/support.h"

static void assert_momentum(const momentum got, const momentum expected, double tolerance) {
  for (int i = 0; i < 4; i++)
    if (fabs(got[i] - expected[i]) > tolerance)
      fail_msg("component %d is %.17g, not %.17g", i, got[i], expected[i]);
}

static void assert_physical(const fpe_me_info *info, momentum *p, double tolerance) {
  momentum balance = {0};
  double energy = p[0][0] + p[1][0];
  for (int leg = 0; leg < info->legs; leg++) {
    double on_shell = hypot(info->mass[leg], sqrt(momentum_length_squared(p[leg])));
    assert_true(fabs(p[leg][0] - on_shell) <= tolerance * energy);
    for (int i = 0; i < 4; i++)
      balance[i] += leg < info->incoming ? p[leg][i] : -p[leg][i];
  }
  assert_momentum(balance, (momentum){0}, tolerance * energy);
}

static void rotxxx_and_boost_give_known_values(void **state) {
  (void)state;
  const momentum p = {9, 1, 2, 3};
  const momentum rotations[][2] = {
      {{1, 0, 0, 5}, {9, 1, 2, 3}},      {{1, 0, 0, -5}, {9, -1, -2, -3}},
      {{1, 0, 0, 0}, {9, 1, 2, 3}},      {{1, 7, 0, 0}, {9, 3, 2, -1}},
      {{1, 0, 3, 4}, {9, -2, 2.6, 1.8}}, {{1, 1e-170, 0, 1}, {9, 1, 2, 3}}};
  momentum out;
  for (size_t i = 0; i < COUNT(rotations); i++) {
    fpe_me_rotxxx(p, rotations[i][0], out);
    assert_momentum(out, rotations[i][1], 1e-15);
  }
  fpe_me_boost(p, (momentum){5, 0, 0, 3}, 4, out);
  assert_momentum(out, (momentum){13.5, 1, 2, 10.5}, 1e-15);
  fpe_me_boost(out, (momentum){5, 0, 0, -3}, 4, out);
  assert_momentum(out, p, 1e-15);
  fpe_me_boost(p, (momentum){0}, 0, out);
  assert_momentum(out, p, 0);
}

static void the_ends_of_the_range_raise_nothing(void **state) {
  (void)state;
  const double sizes[] = {0, 1e-50, -1e-50, 1, -1e50, 1e50};
  fpe_me_random random = {1};
  for (int trial = 0; trial < 20000; trial++) {
    double x[12];
    for (size_t i = 0; i < COUNT(x); i++)
      x[i] = sizes[(int)(fpe_me_random_uniform(&random) * 6)];
    fpe_me_info info = {.legs = 3 + trial % 8, .incoming = 1 + trial / 8 % 2};
    info.mass[0] = fabs(x[9]);
    info.mass[2] = fabs(x[10]);
    momentum p[FPE_ME_MAX_LEGS];
    assert_true(fpe_me_rambo(&random, &info, fabs(x[11]), p[0]) >= 0);
    fpe_me_rotxxx(x, x + 4, p[0]);
    fpe_me_boost(x, x + 4, fabs(x[8]), p[1]);
  }
}

static void massless_rambo_has_the_volume_of_phase_space(void **state) {
  (void)state;
  fpe_me_random random = {1};
  for (int n = 2; n <= 8; n++) {
    fpe_me_info info = {.legs = n + 2, .incoming = 2};
    momentum p[FPE_ME_MAX_LEGS];
    double volume = pow(2 * M_PI, 4 - 3 * n) * pow(M_PI / 2, n - 1) * pow(100, 2 * n - 4) /
                    (tgamma(n) * tgamma(n - 1));
    double energy_sum = 0, z_sum = 0;
    for (int event = 0; event < 4000; event++) {
      assert_close("weight", fpe_me_rambo(&random, &info, 100, p[0]), volume, 1e-13);
      assert_physical(&info, p, 1e-15);
      energy_sum += p[2][0];
      z_sum += pow(p[n + 1][3] / p[n + 1][0], 2);
    }
    assert_close("mean energy", energy_sum / 4000, 100.0 / n, 0.04);
    assert_close("mean cos^2", z_sum / 4000, 1.0 / 3, 0.06);
  }
}

typedef struct mean {
  double value, variance;
} mean;

/* The integral of a lopsided function: with RAMBO if `map` is NULL. */
static mean integral(const fpe_me_info *info, const channel_map *map, double energy, int points) {
  static fpe_me_random random = {1};
  double sum = 0, squares = 0;
  for (int i = 0; i < points; i++) {
    momentum p[FPE_ME_MAX_LEGS];
    double point[CHANNEL_MAP_DIMENSION_LIMIT];
    for (int axis = 0; axis < channel_map_dimensions(info); axis++)
      point[axis] = fpe_me_random_uniform(&random);
    double weight =
        map ? channel_map_draw(map, point, p) : fpe_me_rambo(&random, info, energy, p[0]);
    assert_physical(info, p, map ? 1e-10 : 1e-15);
    weight *= p[2][0] + p[2][3] + 0.5 * p[info->legs - 1][1];
    sum += weight / points;
    squares += weight * weight / points;
  }
  return (mean){sum, (squares - sum * sum) / points};
}

static void every_channel_covers_what_rambo_does(void **state) {
  (void)state;
  const char *const texts[] = {"g g > t t~ g", "u d~ > e+ ve b b~", "w+ t~ > b~ h z",
                               "t > b u d~ g"};
  fpe_me_model *model = model_with(NULL);
  for (size_t i = 0; i < COUNT(texts); i++) {
    fpe_me_process *process = plan(texts[i], (fpe_me_options){.channels = true}, NULL);
    const fpe_me_info *info = fpe_me_process_info(process);
    double energy = process_energy(info, 500);
    mean flat = integral(info, NULL, energy, 50000);
    for (size_t channel = 0; channel <= info->numbering.channel_count; channel++) {
      channel_map map;
      channel_map_build(&map, info, model, false, channel, energy);
      map.scale = 100;
      mean shaped = integral(info, &map, energy, 30000);
      double error = sqrt(flat.variance + shaped.variance) / flat.value;
      assert_true(error < 0.04);
      assert_close(texts[i], shaped.value, flat.value, 4.5 * error);
    }
    fpe_me_process_destroy(process);
  }
  fpe_me_model_destroy(model);
}

static void extreme_events_are_what_they_claim(void **state) {
  (void)state;
  const fpe_me_info info = {.legs = 6, .incoming = 2, .mass = {0, 0, 173, 173}};
  fpe_me_random random = {1};
  for (extreme_kind kind = EXTREME_ORDINARY; kind <= EXTREME_BOOSTED; kind++) {
    bool on_beam = false, at_rest = false, soft = false, collinear = false;
    for (int event = 0; event < 1000; event++) {
      momentum p[6];
      extreme_draw(&random, &info, kind, p[0]);
      assert_physical(&info, p, kind == EXTREME_BOOSTED ? 1e-9 : 1e-14);
      on_beam |= p[4][1] == 0 && p[4][0] > 0;
      at_rest |= momentum_length_squared(p[2]) == 0;
      soft |= p[4][0] > 0 && p[4][0] < 1e-10 * p[5][0];
      collinear |= fabs(p[4][1] * p[5][3] - p[4][3] * p[5][1]) < 1e-11 * fabs(p[4][1] * p[5][3]);
    }
    assert_true(on_beam == (kind == EXTREME_BEAM) && at_rest == (kind == EXTREME_REST));
    assert_true(soft == (kind == EXTREME_SOFT) && (collinear || kind != EXTREME_COLLINEAR));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(rotxxx_and_boost_give_known_values),
                                     cmocka_unit_test(the_ends_of_the_range_raise_nothing),
                                     cmocka_unit_test(massless_rambo_has_the_volume_of_phase_space),
                                     cmocka_unit_test(every_channel_covers_what_rambo_does),
                                     cmocka_unit_test(extreme_events_are_what_they_claim)};
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
