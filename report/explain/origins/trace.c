#include "report/explain/origins/trace.h"

#include "report/explain/invocation.h"
#include "report/explain/origins/ledgers.h"
#include "symbolize/values/specials.h"
#include "symbolize/values/variables.h"

#include <inttypes.h>

bool trace_wants_variables(const struct fpe_record *record, const finding *found, arena *memory) {
  return (found->kind == KIND_STOP || found->kind == KIND_ABORT ||
          found->kind == KIND_FORTRAN_RUNTIME) &&
         process_options(record, memory)->origins;
}

bool trace_offer(finding *found, struct fpe_special special) {
  const bool is_taken = special_interest(special) > special_interest(found->special);
  found->special = is_taken ? special : found->special;
  return is_taken;
}

static bool is_mentioned(const finding *found, const char *name) {
  LIST_EACH(line, found->excerpt)
    if (finding_reads(&(finding){.source = *line}, name))
      return true;
  return false;
}

/* What the blamed line reads is the likeliest reason to stop, and then what the lines beside it do.
 * Among the other variables, poison or a strange payload means only that one is not set yet. */
static void search_variables(finding *found, arena *memory) {
  enum { ON_LINE, NEARBY, ANYWHERE };
  frame *blamed = &found->frames.items[finding_blame(found) - found->frames.items];
  variables_add_special_statics(blamed, memory);
  for (int pass = ON_LINE; pass <= ANYWHERE && !found->holder; pass++)
    LIST_EACH(place, found->frames)
      LIST_EACH(each, place->variables) {
        const bool counts =
            pass == ANYWHERE
                ? special_interest(each->special) != SPECIAL_STRANGE_NAN &&
                      special_interest(each->special) != SPECIAL_POISON
                : place == blamed && (pass == NEARBY ? is_mentioned(found, each->name)
                                                     : finding_reads(found, each->name));
        if (counts && trace_offer(found, each->special))
          found->holder =
              place == blamed || !place->function
                  ? each->special_name
                  : arena_printf(memory, "%s in %s", each->special_name, place->function);
      }
}

static const char *format_id(uint64_t id, arena *memory) {
  return arena_printf(memory, "%016" PRIx64, id);
}

/* A payload that fits two origins names neither. */
static void find_origin(const struct fpe_record *record, finding *found, arena *memory) {
  const struct fpe_poison_clue clue = fpe_poison_of(found->special);
  const origin_list known = clue.part && record->origin_count
                                ? origins_of_poison(record, clue, 2, memory)
                            : found->follows_origins && fpe_tag_is_in(found->special)
                                ? origins_of_tag(record, found->special, 2, memory)
                                : (origin_list){0};
  if (known.count != 1 || !known.items->frames.count)
    return;
  const known_origin *only = known.items;
  found->origin = (finding_origin){
      .source = only->source,
      .id = format_id(only->id, memory),
      .input = only->file,
      .variable = only->variable,
      .rank = only->rank >= 0 ? arena_printf(memory, "%" PRId32, only->rank) : NULL,
      .frames = only->frames};
  origin_complete(&found->origin, memory);
}

void trace_origin(const struct fpe_record *record, finding *found, arena *memory) {
  found->follows_origins = process_options(record, memory)->origins;
  if (record->made && !found->makes_no_nan)
    *LIST_ADD(memory, found->made) = format_id(record->made, memory);
  if (found->frames.count && trace_wants_variables(record, found, memory))
    search_variables(found, memory);
  /* A math function may trap on a special value of its own. */
  const user_operation *call = &found->operation;
  const bool is_nan = fpe_special_is_nan(found->special);
  if (found->shows_call && !(is_nan ? call->has_nan : call->has_infinity))
    return;
  found->is_on_nan = is_nan;
  found->is_on_infinity = found->special.class == FPE_INFINITE;
  find_origin(record, found, memory);
  if (found->kind == KIND_PRINTED)
    finding_complete(found, memory);
  if (!found->lanes.count && found->origin.source == FPE_ORIGIN_READ)
    found->fix = "mend the file; or, if a NaN marks missing data there, test for it as a NaN. A "
                 "comparison with the fill value never matches one.";
  if (!found->follows_origins && found->special.class == FPE_QUIET_NAN &&
      !fpe_poison_of(found->special).part)
    finding_note(found, memory, NOTE_OTHER,
                 "The NaN is older than this operation. fpe run --origins finds its source.");
}
