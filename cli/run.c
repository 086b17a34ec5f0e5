#include "cli/child.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/repeated_input.h"
#include "cli/run_folder.h"
#include "cli/stragglers.h"
#include "common/folder.h"
#include "common/installed.h"
#include "common/options.h"
#include "common/program.h"
#include "common/record.h"
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/store/folder.h"
#include "symbolize/unpacked.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: fpe run [OPTION...] -- COMMAND...\n"
    "Runs a command, and all that it starts, with floating-point traps on. Explains each\n"
    "exception and crash on standard error.\n\n";
static const char help_ending[] =
    "\n"
    "Exits with the command's status (128 + N for signal N); with 1 if it succeeded but some\n"
    "process had a finding; with 125 for its own errors, or if something was not watched; with\n"
    "126 if the command cannot be run; and with 127 if it is not found.\n\n"
    "Examples:\n"
    "  fpe run -- ./madevent < input.txt\n"
    "  fpe run --keep-going --out records --only 'madevent*' -- bin/generate_events -f\n"
    "  fpe run --poison --repeat 20 -- ./madevent < input.txt\n"
    "  fpe run --keep-going -- mpirun -n 4 ./solver\n";

enum { PATIENCE_MS = 3000, INTERRUPTED_PATIENCE_MS = 300 };

struct job {
  struct options options;
  struct child child;
  report *all;
  struct run_folder folder; // of this job alone
  const char *input_copy;   // where --repeat keeps what it read from a pipe
  const char *straggler;    // a program that outlived the command
  const char *obstacle;     // a sentence, if the command itself cannot be watched
  bool was_killed;
};

// Gives GO_ON, or an exit status.
static int options_read(struct job *job, int argc, char **argv) {
  int status = launch_options_read(job->all->memory,
                                   &(launch_syntax){&command_run, .help_ending = help_ending}, argc,
                                   argv, &job->options);
  job->child.command = argv + optind;
  if (status == GO_ON && optind == argc)
    return command_fail("name a command to run, as in: fpe run -- ./program");
  return status;
}

static bool run_prepare(struct job *job, const char *folder) {
  static struct options options;
  static char value[OPTIONS_MAX_TEXT];
  options = job->options;
  options.quiet |= options.repeat > 1;
  struct text out = TEXT_ON(options.out), console = TEXT_ON(options.console);
  text_add(&out, folder);
  if (!folder_add_console(&console))
    text_add(&console, "closed");
  if (options.timeout) {
    struct text deadline = TEXT_ON(options.deadline);
    job->child.deadline_ms = clock_ms() + options.timeout * INT64_C(1000);
    text_add_decimal(&deadline, job->child.deadline_ms);
  }
  struct text text = TEXT_ON(value);
  options_format(&options, &text);
  return setenv(OPTIONS_VARIABLE, value, 1) == 0;
}

// Closes `input`, unless that is -1 for our own standard input.
static int run_once(struct job *job, const char *folder, int input) {
  if (!run_prepare(job, folder))
    return EXIT_OWN_ERROR;
  job->child.out = folder;
  int status = child_run(&job->child, input);
  job->was_killed |= status == STATUS_SIGNALLED + SIGKILL;
  const char *left = stragglers_wait(
      &job->child, &job->options, job->child.is_interrupted ? INTERRUPTED_PATIENCE_MS : PATIENCE_MS,
      job->all->memory);
  job->straggler = left ? left : job->straggler;
  return status;
}

// Each of several runs has a folder of its own, inside the job's.
static int run_numbered(struct job *job, unsigned number, int input) {
  arena *memory = job->all->memory;
  struct run_folder own;
  if (!run_folder_open(&own, memory,
                       arena_printf(memory, "%s/" RUN_PREFIX "%u", job->folder.path, number)))
    return EXIT_OWN_ERROR;
  int status = run_once(job, own.path, input);
  run_folder_collect(&own);
  run_folder_close(&own);
  job->folder.has_match |= own.has_match;
  job->folder.has_used_engine |= own.has_used_engine;
  job->folder.has_loss |= own.has_loss && !folder_is_marked_lost(own.path);
  return status;
}

// Gives the status of the first run that failed.
static int run_repeatedly(struct job *job) {
  struct repeated_input input;
  job->input_copy = arena_printf(job->all->memory, "%s/input", job->folder.path);
  if (!repeated_input_open(&input, job->input_copy))
    return command_fail("cannot write %s: %m", job->input_copy);
  int first_failure = 0;
  unsigned runs = 0, failures = 0;
  while (runs < job->options.repeat && !job->child.is_interrupted) {
    int fd = repeated_input_begin(&input);
    if (fd < 0)
      return command_fail("cannot repeat standard input: %m");
    int status = run_numbered(job, ++runs, fd);
    if (!repeated_input_end(&input))
      return command_fail("cannot keep a copy of standard input in %s", job->input_copy);
    if (status == EXIT_NOT_FOUND || status == EXIT_CANNOT_RUN)
      return status;
    failures += status != 0;
    first_failure = first_failure ? first_failure : status;
  }
  fprintf(stderr, "fpe: the command failed in %u of %u runs\n", failures, runs);
  return first_failure;
}

