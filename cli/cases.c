#include "cases/trial.h"
#include "cli/commands.h"
#include "common/installed.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: fpe cases list\n"
    "       fpe cases show NAME\n"
    "       fpe cases run [--verbose] [--out DIR] [NAME...]\n"
    "A catalog of small programs, each with one known fault and its fixes.\n\n"
    "  list   names each case\n"
    "  show   explains a case, and prints its source\n"
    "  run    builds cases, and checks that each fails as expected and is clean when fixed\n\n"
    "  --verbose  print the commands and the reports too\n"
    "  --out DIR  build in DIR, and keep the programs and their records\n\n"
    "CC, CXX, FC and CUDACXX name the compilers. Without them, each case takes the compiler\n"
    "that is known to make its fault. A case that this machine or compiler cannot show is\n"
    "skipped with the reason. 'run' exits with 1 if a case fails, and 125 for its own errors.\n\n"
    "Examples:\n"
    "  fpe cases show rotxxx-hoisted-division\n"
    "  fpe cases run --verbose log-of-zero\n"
    "  CC=clang CXX=clang++ fpe cases run\n";

static int name_width(const catalog *cases) {
  size_t width = 0;
  for (size_t i = 0; i < cases->count; i++)
    if (strlen(cases->items[i].name) > width)
      width = strlen(cases->items[i].name);
  return (int)width;
}

static int list_cases(catalog cases) {
  int width = name_width(&cases);
  LIST_EACH(entry, cases)
    printf("%-*s  %-7s  %-15s  %s\n", width, entry->name, entry->language->name, entry->kind,
           entry->title);
  return 0;
}

static int print_source(const catalog_case *entry, arena *memory) {
  const char *path = arena_printf(memory, "%s/%s", entry->folder, entry->source);
  FILE *in = fopen(path, "re");
  if (!in)
    return command_fail("cannot read %s: %m", path);
  printf("\n%s\n", path);
  char *line = NULL;
  size_t capacity = 0;
  for (int number = 1; getline(&line, &capacity, in) >= 0; number++)
    printf("%c %3d | %.*s\n", number == entry->line ? '>' : ' ', number, (int)strcspn(line, "\r\n"),
           line);
  free(line);
  fclose(in);
  return 0;
}

static int show_case(catalog_case entry, arena *memory) {
  printf("%s: %s\n\n", entry.name, entry.title);
  LIST_EACH(line, entry.explanation)
    puts(*line);
  printf("\nBuild    %s %s\n", entry.compiler ? entry.compiler : entry.language->compiler,
         entry.flags);
  if (entry.library_flags)
    printf("Library  %s\n", entry.library_flags);
  if (entry.version)
    printf("Needs    a compiler that makes this fault, as %s %s does\n", entry.compiler,
           entry.version);
  LIST_EACH(feature, entry.cpu_features)
    printf("Needs    a processor with %s\n", *feature);
  if (entry.language->needs_gpu)
    puts("Needs    an NVIDIA GPU");
  if (entry.run_options)
    printf("Run      fpe run %s\n", entry.run_options);
  printf("Expect   %s at line %d%s%s\n", entry.kind, entry.line, entry.verdict ? ", " : "",
         entry.verdict ? entry.verdict : "");
  if (entry.scan_kind)
    printf("Scan     fpe scan reports %s\n", entry.scan_kind);
  LIST_EACH(fix, entry.fixes)
    printf("Fix      %s (%s)\n", fix->how, fix->flags);
  if (entry.link)
    printf("See      %s\n", entry.link);
  return print_source(&entry, memory);
}

/* Threads take cases in order, and results are printed in that order as they become known. */
typedef struct session {
  catalog cases;
  const char *root;
  bool is_verbose;
  pthread_mutex_t lock;
  size_t started, printed;
  trial_result *results;
  arena **arenas;
  int totals[TRIAL_STATUSES];
} session;

static void print_finished(session *self) {
  static const char *const labels[] = {"shown", "skipped", "FAILED"};
  for (; self->printed < self->cases.count && self->results[self->printed].summary;
       self->printed++) {
    const trial_result *result = &self->results[self->printed];
    if (*result->transcript && (self->is_verbose || result->status == TRIAL_FAILED))
      printf("\n%s\n", result->transcript);
    printf("%-7s  %-*s  %s\n", labels[result->status], name_width(&self->cases),
           self->cases.items[self->printed].name, result->summary);
    fflush(stdout);
    self->totals[result->status]++;
    arena_destroy(self->arenas[self->printed]);
  }
}

