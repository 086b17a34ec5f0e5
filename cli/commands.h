/* The subcommands of fpe: one file each, and one row in the table of main.c. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

/* fpe's own errors, as `env` reports them. */
enum { EXIT_OWN_ERROR = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

typedef struct command {
  const char *name;
  const char *summary; /* one line for `fpe --help`; NULL hides the command */
  const char *help;    /* what command_usage() prints: usage, options, examples */
  /* argv[0] is "fpe NAME", so that getopt_long's own messages read well. Gives the exit status. */
  int (*run)(int argc, char **argv);
} command;

/* Prints "fpe: MESSAGE" on standard error, and gives EXIT_OWN_ERROR. */
__attribute__((format(printf, 1, 2))) int command_fail(const char *format, ...);

/* For getopt_long's 'h' and '?': prints the help and gives 0, or says where to find it and gives
 * EXIT_OWN_ERROR. */
int command_usage(const command *self, int option);

struct report;
struct report_format;

/* The exit status for a report: 1 if a finding fails or is lost, else EXIT_OWN_ERROR if something
 * was not watched. */
int command_status(const struct report *all);

/* Writes a report to standard output. Gives command_status(), or EXIT_OWN_ERROR if it cannot. */
int command_publish(const struct report *all, const struct report_format *format);

extern const command command_cases;
extern const command command_env;
extern const command command_explain;
extern const command command_report;
extern const command command_run;
extern const command command_symbolize;
extern const command command_scan;
extern const command command_search;

#endif
