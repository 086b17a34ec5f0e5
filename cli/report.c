#include "cli/commands.h"
#include "report/formats/formats.h"
#include "report/store/folder.h"
#include "symbolize/debugfile.h"
#include "symbolize/names.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: fpe report DIR... [OPTION...]\n"
    "Merges the findings in folders of records, or in JSON reports, and prints them.\n\n"
    "  --format FORMAT      text (the default), json, sarif, junit, github or html\n"
    "  --baseline FILE      an earlier JSON report: fail only on findings that it lacks\n"
    "  --suppressions FILE  rules to apply, besides those that the run had\n"
    "  --debug-dir DIR      where to look for the debug files of stripped binaries\n"
    "  --root DIR           make source paths relative to DIR, and not to the repository\n"
    "  --full               show suppressed findings, and as text every frame and variable\n\n"
    "Exits with 1 if a finding is neither suppressed nor in the baseline, or a record is\n"
    "lost; and with 125 if something was not watched, or for its own errors.\n\n"
    "Examples:\n"
    "  fpe report records\n"
    "  fpe report records --format json > baseline.json\n"
    "  fpe report records --baseline baseline.json --format github\n"
    "  fpe report node1/records node2/records --debug-dir build\n";

int command_status(const report *all) {
  return report_count_failures(all) ? 1 : all->gap_count ? EXIT_OWN_ERROR : 0;
}

int command_publish(const report *all, const report_format *format) {
  format->write(all, stdout);
  return format->write_beside && !format->write_beside(all) ? EXIT_OWN_ERROR : command_status(all);
}

static int write_report(report *all, int argc, char **argv) {
  static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                          {"baseline", required_argument, NULL, 'b'},
                                          {"suppressions", required_argument, NULL, 's'},
                                          {"debug-dir", required_argument, NULL, 'd'},
                                          {"root", required_argument, NULL, 'r'},
                                          {"full", no_argument, NULL, 'a'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *format_name = "text", *baseline = NULL, *suppressions = NULL;
  char here[PATH_MAX];
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    switch (option) {
    case 'f':
      format_name = optarg;
      break;
    case 'b':
      baseline = optarg;
      break;
    case 's':
      suppressions = optarg;
      break;
    case 'd':
      if (!debugfile_add_folder(optarg))
        return command_fail("cannot read %s: %m", optarg);
      break;
    case 'r':
      all->root = path_resolve(all->memory, getcwd(here, sizeof here), optarg);
      break;
    case 'a':
      all->is_full = true;
      break;
    default:
      return command_usage(&command_report, option);
    }
  }
  const report_format *format = report_format_find(format_name);
  if (!format)
    return command_fail("unknown format '%s': use text, json, sarif, junit, github or html",
                        format_name);
  if (optind == argc)
    return command_fail("name a folder of records, such as the one given to fpe run --out");
  if (!report_load(all, (const char *const *)argv + optind, (size_t)(argc - optind), suppressions))
    return EXIT_OWN_ERROR;
  const char *problem = baseline ? report_compare(all, baseline) : NULL;
  if (problem)
    return command_fail("cannot read the baseline %s: %s", baseline, problem);
  return command_publish(all, format);
}

static int run_report(int argc, char **argv) {
  report *all = report_create();
  int status = write_report(all, argc, argv);
  report_destroy(all);
  return status;
}

const command command_report = {"report", "merge the records of runs, and write them in a format",
                                help, run_report};
