/* What the user is told. A string that is not known is NULL, a number 0. Everything lives in the
 * arena of its report. Sentences (`verdict_reason`, `notes`, `fix`) end with a full stop, and
 * phrases (`cause`) do not. */
#ifndef REPORT_FINDING_H
#define REPORT_FINDING_H

#include "common/origin.h"
#include "report/kind.h"
#include "symbolize/frame.h"

/* Whether the result mattered. VERDICT_NONE where that is no question, as for a crash. */
typedef enum finding_verdict {
  VERDICT_NONE,
  VERDICT_USED,
  VERDICT_UNKNOWN,
  VERDICT_DISCARDED
} finding_verdict;

/* What a note is about. It is not stored, so a note that was read back is a NOTE_OTHER. */
typedef enum note_topic {
  NOTE_OTHER,
  NOTE_UNSET,            /* a value was never written, or looks so */
  NOTE_FLUSH_BY_LIBRARY, /* a library switched on flush-to-zero */
  NOTE_ABSENT,           /* an optional argument is absent */
  NOTE_RECURSION,        /* a recursion has used up the stack */
  NOTE_EAGER,            /* Fortran evaluated an operand that the source means to guard */
} note_topic;

typedef struct note {
  note_topic topic;
  const char *text;
} note;

/* The variable or element that an operand was read from. */
typedef struct finding_element {
  int64_t operand;      /* its index among the lane's */
  const char *value;    /* as the cause has it */
  const char *name;     /* "o%h(37,12)" */
  const char *function; /* that has this name for it, unless that is the blamed one */
  const char *from;     /* the element that a plain variable stands for: "h(37,12) in main" */
} finding_element;

typedef struct finding_lane {
  int64_t index;
  string_list operands; /* "812762", "-5.6e+35" */
  const char *cause;    /* "812762 * -5.6e+35" */
  LIST(finding_element) elements;
} finding_lane;

/* What the source does, where a math library does it. It is not stored. */
typedef struct user_operation {
  const char *name; /* "log", "/"; NULL if it is not known */
  bool is_operator, is_complex, is_float;
  bool is_wide;                      /* long double, or quadruple precision */
  bool is_vector;                    /* libmvec called it, for one lane */
  bool has_nan, has_infinity;        /* among the arguments */
  uint16_t caller_frame, user_frame; /* in the record: that which called it, and the user's */
  uint16_t result_size;              /* if it returns one number in a vector register; or else 0 */
  uint16_t checked_lanes; /* of SVML, whose call is no error if so many results are finite */
} user_operation;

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

/* Where a NaN was made or came in. `id` is NULL if that is not known. */
typedef struct finding_origin {
  enum fpe_origin_source source;
  const char *id;
  const char *input, *variable; /* the file that it was in, and its name there */
  const char *rank;             /* that sent it */
  frame_list frames;
  /* The rest follow from the frames: of the blamed one, and what that called. */
  const char *function, *file, *text, *called;
  int64_t line;
} finding_origin;

/* Another finding of the same report. */
typedef struct finding_link {
  const char *kind, *fingerprint;
  frame place;
} finding_link;

typedef struct finding_links {
  LIST(finding_link) first; /* only a few */
  int64_t total;
} finding_links;

/* Whether it has reached the output, or a variable of a program that then stops. */
typedef enum story_reach { REACH_NOT_SEEN, REACH_INFERRED, REACH_SHOWN } story_reach;

/* What the findings of one story share, and are sorted by. The last two are its first finding's. */
typedef struct story_rank {
  story_reach reach;
  int gravity;
  int64_t time_us;
  const char *fingerprint;
} story_rank;

/* A finding's part in its story. It follows from the whole report: see report/story.h. */
typedef struct finding_story {
  finding_links causes;   /* the finding that made its NaN, if one did */
  finding_links suspects; /* those that could have made its infinity */
  finding_links outputs;  /* those that print its NaN */
  int64_t consequence_count;
  story_reach reach;
  bool has_reached_output; /* for certain */
  int depth;               /* 0 for the first of a story */
  story_rank rank;
} finding_story;

