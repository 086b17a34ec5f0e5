#include "report/explain/explain.h"

#include "common/options.h"
#include "report/escape.h"
#include "report/explain/instruction.h"
#include "report/explain/unset.h"
#include "symbolize/names.h"
#include "traps/x86_64/machine.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { PAGE = 4096, CACHED_PAGES = 64, MAX_UNSET_NOTES = 2 };

typedef struct page_copy {
  uint64_t address;
  bool is_loaded, is_readable;
  uint8_t bytes[PAGE];
} page_copy;

/* Variables are many and small, and each read from the process costs two context switches. */
typedef struct live_process {
  const struct fpe_record *record;
  int channel;
  arena *memory;
  page_copy *pages[CACHED_PAGES];
  uint8_t vectors[VECTOR_REGISTERS][VECTOR_BYTES];
} live_process;

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size) {
  live_process *process = context;
  size_t done = 0;
  while (done < size) {
    uint64_t offset = (address + done) % PAGE, start = address + done - offset;
    page_copy **slot = &process->pages[start / PAGE % CACHED_PAGES];
    page_copy *copy = *slot = *slot ? *slot : ARENA_NEW(process->memory, page_copy, 1);
    if (!copy->is_loaded || copy->address != start) {
      copy->is_readable = fpe_channel_read(process->channel, start, copy->bytes, PAGE) == PAGE;
      copy->is_loaded = true;
      copy->address = start;
    }
    if (!copy->is_readable)
      break;
    size_t length = size - done < PAGE - offset ? size - done : PAGE - offset;
    memcpy((char *)buffer + done, copy->bytes + offset, length);
    done += length;
  }
  return done;
}

static const char *inspect_value(void *context, const scalar *value) {
  const live_process *process = context;
  return unset_explain(process->record, value, process->memory);
}

static machine attach(const struct fpe_record *record, int channel, arena *memory) {
  live_process *process = ARENA_NEW(memory, live_process, 1);
  *process = (live_process){.record = record, .channel = channel, .memory = memory};
  machine stopped = {.context = process, .read = read_memory, .inspect = inspect_value};
  if (record->xsave) {
    struct fpe_machine registers;
    fpe_machine_load(&registers, record, read_memory, process);
    for (int i = 0; i < VECTOR_REGISTERS; i++)
      for (size_t byte = 0; byte < VECTOR_BYTES; byte++) {
        ptrdiff_t at = fpe_machine_locate(&registers, ZYDIS_REGISTER_ZMM0 + i, byte);
        process->vectors[i][byte] = at < 0 ? 0 : ((const uint8_t *)&registers.registers)[at];
      }
    stopped.vectors = (const uint8_t(*)[VECTOR_BYTES])process->vectors;
  }
  return stopped;
}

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

