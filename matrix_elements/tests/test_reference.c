/* The engine against MadGraph: the values in reference/, and madgraph4gpu's published ones. Those
 * are sought in ../shared/reference, and, if $FPE_PEER names a checkout's epochX/cudacpp, all of
 * that project's are compared in its own numbering. */
#include <glob.h>
#include <unistd.h>

#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/madevent/subprocess.h"
#include "matrix_elements/tests/support.h"

enum { EVENTS = 512, DUMP_BATCH = 256, CHANNEL_RUN = 32 };

/* A second build of this file tests the emulated device, which has no widths. It is slow, so
 * without a peer it takes only as many events of a dump as make up this work. */
#ifndef DEVICE
#define DEVICE FPE_ME_CPU
#endif
#define FOR_EACH_WIDTH(isa)                                                                        \
  FOR_EACH_ISA(isa) if (DEVICE == FPE_ME_CPU || (isa) == FPE_ME_ISA_SCALAR)
static const double emulated_flops = 3e6;

/* `line` is what follows the process. */
static void committed_event_compare(const char *text, char *line) {
  oracle_parameters parameters = oracle_defaults;
  parameters.yukawa[6] = strtod(line, &line);
  const double kept = strtod(line, &line), dropped = strtod(line, &line);
  double momenta[4 * FPE_ME_MAX_LEGS];
  for (size_t i = 0; i < COUNT(momenta); i++)
    momenta[i] = strtod(line, &line);
  assert_true(kept > 0 && dropped > 0);
  for (int keeps = 0; keeps < 2; keeps++)
    FOR_EACH_WIDTH(isa) {
      parameters.t_channel_widths = keeps;
      fpe_me_process *process =
          plan(text, (fpe_me_options){.isa = isa, .device = DEVICE}, &parameters);
      assert_close(text, evaluate_one(process, momenta), keeps ? kept : dropped, 1e-10);
      fpe_me_process_destroy(process);
    }
}

/* The emulated device compiles a kernel for each small process, so it takes only the first few. */
static void committed_values_match_at_every_width(void **state) {
  (void)state;
  const int wanted = DEVICE == FPE_ME_CPU ? 42 : 10;
  char line[PATH_MAX];
  snprintf(line, sizeof line, "%s/matrix_elements/tests/reference/madgraph.txt",
           getenv("FPE_SOURCE_DIR"));
  FILE *file = fopen(line, "r");
  assert_non_null(file);
  int compared = 0;
  while (compared < wanted && fgets(line, sizeof line, file)) {
    if (*line == '#')
      continue;
    char *rest = line;
    const char *text = strsep(&rest, ":");
    assert_non_null(rest);
    committed_event_compare(text, rest);
    compared++;
  }
  fclose(file);
  assert_int_equal(compared, wanted);
}

/* The dumps' random numbers: minstd_rand, two draws to a double, seeded anew for each batch. */
static void randoms_fill(double *randoms, uint64_t seed) {
  const double range = 2147483646;
  uint64_t state = 0;
  for (int i = 0; i < EVENTS; i++) {
    state = i % DUMP_BATCH ? state : seed + (uint64_t)(i / DUMP_BATCH);
    uint64_t low = state * 48271 % 2147483647;
    state = low * 48271 % 2147483647;
    randoms[i] = ((double)(low - 1) + (double)(state - 1) * range) / (range * range);
  }
}

static sample dump_read(const char *path, const fpe_me_info *info) {
  sample dump = sample_create(info, EVENTS);
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  for (size_t i = 0; i < EVENTS; i++) {
    assert_int_equal(fscanf(file, " Event %*d Batch %*d"), 0);
    for (double *p = sample_event(&dump, i); p < sample_event(&dump, i + 1); p += 4)
      assert_int_equal(fscanf(file, "%*d %lf %lf %lf %lf", p, p + 1, p + 2, p + 3), 4);
    assert_int_equal(fscanf(file, " ME %lf ChanId %d SelHel %d SelCol %d", &dump.values[i],
                            &dump.channels[i], &dump.helicities[i], &dump.flows[i]),
                     4);
    dump.gs[i] = 1.2177157847767195;
  }
  fclose(file);
  randoms_fill(dump.helicity_random, 1338);
  randoms_fill(dump.flow_random, 1339);
  return dump;
}