typedef struct finding {
  finding_kind kind;
  const char *stored_kind; /* the name that was read, which is all that is known of a KIND_OTHER */
  const char *fingerprint;
  const char *other_fingerprint; /* if release 0.1.0 gave it another, which old baselines have */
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
  user_operation operation;
  int64_t lane_count; /* of the instruction; `lanes` has only those that faulted */
  LIST(finding_lane) lanes;
  const char *cause; /* of a finding with no lanes: "read of address 0x18" */

  finding_verdict verdict;
  const char *verdict_reason; /* printed as it is */
  LIST(note) notes;           /* a value never written, half an address, flush-to-zero, ... */
  const char *fix;            /* printed after "Fix: " */
  const char *similar_case;   /* a name for `fpe cases show` */
  const char *reproduce;      /* a command line */

  struct fpe_special special;     /* what it is about: an operand, a variable; not stored */
  bool is_on_nan, is_on_infinity; /* the same, as it is stored */
  bool makes_no_nan;              /* it compares or converts; not stored */
  bool follows_origins;           /* its run had that option */
  const char *holder;             /* the variable or element, if it is one: "u(23)" */
  finding_origin origin;          /* of its NaN */
  string_list made;               /* the IDs of the origins that it is */
  finding_story story;

  finding_process process;
  int64_t process_count;
  string_list hosts;
  string_list ranks;
  int64_t run_count;          /* of the report's repeated runs, how many had this finding */
  bool is_in_baseline;        /* and so does not fail the report */
  const char *variables_file; /* where they are, until the report has read them */
  bool shows_call; /* `instruction` and `lanes` are those of the call, and not of the library */
  bool
      has_other_stacks; /* `count` has hits of the same instruction from callers that are unknown */
  bool is_deliberate;   /* a library raises it on purpose; not stored */
  bool was_shown;       /* in full, while the program ran */
} finding;

/* The innermost frame of the user's code, or else the innermost. Never NULL. */
const frame *finding_blame(const finding *found);

/* Sets what follows from the kind and the frames: `source`, `excerpt`, `called` and `fingerprint`.
 */
void finding_complete(finding *found, arena *memory);

/* The same two for an origin. */
const frame *origin_blame(const finding_origin *origin);
void origin_complete(finding_origin *origin, arena *memory);

/* "made", "read" and so on; and the reverse. A name that is not known gives FPE_ORIGIN_UNKNOWN. */
const char *origin_source_name(enum fpe_origin_source source);
enum fpe_origin_source origin_source_find(const char *name);

/* From 0. A result that was used in any process makes the site a bug. */
int finding_gravity(const finding *found);

/* Adds a sentence to `notes`, unless it is NULL, empty or already there. */
void finding_note(finding *found, arena *memory, note_topic topic, const char *sentence);

bool finding_has_note(const finding *found, note_topic topic);

/* Whether it is no fault, but only where a thread was when the job was stopped. */
bool finding_is_stopped_thread(const finding *found);

const char *finding_kind_name(const finding *found);

/* The same for telling sites apart. A wild address gives a segv in one run and a bus error in the
 * next, so those are one. */
const char *finding_site_kind(const finding *found);

/* "used", "unknown" or "discarded"; NULL for VERDICT_NONE. */
const char *verdict_name(finding_verdict verdict);

/* The reverse. A name that this release does not know gives VERDICT_UNKNOWN. */
finding_verdict verdict_find(const char *name);

bool frame_is_fortran(const frame *place);

/* Whether the blamed line reads a variable of this name, as far as its text shows. */
bool finding_reads(const finding *found, const char *name);

/* Whether it should fail a run: neither suppressed, nor in the baseline, nor only told to stop. */
bool finding_fails(const finding *found);

#endif
