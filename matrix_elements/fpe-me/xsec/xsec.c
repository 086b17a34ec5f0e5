/* Single-diagram enhancement, as in madevent: the integral is the sum over channels of |M|^2 times
 * the channel's weight, and each term has its own phase space and its own VEGAS grid. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/fpe-me/xsec/poles.h"
#include "matrix_elements/fpe-me/xsec/vegas.h"
#include "matrix_elements/kinematics/channel_map.h"

enum { BATCH = 1024, LEAST_EVENTS = 1000, LEAST_ITERATIONS = 4 };
static const double picobarns_gev2 = 0.3893793721e9;

typedef struct channel {
  channel_map map;
  pole_sides sides;
  vegas grid;
  double probability;
  double squares, points; /* of its weights before dividing by the probability, fading with age */
} channel;

typedef struct sums {
  double points, weights, squares;
} sums;

typedef struct integration {
  const fpe_me_process *process;
  const fpe_me_info *info;
  fpe_me_model *model;
  cuts cuts;
  double flux;
  size_t channel_count;
  channel *channels;
  double *cumulative; /* probabilities */
  vegas_axis *axes;
  fpe_me_random random;
  sample events;
  struct pending {
    channel *channel;
    double weight;
    uint8_t bins[CHANNEL_MAP_DIMENSION_LIMIT];
  } pending[BATCH];
  sums previous, current; /* iterations; the earlier ones only train */
  size_t drawn, passed, flagged;
} integration;

/* Both iterations count by their size. Weighing them by their errors would bias the result. */
static double estimate(const integration *self, double *error) {
  double points = self->previous.points + self->current.points;
  double mean = fpe_safe_div(self->previous.weights + self->current.weights, points, 0);
  double square = fpe_safe_div(self->previous.squares + self->current.squares, points, 0);
  *error = fpe_safe_sqrt(fpe_safe_div(square - mean * mean, points - 1, 0));
  return mean;
}

static void result_print(const integration *self, FILE *out) {
  double error, value = estimate(self, &error);
  fprintf(out, "%.6e +- %.1e %s (%.2g%%, %zu events)", value, error,
          self->info->incoming == 1 ? "GeV" : "pb", 100 * fpe_safe_div(error, fabs(value), 0),
          self->drawn);
}

static void probabilities_update(integration *self) {
  double total = 0, sum = 0, uniform = 1.0 / (double)self->channel_count;
  for (channel *each = self->channels; each < self->channels + self->channel_count; each++) {
    each->probability = fpe_safe_sqrt(fpe_safe_div(each->squares, each->points, 0));
    total += each->probability;
    each->squares /= 2;
    each->points /= 2;
  }
  for (size_t i = 0; i < self->channel_count; i++) {
    channel *each = &self->channels[i];
    each->probability = 0.8 * fpe_safe_div(each->probability, total, uniform) + 0.2 * uniform;
    self->cumulative[i] = sum += each->probability;
  }
}

