#include "report/explain/event.h"

#include "report/explain/instruction.h"
#include "traps/x86_64/machine.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

static const char *describe_access(const struct fpe_raw_fault *fault, arena *memory) {
  enum { NEAR_NULL = 1 << 16 };
  const enum fpe_access access = fpe_fault_access(fault);
  if (access == FPE_ACCESS_MALFORMED)
    return "the address is outside the address space, or is not aligned as the instruction needs";
  const char *why = fault->signal == SIGBUS
                        ? "which is past the end of a mapped file, or on a full disk"
                    : fault->address < NEAR_NULL ? "through a null pointer"
                    : fault->code == SEGV_MAPERR ? "where nothing is mapped"
                                                 : "which the page's protection forbids";
  return arena_printf(memory, "%s address 0x%" PRIx64 ", %s",
                      access == FPE_ACCESS_JUMP    ? "jump to"
                      : access == FPE_ACCESS_WRITE ? "write to"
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

void event_explain(const struct fpe_record *record, int channel, finding *found, arena *memory) {
  const struct fpe_raw_fault *fault = record->fault;
  found->cause = tidy_message(record->message, memory);
  if (fault->event == FPE_EVENT_FORTRAN_RUNTIME || fault->event == FPE_EVENT_FORTRAN_EXIT) {
    found->kind = fault->event == FPE_EVENT_FORTRAN_EXIT ? KIND_STOP : KIND_FORTRAN_RUNTIME;
    return;
  }
  if (fault->event == FPE_EVENT_TERMINATED || fault->event == FPE_EVENT_TIMEOUT) {
    found->kind = fault->event == FPE_EVENT_TIMEOUT ? KIND_TIMEOUT : KIND_TERMINATED;
    found->cause = fault->event == FPE_EVENT_TIMEOUT
                       ? "it was here when the time of --timeout ran out"
                   : fault->signal == SIGXCPU ? "it was here when its CPU time ran out (SIGXCPU)"
                                              : "it was here when it was told to stop (SIGTERM)";
    return;
  }
  if (record->printed) {
    found->special = fpe_special_read(record->printed->type, record->printed->bytes);
    const bool is_nan = fpe_special_is_nan(found->special);
    found->kind = KIND_PRINTED;
    found->cause = arena_printf(memory, "%s is printed%s%s", is_nan ? "a NaN" : "an infinity",
                                found->cause ? " to " : "", found->cause ?: "");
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