static void *work(void *context) {
  session *self = context;
  pthread_mutex_lock(&self->lock);
  while (self->started < self->cases.count) {
    size_t i = self->started++;
    self->arenas[i] = arena_create();
    pthread_mutex_unlock(&self->lock);
    trial_result result = trial_run(&self->cases.items[i], self->root, self->arenas[i]);
    pthread_mutex_lock(&self->lock);
    self->results[i] = result;
    print_finished(self);
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

static void work_on_all_cores(session *self) {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  pthread_t helpers[CPU_SETSIZE];
  int count = 0;
  while (count + 1 < cores && (size_t)count + 1 < self->cases.count &&
         pthread_create(&helpers[count], NULL, work, self) == 0)
    count++;
  work(self);
  while (count)
    pthread_join(helpers[--count], NULL);
}

static int run_trials(catalog cases, const char *out, bool is_verbose, arena *memory) {
  const char *temporary = getenv("TMPDIR");
  char *folder = out ? arena_strdup(memory, out)
                     : arena_printf(memory, "%s/fpe-cases-XXXXXX",
                                    temporary && *temporary ? temporary : P_tmpdir);
  char root[PATH_MAX];
  if (!(out ? mkdir(folder, 0777) == 0 || errno == EEXIST : mkdtemp(folder) != NULL) ||
      !realpath(folder, root))
    return command_fail("cannot create %s: %m", folder);
  LIST_EACH(entry, cases)
    if (access(arena_printf(memory, "%s/%s", root, entry->name), F_OK) == 0)
      return command_fail("%s/%s already exists: remove it, or name another folder", folder,
                          entry->name);
  session self = {.cases = cases,
                  .root = root,
                  .is_verbose = is_verbose,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .results = ARENA_NEW(memory, trial_result, cases.count),
                  .arenas = ARENA_NEW(memory, arena *, cases.count)};
  work_on_all_cores(&self);
  if (!out)
    folder_remove(root);
  printf("%d shown, %d skipped, %d failed\n", self.totals[TRIAL_SHOWN], self.totals[TRIAL_SKIPPED],
         self.totals[TRIAL_FAILED]);
  return self.totals[TRIAL_FAILED] > 0;
}

static const catalog_case *find_case(const catalog *cases, const char *name) {
  for (size_t i = 0; i < cases->count; i++)
    if (!strcmp(cases->items[i].name, name))
      return &cases->items[i];
  return NULL;
}

static int dispatch(int argc, char **argv, arena *memory) {
  static const struct option options[] = {{"verbose", no_argument, NULL, 'v'},
                                          {"out", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *out = NULL;
  bool is_verbose = false;
  for (int option; (option = getopt_long(argc, argv, "hv", options, NULL)) != -1;) {
    if (option == 'v')
      is_verbose = true;
    else if (option == 'o')
      out = optarg;
    else
      return command_usage(&command_cases, option);
  }
  const char *action = optind < argc ? argv[optind++] : "";

  string_list problems = {0};
  catalog cases = catalog_load(memory, &problems), named = {0};
  LIST_EACH(problem, problems)
    command_fail("%s", *problem);
  if (problems.count)
    return EXIT_OWN_ERROR;
  for (int i = optind; i < argc; i++) {
    const catalog_case *entry = find_case(&cases, argv[i]);
    if (!entry)
      return command_fail("there is no case '%s'. Try 'fpe cases list'.", argv[i]);
    if (!find_case(&named, argv[i]))
      *LIST_ADD(memory, named) = *entry;
  }

  if (!strcmp(action, "run"))
    return run_trials(named.count ? named : cases, out, is_verbose, memory);
  if (!strcmp(action, "show") && named.count == 1)
    return show_case(named.items[0], memory);
  if (!strcmp(action, "list") && !named.count)
    return list_cases(cases);
  return command_fail("say 'fpe cases list', 'fpe cases show NAME' or 'fpe cases run [NAME...]'");
}

static int run_cases(int argc, char **argv) {
  arena *memory = arena_create();
  int status = dispatch(argc, argv, memory);
  arena_destroy(memory);
  return status;
}

const command command_cases = {"cases", "list, explain and run the catalog of known faults", help,
                               run_cases};
