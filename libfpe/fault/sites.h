// The distinct faults of this process: each is stored and reported once, and then counted. While
// one is discarded, each of its hits is judged too. Async-signal-safe, with every signal blocked.
#ifndef LIBFPE_FAULT_SITES_H
#define LIBFPE_FAULT_SITES_H

#include "common/channel.h"
#include "libfpe/fault/fault.h"
#include "libfpe/fault/passed.h"
#include "libfpe/origins/made.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"

// One instruction, set of exceptions and stack.
struct site {
  uint64_t key;
  uint64_t stack_key; // of its first hit; the same, unless it stands for any stack
  uint64_t time_ns;   // of its record, and so the record's name
  struct fpe_decision decision;
  _Atomic uint64_t instructions_followed; // in long trails of later hits
  uint32_t consultations;
  _Atomic uint32_t signals;         // hits that were resumed in the handler
  bool is_tolerated;                // it is an interpreter's own, and has no record
  bool may_be_suppressed;           // the reporter could not say, so stopping could be wrong
  struct passed_file *passed;       // where its hits are counted if it is no finding
  struct fpe_record_header *header; // that of the stored record, or else `unstored`
  struct fpe_record_header unstored;
  struct made made;
};

struct hit {
  struct site *site;
  const struct resume_stub *stub; // or NULL
  unsigned raised;
  uint64_t frame_end; // the faulting function's canonical frame address, or 0 if unknown
};

// Counts the fault, and has it stored and reported if it is new.
struct hit sites_hit(const struct fault *fault);

// The quick way, for a trap that this thread has already resumed with this stack. Unless
// `is_exact`, `suspected` may hold more than was raised. Counts it; gives no site if it is unknown,
// or if the reporter has to judge it.
struct hit sites_hit_again(const struct fault *fault, unsigned suspected, bool is_exact);

// Takes back a count that sites_hit_again() got wrong.
void site_uncount(struct site *site);

static inline bool site_lets_run_on(const struct site *site) {
  return options_keep_going(&process.options) || site->may_be_suppressed ||
         site->decision.action != FPE_ACTION_REPORT;
}

// Waits for the reports that other threads have begun. Signals need not be blocked.
void sites_wait(void);

// Keeps other threads' faults waiting, with this thread's signals blocked; and undoes that.
void sites_hold(void);
void sites_release(void);

// fork() is held, so that the child inherits no half-made report. After the first, faults wait only
// for FORK_PATIENCE_MS. The parent then calls sites_release(), and the child the second.
void sites_hold_is_for_fork(void);
void sites_forget(void);

// At exit with no `fpe run` to do it: says how often the program ran on, and where the records are.
void sites_summarize(void);

#endif
