#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/repeated_input.h"
#include "common/folder.h"
#include "common/installed.h"
#include "common/options.h"
#include "common/program.h"
#include "common/record.h"
#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
    "Usage: fpe run [OPTION...] -- COMMAND...\n"
    "Runs a command, and all that it starts, with floating-point traps on. Explains each\n"
    "exception and crash on standard error.\n\n";
static const char help_ending[] =
    "\n"
    "Exits with the command's status (128 + N for signal N); with 1 if it succeeded but some\n"
    "process had a finding; with 125 for its own errors, or if nothing could be watched; with 126\n"
    "if the command cannot be run; and with 127 if it is not found.\n\n"
    "Examples:\n"
    "  fpe run -- ./madevent < input.txt\n"
    "  fpe run --keep-going --out records --only 'madevent*' -- bin/generate_events -f\n"
    "  fpe run --poison --repeat 20 -- ./madevent < input.txt\n"
    "  fpe run --keep-going -- mpirun -n 4 ./solver\n";

enum { STATUS_SIGNALLED = 128 };

struct job {
  struct options options;
  char **command;
  report *all;
  const char *folder;     // of this job alone
  const char *input_copy; // where --repeat keeps what it read from a pipe
  sigset_t awaited, original_mask;
  struct sigaction original_sigchld;
  bool is_interrupted, has_lost_record, has_match;
};

// Gives GO_ON, or an exit status.
static int options_read(struct job *job, int argc, char **argv) {
  int status = launch_options_read(job->all->memory,
                                   &(launch_syntax){&command_run, .help_ending = help_ending}, argc,
                                   argv, &job->options);
  job->command = argv + optind;
  if (status == GO_ON && optind == argc)
    return command_fail("name a command to run, as in: fpe run -- ./program");
  return status;
}

// Each job has a folder of its own, so that it is judged by its own records.
static const char *job_folder_make(const struct job *job) {
  arena *memory = job->all->memory;
  const char *parent =
      *job->options.out ? folder_make(job->options.out) : default_folder_make(memory);
  char date[32];
  strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime(&(time_t){time(NULL)}));
  char *path = parent ? arena_printf(memory, "%s/%s-XXXXXX", parent, date) : NULL;
  if (path && !mkdtemp(path)) {
    command_fail("cannot write to the folder %s: %m", parent);
    return NULL;
  }
  return path;
}

static const char *mark_path(const struct job *job, const char *folder, const char *name) {
  return arena_printf(job->all->memory, "%s/%s", folder, name);
}

static bool run_prepare(const struct job *job, const char *folder) {
  static struct options options;
  static char value[OPTIONS_MAX_TEXT];
  options = job->options;
  options.quiet |= options.repeat > 1;
  struct text out = TEXT_ON(options.out), console = TEXT_ON(options.console);
  text_add(&out, folder);
  if (!folder_add_console(&console))
    text_add(&console, "closed");
  struct text text = TEXT_ON(value);
  options_format(&options, &text);
  if (!folder_make(folder))
    return false;
  if (mknod(mark_path(job, folder, FOLDER_MARK_INTACT), S_IFREG | S_IRUSR, 0) != 0 ||
      mknod(mark_path(job, folder, FOLDER_MARK_UNMATCHED), S_IFREG | S_IRUSR, 0) != 0) {
    command_fail("cannot write to the folder %s: %m", folder);
    return false;
  }
  return setenv(OPTIONS_VARIABLE, value, 1) == 0;
}

// These signals are meant for the command. We outlive it, to report.
static void signals_take(struct job *job) {
  static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
  sigemptyset(&job->awaited);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    sigaddset(&job->awaited, numbers[i]);
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &job->original_sigchld);
  sigprocmask(SIG_BLOCK, &job->awaited, &job->original_mask);
}

static _Noreturn void command_exec(const struct job *job, int input) {
  if (input >= 0) {
    dup2(input, STDIN_FILENO);
    close(input);
  }
  sigaction(SIGCHLD, &job->original_sigchld, NULL);
  sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
  execvp(job->command[0], job->command);
  int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
  command_fail("cannot run %s: %m", job->command[0]);
  _exit(status);
}

