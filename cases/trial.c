#include "cases/trial.h"

#include "common/installed.h"
#include "report/escape.h"
#include "report/formats/json.h"
#include "symbolize/names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS = 128 };

/* The same conditions for everyone: no core files, a usual stack, and an end to a runaway. */
static const char shell_setup[] =
    "exec 2>&1 </dev/null; ulimit -c 0; ulimit -S -s 8192 2>/dev/null; ulimit -t 120 2>/dev/null;"
    "unset FPE_OPTIONS; export LC_ALL=C";

typedef struct trial {
  const catalog_case *entry;
  arena *memory;
  const char *folder;
  const char *compiler;
  FILE *transcript;
} trial;

/* Runs a command line in the trial's folder. Gives its status, as a shell would. */
static int shell(const trial *self, const char *command, const char **output) {
  FILE *pipe = popen(arena_printf(self->memory, "%s; cd %s && %s", shell_setup,
                                  shell_quote(self->memory, self->folder), command),
                     "re");
  if (!pipe) {
    *output = arena_printf(self->memory, "cannot start a shell: %m\n");
    return -1;
  }
  char *text = NULL;
  size_t capacity = 0;
  *output = arena_strdup(self->memory, getdelim(&text, &capacity, '\0', pipe) > 0 ? text : "");
  free(text);
  int status = pclose(pipe);
  return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status);
}

static int shell_shown(const trial *self, const char *command) {
  const char *output;
  int status = shell(self, command, &output);
  fprintf(self->transcript, "$ %s\n%s", command, output);
  return status;
}

static bool is_installed(const trial *self, const char *compiler) {
  const char *output;
  return shell(self, arena_printf(self->memory, "set -- %s; command -v \"$1\"", compiler),
               &output) == 0;
}

/* The user's choice, as make would take it; else the one that is known to make the fault. */
static const char *choose_compiler(const trial *self) {
  const catalog_case *entry = self->entry;
  const char *chosen = getenv(entry->language->variable);
  if (!chosen || !*chosen)
    return entry->compiler && is_installed(self, entry->compiler) ? entry->compiler
                                                                  : entry->language->compiler;
  if (chosen[0] != '/' && chosen[strcspn(chosen, "/ ")] == '/' && !strchr("\"'~$", chosen[0]))
    return arena_printf(self->memory, "\"$OLDPWD\"/%s", chosen);
  return chosen;
}

/* Why this machine cannot show the case, or NULL. */
static const char *obstacle(const trial *self) {
  const char *output;
  for (size_t i = 0; i < self->entry->cpu_features.count; i++) {
    const char *feature = self->entry->cpu_features.items[i];
    if (shell(self,
              arena_printf(self->memory, "grep -qw %s /proc/cpuinfo",
                           shell_quote(self->memory, feature)),
              &output) != 0)
      return arena_printf(self->memory, "this processor has no %s", feature);
  }
  if (self->entry->language->needs_gpu && shell(self, "nvidia-smi -L", &output) != 0)
    return "this machine has no NVIDIA GPU";
  if (!is_installed(self, self->compiler))
    return arena_printf(self->memory, "%s is not installed; %s names the compiler", self->compiler,
                        self->entry->language->variable);
  return NULL;
}

static bool build(const trial *self, const char *program, const char *extra_flags) {
  const catalog_case *entry = self->entry;
  arena *memory = self->memory;
  const char *start = arena_printf(
      memory, "%s -g -I%s %s", self->compiler,
      shell_quote(memory, installed_path(memory, "include")),
      shell_quote(memory, arena_printf(memory, "%s/%s", entry->folder, entry->source)));
  const char *gap = *extra_flags ? " " : "";
  if (entry->library_flags &&
      shell_shown(self, arena_printf(memory, "%s %s%s%s -DLIBRARY -shared -fPIC -o library.so",
                                     start, entry->library_flags, gap, extra_flags)) != 0)
    return false;
  return shell_shown(self, arena_printf(memory, "%s %s%s%s -lm -o %s", start, entry->flags, gap,
                                        extra_flags, program)) == 0;
}

typedef struct observation {
  const char *text; /* "invalid at line 12, used" */
  bool is_clean;
} observation;

static const char *describe_fault(arena *memory, const char *kind, const char *file, int64_t line,
                                  const char *verdict) {
  return arena_printf(memory, "%s at %s:%d%s%s", kind, file ? file_name(file) : "??", (int)line,
                      verdict ? ", " : "", verdict ? verdict : "");
}

