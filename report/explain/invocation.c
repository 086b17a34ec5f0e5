#include "report/explain/invocation.h"

#include "common/options.h"
#include "common/path.h"
#include "report/escape.h"

#include <string.h>

static const char *text_or_null(arena *memory, const char *text) {
  return *text ? arena_strdup(memory, text) : NULL;
}

static const char *quote_command(const struct fpe_record *record, arena *memory) {
  text_buffer command;
  FILE *out = text_buffer_open(&command);
  for (const char *word = record->command; word < record->command + record->command_size;
       word += strlen(word) + 1)
    fprintf(out, "%s%s", word == record->command ? "" : " ", shell_quote(memory, word));
  return text_or_null(memory, text_buffer_close(&command, memory));
}

finding_process process_describe(const struct fpe_record *record, arena *memory) {
  const struct fpe_raw_fault *fault = record->fault;
  const char *input = !strncmp(record->input, "pipe:", 5)     ? "a pipe"
                      : !strncmp(record->input, "socket:", 7) ? "a socket"
                                                              : record->input;
  return (finding_process){.program = text_or_null(memory, record->executable),
                           .command = quote_command(record, memory),
                           .directory = text_or_null(memory, record->directory),
                           .input = text_or_null(memory, input),
                           .host = text_or_null(memory, record->host),
                           .rank =
                               fault->rank >= 0 ? arena_printf(memory, "%d", fault->rank) : NULL,
                           .label = text_or_null(memory, record->label),
                           .pid = (uint32_t)fault->pid,
                           .thread = (uint32_t)fault->tid,
                           .time_us = (int64_t)(fault->time_ns / 1000),
                           .suppressions = text_or_null(memory, record->suppressions)};
}

struct options *process_options(const struct fpe_record *record, arena *memory) {
  struct options *given = ARENA_NEW(memory, struct options, 1);
  char buffer[OPTIONS_MAX_MESSAGE];
  struct text ignored = TEXT_ON(buffer);
  options_reset(given);
  options_parse(given, record->options, &ignored);
  return given;
}

static void write_options(const struct fpe_record *record, const finding *found, FILE *out,
                          arena *memory) {
  struct options *given = process_options(record, memory);
  char buffer[OPTIONS_MAX_VALUE];
  given->poison |= finding_has_note(found, NOTE_UNSET);
  for (const struct option_row *row = option_rows; row->name; row++) {
    const char *value = options_get(given, row, buffer);
    if (!value || !row->is_reproduced)
      continue;
    fprintf(out, " --%s", row->flag);
    if (row->type != OPTION_SWITCH)
      fprintf(out, " %s",
              shell_quote(memory,
                          row->type == OPTION_PATH ? path_from(record->directory, value) : value));
  }
}

const char *process_reproduce(const struct fpe_record *record, const finding *found,
                              arena *memory) {
  const finding_process *process = &found->process;
  if (!process->command || !process->directory)
    return NULL;
  text_buffer command;
  FILE *out = text_buffer_open(&command);
  fprintf(out, "cd %s && fpe run", shell_quote(memory, process->directory));
  write_options(record, found, out, memory);
  fprintf(out, " -- %s", process->command);
  if (record->input[0] == '/' && strncmp(record->input, "/dev/", 5) != 0 &&
      !strstr(record->input, " (deleted)"))
    fprintf(out, " < %s", shell_quote(memory, path_from(record->directory, record->input)));
  return text_buffer_close(&command, memory);
}