static const char *obstacle_describe(const struct job *job) {
  char buffer[PATH_MAX];
  struct text program = TEXT_ON(buffer);
  if (!program_find(job->child.command[0], getenv("PATH"), &program))
    return arena_printf(job->all->memory, "%s could not be run.", job->child.command[0]);
  const char *obstacle = options_select(&job->options, buffer) ? program_obstacle(buffer) : NULL;
  return obstacle ? arena_printf(job->all->memory, "%s %s.", buffer, obstacle) : NULL;
}

#define TELL(job, name, ...)                                                                       \
  run_folder_tell(&(job)->folder, name, arena_printf((job)->all->memory, __VA_ARGS__))

// What only `fpe run` can know of the job. The library speaks for the programs that the job starts.
static void job_close(struct job *job) {
  run_folder_collect(&job->folder);
  if (job->obstacle)
    TELL(job, "command" FPE_GAP_SUFFIX, "%s", job->obstacle);
  else if (*job->options.only && !job->folder.has_match)
    TELL(job, "only" FPE_GAP_SUFFIX, "%s matched no program, so nothing was watched.",
         job->options.only);
  if (job->child.has_timed_out)
    TELL(job, "timeout" FPE_GAP_SUFFIX, "The job was ended after %u s, by --timeout.",
         job->options.timeout);
  if (job->was_killed)
    TELL(job, "killed" FPE_GAP_SUFFIX, "The command was killed, so it was not watched to its end.");
  if (job->straggler)
    TELL(job, "straggler" FPE_GAP_SUFFIX,
         "%s outlived the command, so it was not watched to its end. Have the job wait for it or "
         "end it, or leave it out with --only.",
         job->straggler);
  if (job->options.engine && !job->folder.has_used_engine)
    TELL(job, "engine" FPE_NOTICE_SUFFIX,
         "No process used the engine, although --engine was given. For a directory of stock "
         "MadGraph, run `fpe-me attach DIRECTORY` first.");
  run_folder_close(&job->folder);
}

static void input_copy_name(const struct job *job) {
  struct stat copy;
  if (!job->input_copy || stat(job->input_copy, &copy) != 0 || copy.st_size == 0)
    return;
  LIST_EACH(found, job->all->findings)
    if (found->reproduce && found->process.input && !strcmp(found->process.input, "a pipe"))
      found->reproduce = arena_printf(job->all->memory, "%s < %s", found->reproduce,
                                      shell_quote(job->all->memory, job->input_copy));
}

static void interim_report(const struct child *child) {
  report *so_far = report_create();
  if (report_load(so_far, &child->folder, 1, NULL))
    text_write_unshown(so_far, stderr);
  report_destroy(so_far);
}

// A job that goes well may end its own helpers, and nobody asks where those were.
static void terminations_drop(report *all) {
  size_t kept = 0;
  LIST_EACH(found, all->findings)
    if (found->kind != KIND_TERMINATED)
      all->findings.items[kept++] = *found;
  all->findings.count = kept;
}

static int job_report(struct job *job, int status) {
  report *all = job->all;
  const char *suppressions = job->options.suppressions;
  // The job may have removed the folder, or the suppressions.
  bool is_loaded =
      report_load(all, &job->folder.path, 1,
                  *suppressions && access(suppressions, R_OK) == 0 ? suppressions : NULL);
  if (job->folder.has_loss && !folder_is_marked_lost(job->folder.path))
    report_note_loss(all, job->folder.path);
  input_copy_name(job);
  if (status == 0 && !job->child.is_interrupted)
    terminations_drop(all);
  text_write_unshown(all, stderr);
  bool has_failed = report_count_failures(all) > 0, is_kept = has_failed;
  LIST_EACH(found, all->findings)
    is_kept |= found->kind == KIND_TERMINATED;
  if (!*job->options.out && !is_kept)
    folder_remove(job->folder.path);
  else if (!*job->options.out)
    fprintf(stderr, "fpe: to see this again: fpe report %s\n",
            shell_quote(all->memory, job->folder.path));
  return status ? status : is_loaded || has_failed ? command_status(all) : EXIT_OWN_ERROR;
}

static int job_run(struct job *job, int argc, char **argv) {
  int status = options_read(job, argc, argv);
  if (status != GO_ON)
    return status;
  arena *memory = job->all->memory;
  const char *path = preload_set(memory, &job->options, "")
                         ? run_folder_make_unique(memory, job->options.out)
                         : NULL;
  if (!path || !run_folder_open(&job->folder, memory, path))
    return EXIT_OWN_ERROR;
  job->obstacle = obstacle_describe(job);
  job->child.folder = path;
  job->child.on_lingering = interim_report;
  child_take_signals(&job->child);
  status = job->options.repeat > 1 ? run_repeatedly(job) : run_once(job, path, -1);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  job_close(job);
  unpacked_remove(file_name(job->folder.path));
  return job_report(job, status);
}

static int run_run(int argc, char **argv) {
  static struct job job;
  job.all = report_create();
  int status = job_run(&job, argc, argv);
  report_destroy(job.all);
  return status;
}

const command command_run = {"run", "run a command, and explain its exceptions and crashes", help,
                             run_run};
