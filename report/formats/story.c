#include "report/formats/story.h"

#include "report/formats/wording.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_CALLERS = 3 };

static const char *word_frame(arena *memory, const frame *place) {
  return arena_printf(memory, "%s%sat %s", place->function ? "in " : "",
                      place->function ? arena_printf(memory, "%s ", word_function(memory, place))
                                      : "",
                      word_place(memory, place));
}

static const char *word_entrance(arena *memory, const finding_origin *origin) {
  const char *input =
      origin->variable && origin->input
          ? arena_printf(memory, "variable %s of %s", origin->variable, origin->input)
      : origin->variable ? arena_printf(memory, "variable %s", origin->variable)
                         : origin->input;
  switch (origin->source) {
  case FPE_ORIGIN_MADE:
    return "made";
  case FPE_ORIGIN_PARSED:
    return arena_printf(memory, "parsed from %s", input ?: "text");
  case FPE_ORIGIN_READ:
    return arena_printf(memory, "read from %s", input ?: "a file");
  case FPE_ORIGIN_RECEIVED:
    return origin->rank ? arena_printf(memory, "received from rank %s", origin->rank)
                        : "received from other ranks";
  case FPE_ORIGIN_HEAP:
    return "left unset in memory that was allocated";
  case FPE_ORIGIN_STACK:
    return "left unset on the stack, which was poisoned";
  default:
    return "first seen";
  }
}

const char *word_origin(arena *memory, const finding_origin *origin) {
  /* A name such as __kernel_standard says nothing. */
  const char *by = origin->called && *origin->called != '_' && origin->source > FPE_ORIGIN_HEAP
                       ? arena_printf(memory, " by %s", origin->called)
                       : "";
  return arena_printf(memory, "%s%s %s", word_entrance(memory, origin), by,
                      word_frame(memory, origin_blame(origin)));
}

static const char *word_callers(arena *memory, const report *all, const finding_origin *origin) {
  const frame *blamed = origin_blame(origin);
  const char *text = "";
  int count = 0;
  LIST_EACH(place, origin->frames)
    if (place > blamed && !place->runtime && (!place->system || blamed->system) &&
        (all->is_full || count++ < MAX_CALLERS))
      text = arena_printf(memory, "%s, called from %s at %s", text, word_function(memory, place),
                          word_place(memory, place));
  return text;
}

/* "the overflow in f at a.c:3, or the divide-by-zero in g at a.c:9". */
static const char *word_links(arena *memory, finding_links links, bool has_kinds,
                              const char *joint) {
  const char *text = "";
  LIST_EACH(link, links.first)
    text = arena_printf(memory, "%s%s%s%s", text, *text ? joint : "",
                        has_kinds ? arena_printf(memory, "the %s ", link->kind) : "",
                        word_frame(memory, &link->place));
  const int64_t more = links.total - (int64_t)links.first.count;
  return more > 0 ? arena_printf(memory, "%s%s%" PRId64 " more", text, joint, more) : text;
}

static void word_nan(arena *memory, const report *all, const finding *found, string_list *lines) {
  const finding_origin *origin = &found->origin;
  /* Each origin of a printed NaN is a finding. Other hits may have had other origins. */
  const char *subject = found->holder ? arena_printf(memory, "%s is a NaN, which", found->holder)
                        : found->count > 1 && found->kind != KIND_PRINTED ? "The first hit's NaN"
                                                                          : "The NaN";
  if (!origin->id) {
    if (found->follows_origins)
      SAY(*lines,
          "%s has no known origin. It may be a constant, or have come from another job, or in "
          "bytes "
          "of no known type.",
          subject);
    return;
  }
  if (origin->source <= FPE_ORIGIN_HEAP && found->lanes.count) /* a note tells of the poison */
    return;
  SAY(*lines, "%s was %s%s.", subject, word_origin(memory, origin),
      word_callers(memory, all, origin));
  if (found->story.causes.total)
    SAY(*lines, "So this follows from %s.", word_links(memory, found->story.causes, true, ""));
  else if (origin->text)
    SAY(*lines, "  %" PRId64 " | %s", origin->line, origin->text + strspn(origin->text, " \t"));
}

static void word_infinity(arena *memory, const finding *found, string_list *lines) {
  if (found->holder)
    SAY(*lines, "%s is an infinity.", found->holder);
  if (found->story.suspects.total)
    SAY(*lines, "An infinity carries no origin. By inference, it could be from %s.",
        word_links(memory, found->story.suspects, true, ", or "));
  else
    SAY(*lines,
        "An infinity carries no origin, and no earlier finding could have made this one. It "
        "may be a constant or an input, or from an exception that was passed over.");
}

/* Of two NaNs that meet only one goes on, and a comparison passes on none. So no more is claimed.
 */
static void word_reach(arena *memory, const finding *found, string_list *lines) {
  const finding_story *story = &found->story;
  if (story->outputs.total)
    SAY(*lines, "Its NaN reaches the output %s.",
        word_links(memory, story->outputs, false, ", and "));
  else if (story->reach == REACH_INFERRED)
    SAY(*lines, "By inference, its infinity may have reached the output.");
  else if (found->made.count && !found->is_on_nan && found->verdict != VERDICT_DISCARDED)
    SAY(*lines, "No printed NaN was traced to it. It may still have changed other results.");
  if (story->consequence_count)
    SAY(*lines, "%s from it.",
        arena_printf(memory, "%s follow%s",
                     word_count(memory, story->consequence_count, "later finding"),
                     story->consequence_count == 1 ? "s" : ""));
}

void word_story(arena *memory, const report *all, const finding *found, string_list *lines) {
  if (found->is_on_nan)
    word_nan(memory, all, found, lines);
  else if (found->is_on_infinity && found->follows_origins && all->has_stories)
    word_infinity(memory, found, lines);
  if (all->has_stories)
    word_reach(memory, found, lines);
}