/* Returns the worst relative difference. A flow is checked only if `flows` is set. */
static double dump_compare(const char *path, const fpe_me_process *process, const sample *dump,
                           bool channels, bool flows) {
  const fpe_me_info *info = fpe_me_process_info(process);
  sample got = sample_create(info, EVENTS);
  const double most = info->gpu && !getenv("FPE_PEER") ? 1 + emulated_flops / info->flops : EVENTS;
  fpe_me_batch batch = sample_full_batch(dump, 0, (size_t)fmin(most, EVENTS));
  batch.channels = channels ? dump->channels : NULL;
  batch.values = got.values;
  batch.helicities = got.helicities;
  batch.flows = got.flows;
  evaluate(process, batch);
  double worst = 0;
  for (size_t i = 0; i < batch.count; i++) {
    assert_close(path, got.values[i], dump->values[i],
                 info->precision == FPE_ME_FLOAT   ? 3e-3
                 : info->precision == FPE_ME_MIXED ? 1e-6
                                                   : 1e-9);
    worst = fmax(worst, relative_difference(got.values[i], dump->values[i]));
    if (info->precision != FPE_ME_FLOAT &&
        (got.helicities[i] != dump->helicities[i] || (flows && got.flows[i] != dump->flows[i])))
      fail_msg("%s, event %zu: helicity %d and flow %d, not %d and %d", path, i, got.helicities[i],
               got.flows[i], dump->helicities[i], dump->flows[i]);
  }
  sample_free(&got);
  return worst;
}

/* MadGraph's order: the last leg is fastest, and a leg descends if it is an incoming fermion, an
 * outgoing antifermion or an outgoing W-. */
static int8_t *helicities_order(const fpe_me_info *info) {
  size_t legs = (size_t)info->legs;
  int8_t *table = malloc(info->numbering.helicity_count * legs);
  for (size_t row = 0; row < info->numbering.helicity_count; row++)
    for (int leg = info->legs - 1, rest = (int)row; leg >= 0; leg--) {
      int pdg = info->pdg[leg], states = abs(pdg) == 24 ? 3 : 2, state = rest % states;
      bool descends = leg < info->incoming ? pdg > 0 && pdg < 21 : pdg < 0;
      table[row * legs + (size_t)leg] =
          (int8_t)((descends ? -1 : 1) * (states == 3 ? state - 1 : 2 * state - 1));
      rest /= states;
    }
  return table;
}

/* Without a P* directory, a diagram's channel is the one that gives its first event's value. */
static void channels_identify(const fpe_me_process *process, sample *dump) {
  const fpe_me_info *info = fpe_me_process_info(process);
  sample trial = sample_create(info, info->numbering.channel_count);
  for (size_t first = 0; first < EVENTS; first += CHANNEL_RUN) {
    for (size_t i = 0; i < trial.count; i++) {
      memcpy(sample_event(&trial, i), sample_event(dump, first), trial.event_size * sizeof(double));
      trial.channels[i] = (int32_t)i + 1;
    }
    evaluate(process, sample_full_batch(&trial, 0, trial.count));
    size_t best = 0;
    for (size_t i = 0; i < trial.count; i++)
      if (fabs(trial.values[i] - dump->values[first]) <
          fabs(trial.values[best] - dump->values[first]))
        best = i;
    for (size_t i = first; i < first + CHANNEL_RUN; i++)
      dump->channels[i] = (int32_t)best + 1;
  }
  sample_free(&trial);
}

static void shared_dumps_compare(const char *directory, const char *name, const char *text) {
  oracle_parameters parameters = oracle_defaults;
  parameters.t_channel_widths = true;
  if (strstr(name, "no_b_mass"))
    parameters.mass[5] = parameters.yukawa[5] = 0;
  fpe_me_options options = {.channels = true};
  fpe_me_process *process = plan(text, options, &parameters);
  const fpe_me_info *info = fpe_me_process_info(process);
  char paths[2][PATH_MAX];
  sample dumps[2];
  for (int i = 0; i < 2; i++) {
    snprintf(paths[i], PATH_MAX, "%s/dump_CPUTest.Sigma_sm_%s.txt%s", directory, name,
             i ? "2" : "");
    dumps[i] = dump_read(paths[i], info);
  }
  channels_identify(process, &dumps[1]);
  int8_t *helicities = helicities_order(info);
  options.numbering = info->numbering;
  options.numbering.helicities = helicities;

  for (options.precision = FPE_ME_DOUBLE; options.precision <= FPE_ME_FLOAT; options.precision++)
    FOR_EACH_WIDTH(isa) {
      options.isa = isa;
      options.device = DEVICE;
      fpe_me_process *variant = plan(text, options, &parameters);
      for (int i = 0; i < 2; i++)
        dump_compare(paths[i], variant, &dumps[i], i, false);
      fpe_me_process_destroy(variant);
    }
  free(helicities);
  sample_free(&dumps[0]);
  sample_free(&dumps[1]);
  fpe_me_process_destroy(process);
}

