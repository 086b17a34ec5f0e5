#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matrix_elements/fpe-me/command.h"

static const command *const commands[] = {
    &command_eval,   &command_info,   &command_xsec,  &command_stress,   &command_bench,
    &command_attach, &command_detach, &command_umami, &command_selftest, NULL};

static void usage_print(FILE *out) {
  fputs("Usage: fpe-me COMMAND [ARGUMENT...]\n"
        "Tree-level Standard Model matrix elements.\n\n",
        out);
  for (const command *const *each = commands; *each; each++)
    fprintf(out, "  %-10s%s\n", (*each)->name, (*each)->summary);
  fputs("\nfpe-me COMMAND --help gives a command's options.\n", out);
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    usage_print(stderr);
    return EXIT_USAGE;
  }
  for (const command *const *each = commands; *each; each++)
    if (strcmp(argv[1], (*each)->name) == 0)
      return (*each)->run(argc - 1, argv + 1);
  if (strcmp(argv[1], "--version") == 0)
    puts("fpe-me " FPE_VERSION);
  else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
    usage_print(stdout);
  else
    die(EXIT_USAGE, "'%s' is not a command; see fpe-me --help", argv[1]);
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  int status = dispatch(argc, argv);
  if (fflush(stdout) != 0 || ferror(stdout))
    die(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
  return status;
}