static observation observe(const trial *self, const char *program) {
  arena *memory = self->memory;
  const char *fpe = shell_quote(memory, installed_path(memory, "bin/fpe")), *output;
  const char *options = self->entry->run_options;
  int status =
      shell_shown(self, arena_printf(memory, "%s run --out %s.records%s%s -- ./%s", fpe, program,
                                     options ? " " : "", options ? options : "", program));
  shell(self,
        arena_printf(memory, "%s report %s.records --format json >%s.json", fpe, program, program),
        &output);
  stored_report stored = {0};
  if (json_read_file(arena_printf(memory, "%s/%s.json", self->folder, program), memory, &stored))
    return (observation){arena_printf(memory, "no report, and exit status %d", status), false};
  if (stored.findings.count) {
    const finding *found = stored.findings.items;
    const frame *blamed = finding_blame(found);
    return (observation){describe_fault(memory, finding_kind_name(found), blamed->file,
                                        blamed->line, verdict_name(found->verdict)),
                         false};
  }
  return (observation){status == WRONG_RESULT_STATUS
                           ? WRONG_RESULT
                           : arena_printf(memory, "no finding, and exit status %d", status),
                       status == 0};
}

__attribute__((format(printf, 3, 4))) static trial_result
conclude(const trial *self, trial_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  trial_result result = {status, arena_vprintf(self->memory, format, arguments), NULL};
  va_end(arguments);
  return result;
}

/* Whether the case names a compiler, and the user has chosen another, which may lack its flags. */
static bool is_foreign(const trial *self) {
  return self->entry->compiler && strcmp(self->entry->compiler, self->compiler) != 0;
}

static trial_result try_fixes(const trial *self, const char *fault) {
  size_t count = self->entry->fixes.count, built = 0;
  for (size_t i = 0; i < count; i++) {
    const case_fix *fix = &self->entry->fixes.items[i];
    const char *program = arena_printf(self->memory, "fixed%zu", i + 1);
    fprintf(self->transcript, "\n# Fix: %s\n", fix->how);
    if (!build(self, program, fix->flags))
      continue;
    built++;
    observation fixed = observe(self, program);
    if (!fixed.is_clean)
      return conclude(self, TRIAL_FAILED, "%s does not fix it: saw %s", fix->flags, fixed.text);
  }
  if (built == count)
    return conclude(self, TRIAL_SHOWN, "%s; clean when fixed (%s)", fault, self->compiler);
  return conclude(self, built && is_foreign(self) ? TRIAL_SHOWN : TRIAL_FAILED,
                  "%s; %s can build %zu of its %zu fixes", fault, self->compiler, built, count);
}

static trial_result attempt(const trial *self) {
  const catalog_case *entry = self->entry;
  const char *reason = obstacle(self);
  if (reason)
    return conclude(self, TRIAL_SKIPPED, "%s", reason);
  if (!build(self, "faulty", ""))
    return is_foreign(self)
               ? conclude(self, TRIAL_SKIPPED, "%s cannot build it; it is written for %s",
                          self->compiler, entry->compiler)
               : conclude(self, TRIAL_FAILED, "%s cannot build it", self->compiler);

  observation faulty = observe(self, "faulty");
  if (faulty.is_clean && entry->version)
    return conclude(self, TRIAL_SKIPPED, "%s does not make this fault; %s %s does", self->compiler,
                    entry->compiler, entry->version);
  const char *expected =
      strcmp(entry->kind, WRONG_RESULT) == 0
          ? WRONG_RESULT
          : describe_fault(self->memory, entry->kind, entry->source, entry->line, entry->verdict);
  return strcmp(faulty.text, expected) == 0
             ? try_fixes(self, expected)
             : conclude(self, TRIAL_FAILED, "expected %s; saw %s", expected, faulty.text);
}

trial_result trial_run(const catalog_case *entry, const char *root, arena *memory) {
  trial self = {entry, memory, arena_printf(memory, "%s/%s", root, entry->name), NULL, NULL};
  if (mkdir(self.folder, 0777) != 0)
    return (trial_result){TRIAL_FAILED, arena_printf(memory, "cannot create %s: %m", self.folder),
                          ""};
  self.compiler = choose_compiler(&self);
  text_buffer transcript;
  self.transcript = text_buffer_open(&transcript);
  trial_result result = attempt(&self);
  result.transcript = text_buffer_close(&transcript, memory);
  return result;
}
