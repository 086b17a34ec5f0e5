#include "matrix_elements/fpe-me/command.h"

#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/lines.h"
#include "matrix_elements/hosts/bad_events.h"
#include "matrix_elements/hosts/option_words.h"

enum { OPTION_LIMIT = 32, FIRST_OPTION = 256 };

void die(int status, const char *format, ...) {
  fflush(stdout);
  va_list arguments;
  va_start(arguments, format);
  fputs("fpe-me: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(status);
}

void succeed(fpe_me_code code, const fpe_me_error *error) {
  if (code)
    die(EXIT_FAILURE, "%s", error->message);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory)
    die(EXIT_FAILURE, "out of memory for %zu items of %zu bytes", count, size);
  return memory;
}

fpe_me_model *model_load(const engine_settings *engine) {
  fpe_me_model *model;
  fpe_me_error error;
  fpe_me_masses masses = engine->complex_masses ? FPE_ME_COMPLEX_MASSES : FPE_ME_REAL_MASSES;
  succeed(fpe_me_model_open(engine->model, masses, &model, &error), &error);
  if (engine->card)
    succeed(fpe_me_model_read_card(model, engine->card, &error), &error);
  fpe_me_model_set_t_channel_widths(model, engine->t_channel_widths);
  if (engine->bwcutoff)
    succeed(
        fpe_me_model_set_bwcutoff(model, command_real_parse("bwcutoff", engine->bwcutoff), &error),
        &error);
  for (int i = 0; i < 2; i++)
    succeed(fpe_me_model_set_polarisation(model, i + 1, engine->polbeam[i] / 100, &error), &error);
  return model;
}

fpe_me_process *process_plan_on(const fpe_me_model *model, const engine_settings *engine,
                                const char *text) {
  fpe_me_process *process;
  fpe_me_error error;
  static bad_event_log bad_events = {.prefix = "fpe-me"};
  fpe_me_options options = engine->options;
  if (!options.on_replay)
    bad_event_log_attach(&bad_events, text, &options);
  fpe_me_code code = fpe_me_process_create(model, text, &options, &process, &error);
  if (code && options.channels) {
    options.channels = false;
    if (fpe_me_process_create(model, text, &options, &process, NULL) == FPE_ME_OK) {
      fprintf(stderr, "fpe-me: warning: %s; going on without channels\n", error.message);
      code = FPE_ME_OK;
    }
  }
  succeed(code, &error);
  return process;
}

fpe_me_process *process_plan(const engine_settings *engine, const char *text) {
  fpe_me_model *model = model_load(engine);
  fpe_me_process *process = process_plan_on(model, engine, text);
  fpe_me_model_destroy(model);
  return process;
}

fpe_me_subprocesses *subprocesses_list(const fpe_me_model *model, const char *text) {
  fpe_me_subprocesses *list;
  fpe_me_error error;
  succeed(fpe_me_subprocesses_create(model, text, &list, &error), &error);
  return list;
}

void process_evaluate(const fpe_me_process *process, const fpe_me_batch *batch) {
  fpe_me_error error;
  succeed(fpe_me_process_evaluate(process, batch, &error), &error);
}

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double finite_parse(const char *name, const char *text) {
  double value;
  const char *end = text + strlen(text);
  if (number_parse(text, end, &value) != end || !fpe_isfinite(value))
    die(EXIT_USAGE, "--%s: '%s' is not a number", name, text);
  return value;
}

double command_real_parse(const char *name, const char *text) {
  double value = finite_parse(name, text);
  if (value < 0 || value > 1e18)
    die(EXIT_USAGE, "--%s: %s is not between 0 and 1e18", name, text);
  return value;
}

