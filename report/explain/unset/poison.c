#include "report/explain/unset/poison.h"

#include "report/explain/origins/ledgers.h"
#include "symbolize/names.h"

#include <inttypes.h>

enum { MAX_CALLERS = 3, MAX_CANDIDATES = 2 };

static const char *name_function(const frame *place, arena *memory) {
  return place->function
             ? place->function
             : arena_printf(memory, "%s+0x%" PRIx64,
                            place->module ? file_name(place->module) : "??", place->offset);
}

static const char *describe_allocation(frame_list frames, arena *memory) {
  const char *text = "from the heap";
  int shown = 0;
  LIST_EACH(place, frames) {
    if (place->runtime || shown == MAX_CALLERS)
      continue;
    text = arena_printf(memory, "%s, %s %s", text, shown++ ? "called from" : "allocated in",
                        name_function(place, memory));
    if (place->file)
      text = arena_printf(memory, "%s at %s:%" PRId64, text, file_name(place->file), place->line);
  }
  return text;
}

static const char *describe_origin(const known_origin *origin, arena *memory) {
  frame_list frames = origin->frames;
  const char *place = origin->source == FPE_ORIGIN_HEAP ? describe_allocation(frames, memory)
                      : frames.count
                          ? arena_printf(memory, "from the stack, poisoned on entry to %s",
                                         name_function(&frames.items[frames.count - 1], memory))
                          : "from the stack";
  return origin->is_foreign ? arena_printf(memory, "%s, in another process of this job", place)
                            : place;
}

const char *poison_explain(const struct fpe_record *record, const scalar *value, arena *memory) {
  const struct fpe_poison_clue clue = fpe_poison_identify(value->bits, value->size);
  const bool is_whole = clue.part == FPE_CLUE_BOTH_HALVES;
  /* Half of the pattern may be chance, where nothing was poisoned. */
  if (clue.part == FPE_CLUE_NONE || (!is_whole && !record->origin_count))
    return NULL;
  origin_list origins = origins_of_poison(record, clue, MAX_CANDIDATES + 1, memory);
  if (origins.count == 0 || origins.count > MAX_CANDIDATES)
    return arena_printf(memory, "%s was never written: it is poison whose origin is unknown%s.",
                        value->label, origins.count ? "" : ", perhaps from another job");
  const char *places = describe_origin(origins.items, memory);
  if (origins.count > 1)
    places = arena_printf(memory, "either %s, or %s", places,
                          describe_origin(origins.items + 1, memory));
  return arena_printf(memory, "%s was never written: it is %s%s.", value->label, places,
                      is_whole ? "" : ", unless it came from another job");
}
