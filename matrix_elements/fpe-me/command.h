/* What the subcommands of fpe-me share: the command line, errors, and planning a process. */
#ifndef FPE_ME_COMMAND_H
#define FPE_ME_COMMAND_H

#include <stddef.h>

#include "fpe/me.h"

enum { EXIT_USAGE = 2 };

typedef struct command {
  const char *name, *operands, *summary;
  const char *details; /* the rest of its --help */
  int (*run)(int argc, char **argv);
} command;

extern const command command_eval, command_info, command_xsec, command_stress, command_bench,
    command_attach, command_detach, command_umami, command_selftest;

/* A list of words, from an option that may be repeated or from the operands. */
typedef struct word_list {
  char **words;
  int count;
} word_list;

/* One of the pointers says where the value goes. A table ends with a NULL name. */
typedef struct command_option {
  const char *name, *value_name, *help;
  bool *flag;
  const char **text;
  word_list *list;
  double *real;       /* finite, and not negative */
  double *percentage; /* from -100 to 100 */
  size_t *count;      /* may be written 1e6 */
} command_option;

/* The options that choose a model and a back end. */
typedef struct engine_settings {
  fpe_me_options options;
  const char *model, *card;
  bool complex_masses, t_channel_widths;
  double polbeam[2];    /* in percent */
  const char *bwcutoff; /* NULL for the default */
} engine_settings;

enum {
  TAKES_MODEL = 1,     /* --model, --param-card, --nc, and those for masses, widths and beams */
  TAKES_PRECISION = 2, /* --precision */
  TAKES_BACK_END = 4,  /* --isa, --device, --threads */
  TAKES_ALL = 7
};

/* Parses a subcommand's arguments and returns its operands, of which there must be between `least`
 * and `most`. Exits after --help or a mistake. */
word_list command_parse(const command *self, int argc, char **argv, const command_option *own,
                        unsigned takes, engine_settings *engine, int least, int most);

/* The value of a real option given as text. */
double command_real_parse(const char *name, const char *text);

/* Prints "fpe-me: ..." and exits. */
_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Dies with the error's message unless `code` is FPE_ME_OK. */
void succeed(fpe_me_code code, const fpe_me_error *error);

/* These die instead of failing. */
void *allocate(size_t count, size_t size); /* zeroed */
fpe_me_model *model_load(const engine_settings *engine);
fpe_me_process *process_plan(const engine_settings *engine,
                             const char *text); /* channels if it can */
/* The same on a model that is loaded already. The text must outlive the process. */
fpe_me_process *process_plan_on(const fpe_me_model *model, const engine_settings *engine,
                                const char *text);
fpe_me_subprocesses *subprocesses_list(const fpe_me_model *model, const char *text);
void process_evaluate(const fpe_me_process *process, const fpe_me_batch *batch);

double seconds_now(void);

#endif
