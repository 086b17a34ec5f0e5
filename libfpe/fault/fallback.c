#include "libfpe/fault/reporter.h"

#include "common/options.h"
#include "libfpe/fault/store.h"

#include <signal.h>

static const char *kind_name(const struct fpe_raw_fault *fault, unsigned raised) {
  if (raised)
    return options_trap_name(raised);
  static const char *const events[FPE_EVENT_COUNT] = {[FPE_EVENT_STACK_OVERFLOW] = "stack-overflow",
                                                      [FPE_EVENT_FORTRAN_RUNTIME] =
                                                          "fortran-runtime",
                                                      [FPE_EVENT_FORTRAN_EXIT] = "stop",
                                                      [FPE_EVENT_FORTRAN_ABORT] = "fortran-runtime",
                                                      [FPE_EVENT_TERMINATED] = "terminated",
                                                      [FPE_EVENT_TIMEOUT] = "timeout",
                                                      [FPE_EVENT_PRINTED] = "printed"};
  if (events[fault->event])
    return events[fault->event];
  switch (fault->signal) {
  case SIGFPE:
    return fault->code > 0 ? "integer-divide" : "SIGFPE";
  case SIGSEGV:
    return "segv";
  case SIGBUS:
    return "bus";
  case SIGILL:
    return "illegal-instruction";
  default:
    return "abort";
  }
}

static void frame_add(struct text *text, const struct fpe_record *record, size_t index) {
  uint64_t pc = record->frames[index].pc;
  const struct fpe_raw_module *module = fpe_record_find_module(record, pc);
  text_add(text, "  #");
  text_add_decimal(text, (int64_t)index);
  text_add(text, " ", module ? module->path : "", "(+0x");
  text_add_hex(text, module ? pc - module->bias : pc, 1);
  text_add(text, module && module->build_id_size ? ")  build ID " : ")");
  for (size_t i = 0; module && i < module->build_id_size; i++)
    text_add_hex(text, module->build_id[i], 2);
  text_add(text, "\n");
}

void fallback_print(const struct fpe_record *record, unsigned raised, const char *path,
                    bool may_be_suppressed) {
  static char buffer[1 << 17];
  struct text text = TEXT_ON(buffer);
  text_add(&text, "fpe: ", kind_name(record->fault, raised), " in ", file_name(record->executable),
           ", pid ");
  text_add_decimal(&text, record->fault->pid);
  text_add(&text, "\n  These frames are raw, because the fpe command ", reporter_failure(), ".\n");
  if (may_be_suppressed)
    text_add(&text, "  Only that command reads the suppressions, so the program runs on.\n");
  for (size_t i = 0; i < record->frame_count; i++)
    frame_add(&text, record, i);
  if (*path)
    text_add(&text, "  For names and lines: fpe report ", path, "\n");
  store_print(buffer, text.length);
}
