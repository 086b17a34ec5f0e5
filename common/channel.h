// The exchange between a faulting process and the reporter, the separate process that explains it.
//
// The handler stores the record, and starts `fpe __explain` with a stream socket as descriptor
// FPE_CHANNEL_FD, the program's standard error as 2, and none of our variables in its environment.
// It sends a greeting and the record. The faulting thread then serves requests until it has the
// decision. If the reporter ends without one, the handler prints the raw frames itself.
#ifndef COMMON_CHANNEL_H
#define COMMON_CHANNEL_H

#include "common/follow/trail.h"
#include "common/record.h"
#include "common/x86_64/maker.h"

#include <limits.h>

#define FPE_REPORTER_COMMAND "__explain"

enum { FPE_CHANNEL_FD = 3, FPE_CHANNEL_MAX_PAYLOAD = 1 << 16 };

enum fpe_task {
  FPE_TASK_REPORT, // store the finding, and print it unless it is suppressed or ignored
  FPE_TASK_STORE,  // store it silently, for `fpe run` to print; print it if it cannot be stored
  FPE_TASK_DECODE, // only fill in what the decision says of the instruction itself, at once
};

enum fpe_action {
  FPE_ACTION_REPORT,   // a finding
  FPE_ACTION_SUPPRESS, // run on and count, for up to `largest_count` hits
  FPE_ACTION_IGNORE,   // a known deliberate probe: run on; store nothing, the record is deleted
};

// From the least grave.
enum fpe_answer { FPE_NOT_JUDGED, FPE_DISCARDED, FPE_UNKNOWN, FPE_USED };

// What a site's later hits need, so that its verdict covers each one that is counted.
enum fpe_judging {
  FPE_JUDGING_OVER,     // nothing: it is not discarded, or a rule excuses it whatever its verdict
  FPE_JUDGING_PROVEN,   // nothing: it is discarded for every input
  FPE_JUDGING_EACH_HIT, // libfpe/fault/later_hits.h, and where that cannot tell, the reporter
};

// Holds for one site and stack, until the reporter is started again on the same path: for the hit
// after `largest_count`, or for one that has to be judged.
struct fpe_decision {
  uint32_t action;             // enum fpe_action
  uint8_t length;              // of the instruction at `pc`, or 0 if it could not be decoded
  uint8_t displacement_offset; // where its 32-bit RIP-relative displacement starts, or 0 if none
  uint8_t answer;              // enum fpe_answer
  uint8_t judging;             // enum fpe_judging
  uint64_t largest_count;      // UINT64_MAX for no limit
  struct fpe_returned returned;
  struct fpe_outcome outcome;
  struct fpe_maker maker;
  struct fpe_guard guard; // with FPE_JUDGING_EACH_HIT: a hit that it covers needs no trail
};

struct fpe_greeting {
  uint32_t task;               // enum fpe_task
  uint32_t keep_going;         // 1 if the program will run on whatever the decision
  uint32_t own_traps;          // the exceptions that the program itself asked to trap
  uint32_t consultations;      // about this site so far
  struct fpe_decision earlier; // that of the last of them
  char path[PATH_MAX]; // the stored record, or "" if storing failed; derived files go beside it
};

// Whether a consultation that judged a later hit has left the finding as it was.
static inline bool fpe_decision_stands(const struct fpe_decision *earlier,
                                       const struct fpe_decision *decision) {
  return earlier->judging == FPE_JUDGING_EACH_HIT && decision->answer == FPE_DISCARDED &&
         decision->action == earlier->action;
}

// On the wire: a request and `size` bytes of payload (none for a read, whose `size` is the number
// of bytes wanted), answered by a uint64_t size and that many bytes. The last two have no answer.
enum fpe_request_type {
  FPE_REQUEST_READ = 1,
  FPE_REQUEST_REPLAY,
  FPE_REQUEST_DECIDE,
  FPE_REQUEST_TEACH
};

struct fpe_request {
  uint32_t type; // enum fpe_request_type
  uint32_t size; // at most FPE_CHANNEL_MAX_PAYLOAD
  uint64_t address;
};

// Both ends: move exactly `size` bytes, or return false. Async-signal-safe; never raise SIGPIPE.
bool fpe_channel_send(int fd, const void *bytes, size_t size);
bool fpe_channel_receive(int fd, void *bytes, size_t size);

// The reporter's end.

// Receives the greeting and the record. Returns the record's bytes, for free(), or NULL.
void *fpe_channel_accept(int fd, struct fpe_greeting *greeting, size_t *size);

// Reads the faulting process's memory. Returns how many leading bytes were readable.
size_t fpe_channel_read(int fd, uint64_t address, void *buffer, size_t size);

// Has the faulting thread call fpe_replay_serve() (libfpe/hooks.h) on `plan`. Returns the size of
// its answer, or 0 if there is none.
size_t fpe_channel_replay(int fd, const void *plan, size_t plan_size, void *answer,
                          size_t capacity);

// Sends an array of struct fpe_lesson, with which the handler judges later hits.
bool fpe_channel_teach(int fd, const void *lessons, size_t size);

// Ends the exchange. Print and store first: the program may die at once.
bool fpe_channel_decide(int fd, const struct fpe_decision *decision);

#endif