static finding_process describe_process(const struct fpe_record *record, arena *memory) {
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

static const char *describe_access(const struct fpe_raw_fault *fault, arena *memory) {
  enum { PAGE_FAULT = 14, WAS_WRITE = 2, WAS_FETCH = 16, NEAR_NULL = 1 << 16 };
  if (fault->gregs[REG_TRAPNO] != PAGE_FAULT)
    return "the address is outside the address space, or is not aligned as the instruction needs";
  uint64_t error = fault->gregs[REG_ERR];
  const char *why = fault->signal == SIGBUS
                        ? "which is past the end of a mapped file, or on a full disk"
                    : fault->address < NEAR_NULL ? "through a null pointer"
                    : fault->code == SEGV_MAPERR ? "where nothing is mapped"
                                                 : "which the page's protection forbids";
  return arena_printf(memory, "%s address 0x%" PRIx64 ", %s",
                      error & WAS_FETCH   ? "jump to"
                      : error & WAS_WRITE ? "write to"
                                          : "read of",
                      fault->address, why);
}

/* A runtime's message on one line. */
static const char *tidy_message(const char *message, arena *memory) {
  char *text = arena_strdup(memory, message + strspn(message, " \n"));
  for (char *end = strchr(text, '\0'); end > text && strchr(" \n", end[-1]);)
    *--end = '\0';
  return *text ? text : NULL;
}

static void explain_event(const struct fpe_record *record, int channel, finding *found,
                          arena *memory) {
  const struct fpe_raw_fault *fault = record->fault;
  found->cause = tidy_message(record->message, memory);
  if (fault->event == FPE_EVENT_FORTRAN_RUNTIME) {
    found->kind = KIND_FORTRAN_RUNTIME;
    return;
  }
  bool was_sent = fault->code <= 0;
  if (!was_sent)
    instruction_explain(record, channel, found, memory);
  if (fault->event == FPE_EVENT_STACK_OVERFLOW) {
    found->kind = KIND_STACK_OVERFLOW;
    found->cause = "the stack is used up, by deep recursion or by large local arrays";
  } else if (fault->signal == SIGSEGV || fault->signal == SIGBUS) {
    found->kind = fault->signal == SIGSEGV ? KIND_SEGV : KIND_BUS;
    found->cause = describe_access(fault, memory);
  } else if (fault->signal == SIGILL) {
    found->kind = KIND_ILLEGAL_INSTRUCTION;
    found->cause =
        found->instruction && !strncmp(found->instruction, "ud", 2)
            ? "a trap that the compiler put here, for a failed check or undefined behaviour"
            : "this processor does not have the instruction";
  } else if (!found->kind) {
    found->kind = KIND_ABORT;
  }
  if (was_sent && fault->signal != SIGABRT)
    found->cause = arena_printf(memory, "signal %d (%s) was sent, and not caused by an instruction",
                                fault->signal, strsignal(fault->signal));
}

/* gfortran's message for a bad index has it in quotes: Index '32765' of dimension 1. */
static const char *inspect_message(const struct fpe_record *record, arena *memory) {
  const char *quote = strstr(record->message, "Index '");
  if (!quote)
    return NULL;
  int64_t index = strtoll(quote + strlen("Index '"), NULL, 10);
  scalar value = {arena_printf(memory, "The index %" PRId64, index), (uint64_t)index, sizeof index,
                  false};
  return unset_explain(record, &value, memory);
}

/* Many locals are not set yet, quite properly. Only those that the blamed line reads matter. */
static void note_unset_values(const struct fpe_record *record, finding *found, arena *memory) {
  size_t limit = found->notes.count + MAX_UNSET_NOTES;
  finding_note(found, memory, NOTE_UNSET, inspect_message(record, memory));
  LIST_EACH(each, finding_blame(found)->variables)
    if (found->notes.count < limit && finding_reads(found, each->name))
      finding_note(found, memory, NOTE_UNSET, each->warning);
  unset_note_registers(record, found, memory);
}

finding explain_site(const struct fpe_record *record, int channel, symbolizer *modules,
                     arena *memory) {
  finding found = {.count = (int64_t)(record->header->count & INT64_MAX),
                   .process = describe_process(record, memory)};
  explain_event(record, channel, &found, memory);
  machine stopped = channel >= 0 ? attach(record, channel, memory) : (machine){0};
  symbolizer_describe(modules, record, channel >= 0 ? &stopped : NULL, memory, &found.frames);
  finding_complete(&found, memory);
  note_unset_values(record, &found, memory);
  return found;
}

/* The options that decide whether the program gets as far as this finding, and stops at it. */
static void write_options(const struct fpe_record *record, const finding *found, FILE *out,
                          arena *memory) {
  struct options *given = ARENA_NEW(memory, struct options, 1);
  char message[OPTIONS_MAX_MESSAGE];
  struct text ignored = TEXT_ON(message);
  options_reset(given);
  unsigned default_traps = given->traps;
  options_parse(given, record->options, &ignored);
  given->poison |= finding_has_note(found, NOTE_UNSET);
  fprintf(out, "%s%s%s%s", given->poison ? " --poison" : "",
          given->poison_floats ? " --poison-floats" : "", given->keep_going ? " --keep-going" : "",
          given->engine ? " --engine" : "");
  if (given->poison_entries)
    fprintf(out, " --poison-entries %u", given->poison_entries);
  for (unsigned left = given->traps == default_traps ? 0 : given->traps; left; left &= left - 1)
    fprintf(out, "%s%s", left == given->traps ? " --trap " : ",", options_trap_name(left & -left));
  if (*record->suppressions)
    fprintf(out, " --suppressions %s",
            shell_quote(memory, path_from(record->directory, record->suppressions)));
}

static const char *reproduce_command(const struct fpe_record *record, const finding *found,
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

void explain_cause(const struct fpe_record *record, int channel, finding *found, arena *memory) {
  instruction_judge(record, channel, found, memory);
  found->reproduce = reproduce_command(record, found, memory);
}

const char *finding_path(arena *memory, const char *record_path) {
  const char *dot = strrchr(record_path, '.');
  return arena_printf(memory, "%.*s" FINDING_SUFFIX,
                      (int)(dot ? (size_t)(dot - record_path) : strlen(record_path)), record_path);
}
