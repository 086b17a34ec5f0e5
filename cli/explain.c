/* The reporter: the process that a faulting thread starts. common/channel.h has the exchange. */
#include "report/explain/explain.h"
#include "cases/catalog.h"
#include "cli/commands.h"
#include "common/options.h"
#include "report/explain/instruction.h"
#include "report/formats/formats.h"
#include "report/store/folder.h"
#include "report/store/policy.h"
#include "symbolize/unpacked.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Not for a program on its own, which its first finding ends. */
static void debug_information_share(const struct fpe_record *record) {
  static struct options options;
  char message[OPTIONS_MAX_MESSAGE];
  struct text error = TEXT_ON(message);
  options_reset(&options);
  options_parse(&options, record->options, &error);
  char *last = strrchr(options.out, '/');
  if (last && string_starts_with(last + 1, RUN_PREFIX))
    *last = '\0';
  if (options_keep_going(&options) || *options.suppressions || *options.console)
    unpacked_enable(*options.console ? file_name(options.out) : "");
}

static void decide(const struct fpe_greeting *greeting, const struct fpe_record *record,
                   struct fpe_decision *decision, report *all, symbolizer *modules) {
  arena *memory = all->memory;
  debug_information_share(record);
  finding found = explain_site(record, FPE_CHANNEL_FD, modules, memory);
  policy_decide(record, &(consultation){FPE_CHANNEL_FD, greeting, decision}, &found, memory);
  if (decision->action == FPE_ACTION_IGNORE || fpe_decision_stands(&greeting->earlier, decision))
    return;
  if (!found.suppressed || found.verdict) {
    catalog cases = catalog_load(memory, NULL);
    found.similar_case = catalog_match(&cases, &found);
  }
  string_list problems = symbolizer_problems(modules);
  LIST_EACH(problem, problems)
    finding_note(&found, memory, NOTE_OTHER, *problem);
  bool is_stored = finding_store(&found, greeting->path, memory);
  if (!found.suppressed && (greeting->task == FPE_TASK_REPORT || !is_stored))
    text_write_finding(all, &found, stderr);
}

static int run_explain(int argc, char **argv) {
  (void)argc, (void)argv;
  /* A standard error that nobody reads, or a limit on file sizes, must not cost the decision. */
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  struct fpe_greeting greeting;
  struct fpe_record record;
  size_t size;
  void *bytes = fpe_channel_accept(FPE_CHANNEL_FD, &greeting, &size);
  const char *problem =
      bytes ? fpe_record_parse(bytes, size, &record) : "only libfpe.so starts this command";
  if (problem) {
    free(bytes);
    return command_fail("%s", problem);
  }
  struct fpe_decision decision = {.action = FPE_ACTION_REPORT, .largest_count = UINT64_MAX};
  instruction_measure(&record, &decision);
  report *all = report_create();
  symbolizer *modules = symbolizer_create();
  if (greeting.task != FPE_TASK_DECODE)
    decide(&greeting, &record, &decision, all, modules);
  bool is_sent = fpe_channel_decide(FPE_CHANNEL_FD, &decision);
  symbolizer_destroy(modules);
  report_destroy(all);
  free(bytes);
  return is_sent ? 0 : EXIT_OWN_ERROR;
}

const command command_explain = {.name = FPE_REPORTER_COMMAND, .run = run_explain};