static size_t channel_draw(integration *self) {
  double random = fpe_me_random_uniform(&self->random);
  size_t low = 0, high = self->channel_count - 1;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (self->cumulative[middle] > random)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* Draws up to `most` points, until a batch of them has passed the cuts. Returns how many passed. */
static size_t batch_draw(integration *self, size_t most) {
  size_t passed = 0;
  for (; most > 0 && passed < BATCH; most--) {
    size_t index = channel_draw(self);
    struct pending *next = &self->pending[passed];
    momentum *p = (momentum *)sample_event(&self->events, passed);
    double point[CHANNEL_MAP_DIMENSION_LIMIT];
    next->channel = &self->channels[index];
    next->weight = vegas_draw(&next->channel->grid, &self->random, point, next->bins);
    next->weight *= channel_map_draw(&next->channel->map, point, p) * self->flux;
    self->events.channels[passed] = (int32_t)index + 1;
    next->channel->points++;
    self->current.points++;
    self->drawn++;
    if (next->weight <= 0 || !cuts_pass(&self->cuts, p))
      continue;
    passed++;
    const propagator *pole = pole_crossed_find(&next->channel->sides, &next->channel->map, p);
    if (pole)
      die(EXIT_FAILURE,
          "the integral diverges: %s propagator of %s has no width, and goes on shell",
          pole->t_channel ? "a t-channel" : "an s-channel",
          fpe_me_model_particle_name(self->model, pole->pdg));
  }
  self->passed += passed;
  return passed;
}

static void batch_add(integration *self, size_t count) {
  fpe_me_batch batch = sample_batch(&self->events, 0, count);
  batch.channels = self->info->numbering.channel_count ? self->events.channels : NULL;
  process_evaluate(self->process, &batch);
  for (size_t i = 0; i < count; i++) {
    if (batch.statuses[i] >= FPE_ME_EVENT_SINGULAR) {
      self->flagged++;
      continue;
    }
    channel *from = self->pending[i].channel;
    double weight = self->pending[i].weight * batch.values[i];
    vegas_learn(&from->grid, self->pending[i].bins, weight);
    from->squares += weight * weight;
    weight /= from->probability;
    self->current.weights += weight;
    self->current.squares += weight * weight;
  }
}

static void iteration_run(integration *self, size_t points) {
  probabilities_update(self);
  for (size_t i = 0; i < self->channel_count; i++)
    vegas_refine(&self->channels[i].grid);
  self->previous = self->current;
  self->current = (sums){0};
  bool terminal = isatty(STDERR_FILENO);
  double shown = 0;
  for (size_t end = self->drawn + points; self->drawn < end;) {
    batch_add(self, batch_draw(self, end - self->drawn));
    if (terminal && seconds_now() - shown > 0.2) {
      shown = seconds_now();
      fputs("\r\033[K", stderr);
      result_print(self, stderr);
    }
  }
}

/* Iterations grow by half. The last one takes what is left. */
static void integrate(integration *self, size_t most_events, double accuracy) {
  size_t points = 4000 + 10 * self->channel_count;
  points = points < most_events / 16 ? points : most_events / 16;
  for (int iteration = 1; self->drawn < most_events; iteration++, points += points / 2) {
    size_t left = most_events - self->drawn;
    iteration_run(self, left < 2 * points ? left : points);
    double error, value = estimate(self, &error);
    if (iteration >= LEAST_ITERATIONS && self->passed >= LEAST_EVENTS &&
        error <= accuracy * fabs(value))
      break;
  }
  if (isatty(STDERR_FILENO))
    fputs("\r\033[K", stderr);
}

static void channels_create(integration *self, const engine_settings *engine, double energy) {
  size_t planned = self->info->numbering.channel_count;
  int dimensions = channel_map_dimensions(self->info);
  self->channel_count = planned ? planned : 1;
  self->channels = allocate(self->channel_count, sizeof *self->channels);
  self->cumulative = allocate(self->channel_count, sizeof *self->cumulative);
  self->axes = allocate(self->channel_count, (size_t)dimensions * sizeof *self->axes);
  for (size_t i = 0; i < self->channel_count; i++) {
    channel_map_build(&self->channels[i].map, self->info, self->model, engine->t_channel_widths,
                      planned ? i + 1 : 0, energy);
    vegas_start(&self->channels[i].grid, self->axes + i * (size_t)dimensions, dimensions);
  }
}

static bool has_pole_on_edge(const integration *self, bool despite_widths, char *advice) {
  for (size_t i = 0; i < self->channel_count; i++)
    if (pole_on_edge_find(&self->channels[i].map, &self->cuts, despite_widths, advice))
      return true;
  return false;
}

static void cuts_settle(integration *self, const char *legs) {
  cuts *given = &self->cuts;
  char advice[ADVICE_SIZE];
  cuts_legs_choose(given, self->info, self->model, legs);
  if (given->pt < 0 && given->eta < 0 && given->distance < 0 && given->mass < 0 &&
      has_pole_on_edge(self, true, advice)) {
    given->pt = 20;
    given->distance = 0.4;
  }
  if (has_pole_on_edge(self, false, advice))
    die(EXIT_FAILURE, "the integral diverges where %s", advice);
  if (!given->leg_count &&
      fmax(fmax(given->pt, given->eta), fmax(given->distance, given->mass)) > 0)
    die(EXIT_USAGE, "cuts leave out neutrinos, unless --legs names them");
  for (size_t i = 0; i < self->channel_count; i++)
    self->channels[i].map.scale = fmax(0, fmax(given->pt, given->mass));
}

static double energy_settle(const fpe_me_info *info, double energy) {
  if (info->legs - info->incoming < 2)
    die(EXIT_FAILURE, "a process with one outgoing leg has no phase space to integrate");
  energy = process_energy(info, energy);
  double threshold =
      info->incoming == 1 ? mass_sum(info->mass + 1, info->legs - 1) : process_threshold(info);
  if (energy <= threshold)
    die(EXIT_FAILURE, "%g GeV is not above the threshold, %g GeV", energy, threshold);
  if (energy < 1e-6 || energy > 1e9)
    die(EXIT_FAILURE, "the energy must be between 1e-6 and 1e9 GeV");
  return energy;
}

static int xsec_run(int argc, char **argv) {
  static integration self = {.cuts = {.pt = -1, .eta = -1, .distance = -1, .mass = -1}};
  engine_settings engine = {.options.channels = true};
  double energy = 1000, accuracy = -1, gs = -1;
  size_t most_events = 0, seed = 1;
  const char *legs = NULL;
  const command_option options[] = {
      {"energy", "GEV", "in the centre-of-mass frame (1000)", .real = &energy},
      {"pt", "GEV", "least transverse momentum", .real = &self.cuts.pt},
      {"eta", "X", "greatest |pseudorapidity|", .real = &self.cuts.eta},
      {"dr", "X", "least delta R of a pair", .real = &self.cuts.distance},
      {"mass", "GEV", "least invariant mass of a pair", .real = &self.cuts.mass},
      {"legs", "LIST", "the legs to cut, by number or name: 3,4 or t,t~", .text = &legs},
      {"bwcutoff", "WIDTHS", "how near its pole '$' vetoes a propagator (15)",
       .text = &engine.bwcutoff},
      {"accuracy", "X", "stop at this relative error (0.001)", .real = &accuracy},
      {"events", "N", "or after so many (1e7, or fewer for a large process)",
       .count = &most_events},
      {"seed", "N", "for the random numbers (1)", .count = &seed},
      {"gs", "X", "g_s (from the card's aS)", .real = &gs},
      {0}};
  const char *text =
      *command_parse(&command_xsec, argc, argv, options, TAKES_ALL, &engine, 1, 1).words;
  if (most_events && most_events < LEAST_EVENTS)
    die(EXIT_USAGE, "--events must be at least %d", LEAST_EVENTS);

  fpe_me_process *process = process_plan(&engine, text);
  const fpe_me_info *info = self.info = fpe_me_process_info(self.process = process);
  energy = energy_settle(info, energy);
  self.flux =
      info->incoming == 1
          ? 1 / (2 * energy)
          : fpe_safe_div(picobarns_gev2,
                         4 * energy * two_body_momentum(energy, info->mass[0], info->mass[1]), 0);
  self.random.state = seed;
  self.events = sample_create(info, BATCH);
  for (size_t i = 0; gs >= 0 && i < BATCH; i++)
    self.events.gs[i] = gs;
  self.model = model_load(&engine);
  channels_create(&self, &engine, energy);
  cuts_settle(&self, legs);
  printf("%s at %g GeV, ", text, energy);
  cuts_print(&self.cuts);
  fflush(stdout);

  integrate(&self, most_events ? most_events : (size_t)fmin(1e7, 1e4 + 1e12 / (1 + info->flops)),
            accuracy < 0 ? 1e-3 : accuracy);
  result_print(&self, stdout);
  putchar('\n');
  double error, value = estimate(&self, &error);
  if (accuracy >= 0 && error > accuracy * fabs(value))
    fprintf(stderr, "fpe-me: warning: the error is above --accuracy: give a larger --events\n");
  if (self.flagged)
    fprintf(stderr, "fpe-me: warning: %zu singular events were left out\n", self.flagged);
  if (!self.passed && cuts_any(&self.cuts))
    fputs("fpe-me: warning: no event passed the cuts\n", stderr);
  free(self.channels);
  free(self.cumulative);
  free(self.axes);
  sample_free(&self.events);
  fpe_me_model_destroy(self.model);
  fpe_me_process_destroy(process);
  return EXIT_SUCCESS;
}

const command command_xsec = {
    "xsec", "PROCESS", "Integrate a partonic cross section, or the width of a decay",
    "Without --legs, cuts apply to the massless outgoing legs other than neutrinos, or to\n"
    "the massive ones if there is none. If no cut is given, there are none where the\n"
    "integral is finite, and --pt 20 --dr 0.4 where it is not. It fails if the integral\n"
    "diverges all the same.\n",
    xsec_run};
