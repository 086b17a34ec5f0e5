#include "cli/commands.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <ucontext.h>

static const command *const commands[] = {
    &command_run,       &command_env,    &command_report,
    &command_symbolize, &command_scan,   &command_cases,
    &command_explain,   &command_search, NULL,
};

int command_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("fpe: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  return EXIT_OWN_ERROR;
}

int command_usage(const command *self, int option) {
  if (option == 'h') {
    fputs(self->help, stdout);
    return 0;
  }
  fprintf(stderr, "Try 'fpe %s --help'.\n", self->name);
  return EXIT_OWN_ERROR;
}

static void print_help(FILE *out) {
  fputs("Usage: fpe COMMAND [OPTION...]\n"
        "Finds floating-point exceptions and crashes, and explains them.\n\n"
        "Commands:\n",
        out);
  for (const command *const *each = commands; *each; each++)
    if ((*each)->summary)
      fprintf(out, "  %-10s %s\n", (*each)->name, (*each)->summary);
  fputs("\nExamples:\n"
        "  fpe run -- ./madevent < input.txt          stop at the first fault, and explain it\n"
        "  fpe run --keep-going --out records -- ctest   list every fault of a whole job\n"
        "  fpe report records --format sarif          the same findings, for a CI system\n"
        "  fpe symbolize --exe ./madevent run.log     give lines to an old ??? backtrace\n\n"
        "'fpe COMMAND --help' describes a command, and 'fpe --version' gives the version.\n",
        out);
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return EXIT_OWN_ERROR;
  }
  if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
    print_help(stdout);
    return 0;
  }
  if (!strcmp(argv[1], "--version")) {
    puts("fpe " FPE_VERSION);
    return 0;
  }
  for (const command *const *each = commands; *each; each++) {
    if (strcmp(argv[1], (*each)->name) != 0)
      continue;
    static char name[32];
    snprintf(name, sizeof name, "fpe %s", (*each)->name);
    argv[1] = name;
    return (*each)->run(argc - 1, argv + 1);
  }
  return command_fail("unknown command '%s'. Try 'fpe --help'.", argv[1]);
}

static struct {
  int argc, status;
  char **argv;
} call;

static void dispatch_call(void) {
  call.status = dispatch(call.argc, call.argv);
}

/* We inherit the job's limit on the stack, which libdw alone can exceed. It cannot be raised if it
 * is a hard limit, and the job must keep it. */
static int dispatch_on_enough_stack(int argc, char **argv) {
  static char stack[4 << 20];
  struct rlimit limit;
  ucontext_t here, there;
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= sizeof stack ||
      getcontext(&there) != 0)
    return dispatch(argc, argv);
  call.argc = argc;
  call.argv = argv;
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  there.uc_link = &here;
  makecontext(&there, dispatch_call, 0);
  swapcontext(&here, &there);
  return call.status;
}

int main(int argc, char **argv) {
  int status = dispatch_on_enough_stack(argc, argv);
  /* A file system on a network may report a quota only when the file is closed. */
  if (fflush(stdout) != 0 || ferror(stdout) || (fclose(stdout) != 0 && errno != EBADF))
    return command_fail("cannot write to standard output: %s", strerror(errno));
  return status;
}