static void shared_values_match_at_every_width(void **state) {
  (void)state;
  const char *const cases[][2] = {{"epem_mupmum", "e+ e- > mu+ mu-"},
                                  {"gg_ttx", "g g > t t~"},
                                  {"gg_ttxg", "g g > t t~ g"},
                                  {"gg_ttxgg", "g g > t t~ g g"},
                                  {"gg_ttxggg", "g g > t t~ g g g"},
                                  {"gu_ttxu", "g u > t t~ u"},
                                  {"gu_ttxgu", "g u > t t~ g u"},
                                  {"uu_ttxuu", "u u > t t~ u u"},
                                  {"uux_ttxg", "u u~ > t t~ g"},
                                  {"uux_ttxuux", "u u~ > t t~ u u~"},
                                  {"no_b_mass_udx_ttxwp", "u d~ > t t~ w+"},
                                  {"no_b_mass_gu_ttxwpd", "g u > t t~ w+ d"}};
  char directory[PATH_MAX / 2];
  snprintf(directory, sizeof directory, "%s/../shared/reference", getenv("FPE_SOURCE_DIR"));
  if (access(directory, R_OK) != 0) {
    puts("skipped: there is no ../shared/reference");
    skip();
  }
  for (size_t i = 0; i < COUNT(cases); i++)
    shared_dumps_compare(directory, cases[i][0], cases[i][1]);
}

/* Of the directories named for a dump's model and process, the first that the engine runs. */
static fpe_me_process *peer_plan(const char *peer, const char *path, fpe_me_isa isa,
                                 subprocess *sub) {
  static const char *const models[][2] = {{"Sigma_sm_no_b_mass_", "nobm"},
                                          {"Sigma_sm_", "[egp]"},
                                          {"Sigma_heft_", "heft"},
                                          {"Sigma_MSSM_SLHA2_", "susy"},
                                          {"_MwScheme_UFO_", "smeft"}};
  size_t model = 0;
  while (model + 1 < COUNT(models) && !strstr(path, models[model][0]))
    model++;
  const char *name = strstr(path, models[model][0]);
  assert_non_null(name);
  name += strlen(models[model][0]);
  char pattern[PATH_MAX];
  snprintf(pattern, sizeof pattern, "%s/%s*.mad/SubProcesses/P[0-9]_%.*s", peer, models[model][1],
           (int)strcspn(name, "."), name);
  glob_t found;
  assert_int_equal(glob(pattern, 0, NULL, &found), 0);
  fpe_me_process *process = NULL;
  fpe_me_error error;
  fpe_me_code code = FPE_ME_UNSUPPORTED;
  for (size_t i = 0; i < found.gl_pathc && code; i++) {
    subprocess_free(sub);
    code = subprocess_plan(sub, found.gl_pathv[i], NULL,
                           (fpe_me_options){.isa = isa, .device = DEVICE}, &process, &error);
  }
  globfree(&found);
  assert_succeeds(code, &error);
  return process;
}

static void every_dump_of_a_peer_matches(void **state) {
  (void)state;
  const char *peer = getenv("FPE_PEER");
  if (!peer) {
    puts("skipped: FPE_PEER does not name the epochX/cudacpp of a madgraph4gpu checkout");
    skip();
    return;
  }
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/CODEGEN/PLUGIN/CUDACPP_SA_OUTPUT/test/ref/*Sigma_*.txt2", peer);
  glob_t found; /* A dump with no .txt2 is older, and its parameters are not known. */
  assert_int_equal(glob(path, 0, NULL, &found), 0);
  double worst = 0;
  for (size_t i = 0; i < 2 * found.gl_pathc; i++) {
    bool channels = i % 2;
    const char *name = found.gl_pathv[i / 2];
    snprintf(path, sizeof path, "%.*s", (int)strlen(name) - !channels, name);
    FOR_EACH_WIDTH(isa) {
      subprocess sub = {0};
      fpe_me_process *process = peer_plan(peer, path, isa, &sub);
      sample dump = dump_read(path, fpe_me_process_info(process));
      for (size_t event = 0; event < EVENTS; event++)
        dump.channels[event] = table_look_up(&sub.channel_of_diagram, dump.channels[event]);
      worst = fmax(worst, dump_compare(path, process, &dump, channels, channels));
      sample_free(&dump);
      subprocess_free(&sub);
      fpe_me_process_destroy(process);
    }
  }
  printf("%zu dumps match to %.1e\n", 2 * found.gl_pathc, worst);
  globfree(&found);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(committed_values_match_at_every_width),
                                     cmocka_unit_test(shared_values_match_at_every_width),
                                     cmocka_unit_test(every_dump_of_a_peer_matches)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
