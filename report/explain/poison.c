#include "report/explain/poison.h"

#include "common/poison.h"
#include "symbolize/names.h"
#include "symbolize/symbolizer.h"

#include <inttypes.h>

enum { MAX_CALLERS = 3 };

static frame_list origin_frames(const struct fpe_record *record,
                                const struct fpe_poison_origin *origin, arena *memory) {
  static symbolizer *modules; /* kept, since every unset local of every frame comes here */
  modules = modules ? modules : symbolizer_create();
  struct fpe_raw_frame calls[FPE_POISON_DEPTH];
  struct fpe_record past = *record;
  past.frames = calls;
  past.frame_count = origin->depth < FPE_POISON_DEPTH ? origin->depth : FPE_POISON_DEPTH;
  for (size_t i = 0; i < past.frame_count; i++)
    calls[i] = (struct fpe_raw_frame){.pc = origin->addresses[i],
                                      .exact = origin->source == FPE_POISON_STACK};
  frame_list frames = {0};
  symbolizer_describe(modules, &past, NULL, memory, &frames);
  return frames;
}

static const char *name_function(const frame *place, arena *memory) {
  return place->function
             ? place->function
             : arena_printf(memory, "%s+0x%" PRIx64,
                            place->module ? file_name(place->module) : "??", place->offset);
}

static const char *describe_allocation(frame_list frames, arena *memory) {
  const char *text = "it is from the heap";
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

static const char *describe_origin(const struct fpe_record *record,
                                   const struct fpe_poison_origin *origin, arena *memory) {
  frame_list frames = origin_frames(record, origin, memory);
  if (frames.count == 0)
    return "it is from the stack or the heap";
  if (origin->source == FPE_POISON_HEAP)
    return describe_allocation(frames, memory);
  return arena_printf(memory, "it is from the stack, poisoned on entry to %s",
                      name_function(&frames.items[frames.count - 1], memory));
}

const char *poison_explain(const struct fpe_record *record, const scalar *value, arena *memory) {
  const int number = fpe_poison_identify(value->bits, value->size);
  if (number < 0 || (size_t)number >= record->origin_count)
    return NULL;
  return arena_printf(memory, "%s was never written: %s.", value->label,
                      describe_origin(record, &record->origins[number], memory));
}