static void option_store(const command_option *option, char *text, engine_settings *engine) {
  if (option->flag) {
    *option->flag = true;
  } else if (option->text) {
    *option->text = text;
  } else if (option->list) {
    option->list->words[option->list->count++] = text;
  } else if (option->real) {
    *option->real = command_real_parse(option->name, text);
  } else if (option->percentage) {
    *option->percentage = finite_parse(option->name, text);
    if (fabs(*option->percentage) > 100)
      die(EXIT_USAGE, "--%s: %s is not between -100 and 100", option->name, text);
  } else if (option->count) {
    double value = command_real_parse(option->name, text);
    *option->count = (size_t)value;
    if ((double)*option->count != value)
      die(EXIT_USAGE, "--%s: %s is not a whole number", option->name, text);
  } else {
    char label[32];
    fpe_me_error error;
    snprintf(label, sizeof label, "--%s", option->name);
    if (option_set(&engine->options, option->name, text, label, &error))
      die(EXIT_USAGE, "%s", error.message);
  }
}

static void options_gather(command_option *all, const command_option *own, unsigned takes,
                           engine_settings *engine) {
  const struct {
    unsigned group;
    command_option option;
  } shared[] = {
      {TAKES_MODEL,
       {"model", "DIR[-NAME]", "a UFO model and its restriction; this runs its code",
        .text = &engine->model}},
      {TAKES_MODEL, {"param-card", "FILE", "an SLHA parameter card", .text = &engine->card}},
      {TAKES_MODEL,
       {"complex-masses", NULL, "the complex-mass scheme", .flag = &engine->complex_masses}},
      {TAKES_MODEL, {.name = "nc", "N", "the number of colours (3)"}},
      {TAKES_MODEL,
       {"t-channel-widths", NULL, "keep widths in t-channel propagators",
        .flag = &engine->t_channel_widths}},
      {TAKES_MODEL,
       {"polbeam1", "PERCENT", "the first beam's polarisation (0)",
        .percentage = &engine->polbeam[0]}},
      {TAKES_MODEL,
       {"polbeam2", "PERCENT", "the second beam's (0)", .percentage = &engine->polbeam[1]}},
      {TAKES_PRECISION, {.name = "precision", "NAME", "double (default), mixed, float, extended"}},
      {TAKES_BACK_END, {.name = "isa", "NAME", "scalar, sse4, avx2, avx512, neon (the widest)"}},
      {TAKES_BACK_END, {.name = "device", "NAME", "cpu (default), cuda, cuda-emulated"}},
      {TAKES_BACK_END, {.name = "threads", "N", "threads on the CPU (1)"}},
  };
  while (own->name)
    *all++ = *own++;
  for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
    if (takes & shared[i].group)
      *all++ = shared[i].option;
}

static void help_print(const command *self, const command_option *option) {
  printf("Usage: fpe-me %s [OPTION...] %s\n%s.\n\n%s\n", self->name, self->operands, self->summary,
         self->details);
  for (; option->name; option++) {
    int width = printf("  --%s %s", option->name, option->flag ? "" : option->value_name);
    printf("%*s%s\n", 22 - width, "", option->help);
  }
}

word_list command_parse(const command *self, int argc, char **argv, const command_option *own,
                        unsigned takes, engine_settings *engine, int least, int most) {
  command_option all[OPTION_LIMIT] = {0};
  struct option table[OPTION_LIMIT + 1] = {{"help", no_argument, NULL, 'h'}};
  options_gather(all, own, takes, engine);
  for (int i = 0; all[i].name; i++)
    table[i + 1] = (struct option){all[i].name, !all[i].flag, NULL, FIRST_OPTION + i};

  for (int found; (found = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
    if (found == 'h') {
      help_print(self, all);
      exit(EXIT_SUCCESS);
    }
    if (found < FIRST_OPTION)
      die(EXIT_USAGE, "%s %s; see fpe-me %s --help", argv[optind - 1],
          found == ':' ? "needs a value" : "is not an option", self->name);
    option_store(&all[found - FIRST_OPTION], optarg, engine);
  }
  word_list operands = {argv + optind, argc - optind};
  if (operands.count < least || operands.count > most)
    die(EXIT_USAGE, "usage: fpe-me %s [OPTION...] %s%s", self->name, self->operands,
        strstr(self->operands, "PROCESS")
            ? "\nA process is one argument, so it needs quotes: 'g g > t t~'"
            : "");
  return operands;
}
