/* What the user is told. A string that is not known is NULL, a number 0. Everything lives in the
 * arena of its report. Sentences (`verdict_reason`, `notes`, `fix`) end with a full stop, and
 * phrases (`cause`) do not. */
#ifndef REPORT_FINDING_H
#define REPORT_FINDING_H

#include "symbolize/frame.h"

typedef struct finding_lane {
  int64_t index;
  string_list operands; /* "812762", "-5.6e+35" */
  const char *cause;    /* "812762 * -5.6e+35" */
} finding_lane;

/* The process in which a finding was first seen. */
typedef struct finding_process {
  const char *program;
  const char *command; /* quoted for a shell */
  const char *directory;
  const char *input; /* where standard input came from */
  const char *host;
  const char *rank; /* in an MPI job */
  const char *label;
  int64_t pid;
  int64_t thread;
  int64_t time_us;          /* since the epoch */
  const char *suppressions; /* the file that it was given */
} finding_process;

typedef struct finding {
  const char *kind; /* a name in report/kind.c */
  const char *fingerprint;
  int64_t count;
  bool suppressed;
  const char *suppressed_by; /* the rule, and where it is written; see the next */
  int64_t largest_count;     /* the rule's: a finding with a higher `count` is not suppressed */

  frame_list frames;   /* innermost first; a scan gives one address and its inlined calls */
  const char *source;  /* the text of the blamed line */
  string_list excerpt; /* the lines around it, from number `excerpt_line` on */
  int64_t excerpt_line;
  const char *called; /* the runtime function that the blamed frame called: "log" */

  const char *instruction;
  int64_t lane_count; /* of the instruction; `lanes` has only those that faulted */
  LIST(finding_lane) lanes;
  const char *cause; /* of a finding with no lanes: "read of address 0x18" */

  const char *verdict;        /* "used", "discarded" or "unknown"; NULL if it does not apply */
  const char *verdict_reason; /* printed as it is */
  string_list notes;          /* a value never written, half an address, flush-to-zero, ... */
  const char *fix;            /* printed after "Fix: " */
  const char *similar_case;   /* a name for `fpe cases show` */
  const char *reproduce;      /* a command line */

  finding_process process;
  int64_t process_count;
  string_list hosts;
  string_list ranks;
  int64_t run_count;          /* of the report's repeated runs, how many had this finding */
  bool is_in_baseline;        /* and so does not fail the report */
  const char *variables_file; /* where they are, until the report has read them */
  bool was_shown;             /* in full, while the program ran */
} finding;

/* The innermost frame of the user's code, or else the innermost. Never NULL. */
const frame *finding_blame(const finding *found);

/* Sets what follows from the kind and the frames: `source`, `excerpt`, `called` and `fingerprint`.
 */
void finding_complete(finding *found, arena *memory);

/* Adds a sentence to `notes`, unless it is NULL, empty or already there. */
void finding_note(finding *found, arena *memory, const char *sentence);

bool finding_has_verdict(const finding *found, const char *verdict);

/* Whether the blamed line reads a variable of this name, as far as its text shows. */
bool finding_reads(const finding *found, const char *name);

/* Whether it should fail a run: neither suppressed nor in the baseline. */
bool finding_fails(const finding *found);

#endif
