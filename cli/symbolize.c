#include "cli/commands.h"
#include "symbolize/debugfile.h"
#include "symbolize/log.h"

#include <getopt.h>
#include <string.h>

static const char help[] =
    "Usage: fpe symbolize --exe FILE [--exe FILE...] [--debug-dir DIR] [LOG]\n"
    "Copies a log, or standard input, and gives functions, files and lines to its backtraces:\n"
    "gfortran's '#3 0x55edd8ae6fd9 in ?\?\?' and glibc's './prog(+0x1189)[0x55edd8ae6189]'.\n\n"
    "  --exe FILE       the program that ran, or a shared library of it\n"
    "  --debug-dir DIR  where to look for the debug files of stripped binaries\n\n"
    "Examples:\n"
    "  fpe symbolize --exe ./madevent_cpp run1_app.log\n"
    "  fpe symbolize --exe ./madevent_cpp --exe lib/libmg5amc_common.so < ci.log\n";

typedef LIST(module *) module_list;

static int symbolize_log(int argc, char **argv, module_list *modules, arena *memory) {
  static const struct option options[] = {{"exe", required_argument, NULL, 'e'},
                                          {"debug-dir", required_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    const char *why_not = NULL;
    if (option == 'e')
      *LIST_ADD(memory, *modules) = module_open(optarg, &why_not);
    else if (option != 'd')
      return command_usage(&command_symbolize, option);
    else if (!debugfile_add_folder(optarg))
      return command_fail("cannot read %s: %m", optarg);
    if (why_not)
      return command_fail("cannot read %s: %s", optarg, why_not);
  }
  if (modules->count == 0)
    return command_fail("name the program that ran, with --exe FILE");
  if (argc - optind > 1)
    return command_fail("give one log at a time");
  bool is_named = optind < argc && strcmp(argv[optind], "-") != 0;
  if (is_named && !freopen(argv[optind], "r", stdin))
    return command_fail("cannot read %s: %m", argv[optind]);
  log_symbolize(stdin, stdout, stderr, modules->items, modules->count);
  return ferror(stdin) ? command_fail("cannot read the log to its end") : 0;
}

static int run_symbolize(int argc, char **argv) {
  arena *memory = arena_create();
  module_list modules = {0};
  int status = symbolize_log(argc, argv, &modules, memory);
  LIST_EACH(code, modules)
    module_close(*code);
  arena_destroy(memory);
  return status;
}

const command command_symbolize = {"symbolize", "give lines to the backtraces in an old log", help,
                                   run_symbolize};
