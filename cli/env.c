#include "cli/launch.h"
#include "cli/run_folder.h"
#include "report/escape.h"

#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: fpe env [OPTION...]\n"
    "Prints the settings that watch every program which a shell starts from then on, for batch\n"
    "scripts. It takes the options of `fpe run`, but for those that need fpe to wait for the "
    "job.\n\n"
    "  --csh                print them for csh and tcsh\n"
    "  --path               print only the path of the library, for LD_PRELOAD\n\n"
    "Examples:\n"
    "  eval \"$(fpe env --keep-going --out records)\"\n"
    "  srun ./solver\n"
    "  fpe report records\n\n"
    "  eval \"`fpe env --csh --keep-going --out records`\"\n\n"
    "  LD_PRELOAD=$(fpe env --path) ./madevent < input.txt\n";

static int options_check(const struct options *given) {
  static struct options options;
  options = *given;
  options.engine = false; // LD_PRELOAD carries it
  for (const struct option_row *row = option_rows; row->name; row++) {
    char buffer[OPTIONS_MAX_VALUE];
    if ((row->scope == OPTION_COMMAND_ONLY || row->scope == OPTION_PASSED_ON) &&
        options_get(&options, row, buffer))
      return command_fail("--%s works only with `fpe run`", row->flag);
  }
  return GO_ON;
}

static void variable_print(arena *memory, const char *name, const char *value, bool for_csh) {
  printf(for_csh ? "setenv %s " : "export %s=", name);
  for (const char *c = shell_quote(memory, value); *c; c++)
    printf(for_csh && *c == '!' ? "\\%c" : "%c", *c); // csh looks up its history even in quotes
  puts(for_csh ? ";" : "");                           // and its `eval` joins lines
}

static int settings_print(arena *memory, const struct options *options, bool for_csh) {
  static char value[OPTIONS_MAX_TEXT];
  struct text text = TEXT_ON(value);
  options_format(options, &text);
  // Every node of the job sees the folder of records, but each has a TMPDIR of its own.
  if (!preload_set(memory, options, options->out) || !run_folder_await_job(memory, options->out))
    return EXIT_OWN_ERROR;
  variable_print(memory, "LD_PRELOAD", getenv("LD_PRELOAD"), for_csh);
  variable_print(memory, OPTIONS_VARIABLE, value, for_csh);
  variable_print(memory, "ASAN_OPTIONS", getenv("ASAN_OPTIONS"), for_csh);
  return 0;
}

static int path_print(arena *memory, const struct options *options) {
  const char *path = preload_find(memory, options, options->out);
  if (path)
    puts(path);
  return path ? 0 : EXIT_OWN_ERROR;
}

static int env_run(int argc, char **argv) {
  static struct options options;
  int wants_path = false, for_csh = false;
  arena *memory = arena_create();
  launch_syntax syntax = {&command_env, .own_switches = {{"path", no_argument, &wants_path, true},
                                                         {"csh", no_argument, &for_csh, true}}};
  int status = launch_options_read(memory, &syntax, argc, argv, &options);
  if (status == GO_ON && optind < argc)
    status = command_fail("env takes no command. To run one: fpe run -- %s", argv[optind]);
  if (status == GO_ON)
    status = options_check(&options);
  if (status == GO_ON)
    status = wants_path ? path_print(memory, &options) : settings_print(memory, &options, for_csh);
  // `eval` drops our status, and succeeds on no text: the job would go on unwatched.
  if (status != 0 && !wants_path)
    puts("false");
  arena_destroy(memory);
  return status;
}

const command command_env = {"env", "print the settings that watch a batch script's programs", help,
                             env_run};