static int command_wait(struct job *job, pid_t child) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info;
    int number = sigwaitinfo(&job->awaited, &info);
    if (number < 0 || number == SIGCHLD)
      continue;
    job->is_interrupted |= number != SIGUSR1 && number != SIGUSR2;
    // What the terminal sends has reached the command too.
    if (info.si_code != SI_KERNEL || number == SIGHUP)
      kill(child, number);
  }
  return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

// Closes `input`, unless that is -1 for our own standard input.
static int run_once(struct job *job, const char *folder, int input) {
  if (!run_prepare(job, folder))
    return EXIT_OWN_ERROR;
  pid_t child = fork();
  if (child == 0)
    command_exec(job, input);
  if (input >= 0)
    close(input);
  int status = child < 0 ? command_fail("cannot start a process: %m") : command_wait(job, child);
  job->has_lost_record |= unlink(mark_path(job, folder, FOLDER_MARK_INTACT)) != 0;
  job->has_match |= unlink(mark_path(job, folder, FOLDER_MARK_UNMATCHED)) != 0;
  return status;
}

// Gives the status of the first run that failed.
static int run_repeatedly(struct job *job) {
  struct repeated_input input;
  job->input_copy = mark_path(job, job->folder, "input");
  if (!repeated_input_open(&input, job->input_copy))
    return command_fail("cannot write %s: %m", job->input_copy);
  int first_failure = 0;
  unsigned runs = 0, failures = 0;
  while (runs < job->options.repeat && !job->is_interrupted) {
    int fd = repeated_input_begin(&input);
    if (fd < 0)
      return command_fail("cannot repeat standard input: %m");
    int status = run_once(
        job, arena_printf(job->all->memory, "%s/" RUN_PREFIX "%u", job->folder, ++runs), fd);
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

// Stored like those of the library, so that a later `fpe report` has it too.
static void notice_add(const struct job *job, const char *name, const char *subject,
                       const char *what) {
  const char *path = arena_printf(job->all->memory, "%s/%s" FPE_NOTICE_SUFFIX, job->folder, name);
  FILE *out = fopen(path, "we");
  bool is_stored = out && fprintf(out, "%s %s.", subject, what) > 0;
  if (!out || fclose(out) != 0 || !is_stored) {
    unlink(path);
    report_warn(job->all, "%s %s.", subject, what);
  }
}

static bool job_was_watched(const struct job *job) {
  char buffer[PATH_MAX];
  struct text program = TEXT_ON(buffer);
  if (!program_find(job->command[0], getenv("PATH"), &program))
    return true;
  const char *obstacle = options_select(&job->options, buffer) ? program_obstacle(buffer) : NULL;
  bool lacks_match = *job->options.only && !job->has_match;
  if (obstacle)
    notice_add(job, "command", buffer, obstacle);
  else if (lacks_match)
    notice_add(job, "only", job->options.only, "matched no program, so nothing was watched");
  return !obstacle && !lacks_match;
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

static int job_report(struct job *job, int status) {
  report *all = job->all;
  const char *suppressions = job->options.suppressions;
  bool was_watched = job_was_watched(job);
  if (job->has_lost_record)
    notice_add(job, "lost", "A finding", "could not be stored; its process printed it instead");
  // The job may have removed the folder, or the suppressions.
  bool is_loaded = report_load(
      all, &job->folder, 1, *suppressions && access(suppressions, R_OK) == 0 ? suppressions : NULL);
  all->lost_count += job->has_lost_record;
  input_copy_name(job);
  text_write_unshown(all, stderr);
  bool has_failed = report_count_failures(all) > 0;
  if (!*job->options.out && !has_failed)
    folder_remove(job->folder);
  else if (!*job->options.out)
    fprintf(stderr, "fpe: to see this again: fpe report %s\n",
            shell_quote(all->memory, job->folder));
  return status                                        ? status
         : has_failed                                  ? 1
         : is_loaded && was_watched && !all->gap_count ? 0
                                                       : EXIT_OWN_ERROR;
}

static int job_run(struct job *job, int argc, char **argv) {
  int status = options_read(job, argc, argv);
  if (status != GO_ON)
    return status;
  if (!preload_set(job->all->memory, &job->options) || !(job->folder = job_folder_make(job)))
    return EXIT_OWN_ERROR;
  signals_take(job);
  status = job->options.repeat > 1 ? run_repeatedly(job) : run_once(job, job->folder, -1);
  signal(SIGPIPE, SIG_IGN);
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
