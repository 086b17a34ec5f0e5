#include "report/explain/overflow.h"

#include "common/libraries.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
  KB = 1 << 10,
  MB = 1 << 20,
  STACK_POINTER = 7,
  LEAST_ROUNDS = 8,
  FEW_BYTES = 10 * KB,
  GUARD_BYTES = 64 * KB
};

static const char *word_size(uint64_t size, arena *memory) {
  return size >= MB          ? arena_printf(memory, "%.4g MB", round((double)size * 10 / MB) / 10)
         : size >= FEW_BYTES ? arena_printf(memory, "%" PRIu64 " KB", size / KB)
                             : arena_printf(memory, "%" PRIu64 " bytes", size);
}

static uint64_t frame_size(const struct fpe_raw_frame *call) {
  return call->cfa > call->registers[STACK_POINTER] ? call->cfa - call->registers[STACK_POINTER]
                                                    : 0;
}

/* The size of the mapping that holds an address, or 0. */
static uint64_t mapping_size(const char *maps, uint64_t address) {
  for (const char *line = maps; line; line = strchr(line + 1, '\n')) {
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (*rest != '-')
      break;
    uint64_t end = strtoull(rest + 1, NULL, 16);
    if (address >= start && address < end)
      return end - start;
  }
  return 0;
}

/* The first thread's stack grows on demand, and another's is all there from its start. 0 if it is
 * not known. */
static uint64_t stack_limit(const struct fpe_record *record, bool is_live) {
  struct rlimit limit;
  if (record->fault->pid != record->fault->tid)
    return mapping_size(record->maps,
                        record->frames[record->frame_count - 1].registers[STACK_POINTER]);
  return is_live && getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
             ? limit.rlim_cur
             : 0;
}

/* The outer calls have the same return address again and again. Gives the size of a round, or 0. */
static uint64_t recursion_round(const struct fpe_record *record,
                                const struct fpe_raw_frame **call) {
  const struct fpe_raw_frame *end = record->frames + record->frame_count;
  for (const struct fpe_raw_frame *inner = record->frames; inner < end; inner++) {
    const struct fpe_raw_frame *last = inner;
    uint64_t rounds = 0;
    for (const struct fpe_raw_frame *outer = inner + 1; outer < end; outer++)
      if (outer->pc == inner->pc)
        rounds++, last = outer;
    if (rounds >= LEAST_ROUNDS) {
      *call = inner;
      return (last->registers[STACK_POINTER] - inner->registers[STACK_POINTER]) / rounds;
    }
  }
  return 0;
}

static const char *function_of(const struct fpe_record *record, const struct fpe_raw_frame *call,
                               const finding *found) {
  const struct fpe_raw_module *code = fpe_record_find_module(record, call->pc);
  LIST_EACH(place, found->frames)
    if (code && !place->inlined && place->offset == call->pc - code->bias && place->function)
      return place->function;
  return "a function";
}

static bool is_in_openmp(const finding *found) {
  LIST_EACH(place, found->frames)
    if (path_is_openmp(place->module))
      return true;
  return false;
}

/* Twice what is known to be needed, since the calls that were still to come need some too. */
static const char *word_setting(const struct fpe_record *record, const finding *found,
                                uint64_t needed, arena *memory) {
  uint64_t size = MB;
  while (size / 2 < needed && size >> 62 == 0)
    size *= 2;
  const char *shell = arena_printf(memory, "`ulimit -s %" PRIu64 "`", size / KB);
  if (is_in_openmp(found))
    return arena_printf(memory,
                        "run with both %s, for the first thread, and OMP_STACKSIZE=%" PRIu64
                        "M, for the others",
                        shell, size / MB);
  if (record->fault->pid != record->fault->tid)
    return arena_printf(memory,
                        "give the thread %s with pthread_attr_setstacksize(), or by default with "
                        "%s (`unlimited` gives threads only 2 MB)",
                        word_size(size, memory), shell);
  return arena_printf(memory, "run with %s", shell);
}

void overflow_explain(const struct fpe_record *record, bool is_live, finding *found,
                      arena *memory) {
  if (record->frame_count < 2)
    return;
  const struct fpe_raw_frame *largest = record->frames, *recursive = NULL,
                             *outermost = largest + record->frame_count - 1;
  for (const struct fpe_raw_frame *call = record->frames; call < outermost; call++)
    largest = frame_size(call) > frame_size(largest) ? call : largest;
  const uint64_t limit = stack_limit(record, is_live),
                 round_size = recursion_round(record, &recursive);
  const uint64_t used =
      outermost->registers[STACK_POINTER] - record->frames->registers[STACK_POINTER];
  const char *stack =
      limit ? arena_printf(memory, "the stack's limit is %s", word_size(limit, memory))
            : "the stack is used up";
  const char *setting = word_setting(record, found, used > limit ? used : limit, memory);
  if (round_size) {
    const char *depth = limit ? arena_printf(memory, ", so it ends about %" PRIu64 " rounds deep",
                                             limit / round_size)
                              : "";
    found->cause = arena_printf(memory, "each round of a recursion takes %s, and %s",
                                word_size(round_size, memory), stack);
    finding_note(found, memory, NOTE_RECURSION,
                 arena_printf(memory, "The recursion goes through %s%s.",
                              function_of(record, recursive, found), depth));
    found->fix = arena_printf(
        memory,
        "see why the recursion does not end; a NaN fails every test. If it is only deep, %s.",
        setting);
    return;
  }
  /* A compiler may take a large frame a page at a time, and the fault then comes part of the way.
   */
  const bool is_whole = largest > record->frames || (limit && used > limit + GUARD_BYTES);
  found->cause = arena_printf(memory, "the frame of %s takes %s%s, and %s",
                              function_of(record, largest, found), is_whole ? "" : "at least ",
                              word_size(frame_size(largest), memory), stack);
  found->fix = arena_printf(memory, "%s; or put the large local%s arrays on the heap.", setting,
                            is_in_openmp(found) ? ", private and reduction" : "");
}
