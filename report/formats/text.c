#include "report/escape.h"
#include "report/formats/formats.h"
#include "report/formats/wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What keeps a finding on one screen, unless the report is asked for in full. */
enum {
  WIDTH = 100,
  MAX_NAME_WIDTH = 36,
  MAX_VALUE_WIDTH = 60,
  MAX_CAUSES = 6,
  MAX_FRAMES = 14,
  BLAMED_VARIABLE_LINES = 3,
};

#define PLAIN ""
#define BOLD "1"
#define FAINT "2"
#define RED "1;31"
#define GREEN "32"
#define YELLOW "33"

typedef struct page {
  FILE *out;
  const report *all;
  arena *memory;
  bool has_colour;
  int column;
} page;

static void put(page *to, const char *colour, const char *text) {
  bool paints = to->has_colour && *colour;
  if (paints)
    fprintf(to->out, "\033[%sm", colour);
  escape_write(to->out, ESCAPE_TERMINAL, text);
  if (paints)
    fputs("\033[0m", to->out);
  to->column += (int)strlen(text);
}

/* Moves to a column, or two spaces on if it has been passed. */
static void tab(page *to, int column) {
  int gap = column - to->column > 2 ? column - to->column : 2;
  to->column += fprintf(to->out, "%*s", gap, "");
}

static void end_line(page *to) {
  fputc('\n', to->out);
  to->column = 0;
}

static void put_line(page *to, const char *colour, const char *text) {
  tab(to, 0);
  put(to, colour, text);
  end_line(to);
}

static void put_title(page *to, const finding *found) {
  put(to, finding_fails(found) ? RED : PLAIN, "fpe: ");
  put(to, BOLD, word_title(to->memory, found));
}

static void put_causes(page *to, const finding *found) {
  if (found->instruction) {
    tab(to, 0);
    put(to, PLAIN, found->instruction);
  }
  int column = found->instruction ? to->column + 4 : 0;
  string_list causes = word_causes(to->memory, found);
  for (size_t i = 0; i < causes.count; i++) {
    tab(to, column);
    if (i == MAX_CAUSES && causes.count > MAX_CAUSES + 1 && !to->all->is_full) {
      put(to, FAINT,
          arena_printf(to->memory, "and %zu more: see fpe report --full", causes.count - i));
      break;
    }
    put(to, YELLOW, causes.items[i]);
    end_line(to);
  }
  if (to->column)
    end_line(to);
}

/* Those that the blamed line reads come first, as there may not be room for all. */
static void put_variables(page *to, const finding *found, const frame *place, int column) {
  bool is_blamed = place == finding_blame(found), is_full = to->all->is_full, is_first = true;
  int spare_lines = is_blamed ? BLAMED_VARIABLE_LINES - 1 : 0;
  for (int pass = 0; pass < 2; pass++)
    LIST_EACH(each, place->variables) {
      if (!each->name || !each->value || (is_blamed && finding_reads(found, each->name)) == pass ||
          (!is_full && !variable_has_value(each)))
        continue;
      int length = (int)strlen(each->value);
      const char *comma =
          is_full || length <= MAX_VALUE_WIDTH ? NULL : memrchr(each->value, ',', MAX_VALUE_WIDTH);
      const char *text = arena_printf(to->memory, "%s=%.*s%s", each->name,
                                      comma ? (int)(comma - each->value) : length, each->value,
                                      comma ? ", ...}" : "");
      bool fits = (is_first ? column : to->column + 1) + (int)strlen(text) <= WIDTH;
      if (!fits && !is_full && spare_lines-- <= 0)
        continue;
      if (!fits)
        end_line(to);
      if (is_first || !fits)
        tab(to, fits ? column : 8);
      else
        put(to, PLAIN, " ");
      put(to, each->warning ? YELLOW : FAINT, text);
      is_first = false;
    }
}

static void widen(int *width, const char *text) {
  size_t length = strlen(text);
  if (length <= MAX_NAME_WIDTH && (int)length > *width)
    *width = (int)length;
}

/* Of a run of frames that are not the user's, the way in is enough, and the faulting instruction.
 * Of a recursion, one round is. */
static bool is_worth_a_line(const finding *found, const frame *place) {
  const frame *first = found->frames.items, *blamed = finding_blame(found);
  bool is_last = place + 1 == first + found->frames.count;
  if (place == blamed || (place == first && found->instruction))
    return true;
  if (place < blamed)
    return place + 1 == blamed;
  for (const frame *inner = blamed + 1; inner < place; inner++)
    if (inner->offset == place->offset && inner->line == place->line &&
        inner->column == place->column)
      return false;
  if (place->system && !blamed->system) /* the way into a library, from the user's code */
    return !is_last && !place[1].system && !place[1].runtime;
  return is_last || blamed->runtime || !place->runtime || !place[1].runtime;
}

static void put_frames(page *to, const finding *found) {
  const frame *frames = found->frames.items, *blamed = finding_blame(found);
  bool is_full = to->all->is_full;
  size_t count = is_full ? found->frames.count : frames_of_interest(found);
  LIST(const frame *) shown = {0};
  for (size_t i = 0; i < count && (is_full || shown.count < MAX_FRAMES); i++)
    if (is_full || is_worth_a_line(found, &frames[i]))
      *LIST_ADD(to->memory, shown) = &frames[i];
  int name_width = 0, place_width = 0;
  LIST_EACH(place, shown) {
    widen(&name_width, word_function(to->memory, *place));
    widen(&place_width, word_call(to->memory, *place));
  }
  LIST_EACH(each, shown) {
    const frame *place = *each;
    const char *colour = place == blamed ? BOLD : place->runtime ? FAINT : PLAIN;
    tab(to, 0);
    put(to, colour, arena_printf(to->memory, count > 10 ? "#%-2td " : "#%td ", place - frames));
    int start = to->column;
    put(to, colour, word_function(to->memory, place));
    tab(to, start + name_width + 2);
    put(to, colour, word_call(to->memory, place));
    int column = start + name_width + place_width + 4;
    put_variables(to, found, place, column > to->column + 2 ? column : to->column + 2);
    end_line(to);
  }
  if (shown.count && shown.items[shown.count - 1] + 1 < frames + count)
    put_line(to, FAINT,
             arena_printf(to->memory, "... and on to #%zu: see fpe report --full", count - 1));
}

static void put_finding(page *to, const finding *found) {
  put_title(to, found);
  const char *process = word_process(to->memory, found);
  if (process) {
    tab(to, to->column + 4);
    put(to, FAINT, process);
  }
  end_line(to);
  if (found->source)
    put_line(to, PLAIN,
             arena_printf(to->memory, "%" PRId64 " | %s", finding_blame(found)->line,
                          found->source + strspn(found->source, " \t")));
  put_causes(to, found);
  string_list explanation = word_explanation(to->memory, to->all, found);
  LIST_EACH(line, explanation)
    put_line(to, strncmp(*line, "Fix: ", 5) ? PLAIN : GREEN, *line);
  put_frames(to, found);
  if (found->story.causes.total && !to->all->is_full) /* its cause has them */
    return;
  string_list circumstances = word_circumstances(to->memory, to->all, found);
  LIST_EACH(line, circumstances)
    put_line(to, FAINT, *line);
}

static bool takes_colour(FILE *out) {
  const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return !(refused && *refused) && !(terminal && !strcmp(terminal, "dumb")) && isatty(fileno(out));
}

static const char *render(page to, const finding *found) {
  text_buffer buffer;
  to.out = text_buffer_open(&buffer);
  put_finding(&to, found);
  return text_buffer_close(&buffer, to.memory);
}

const char *text_of_finding(const report *all, const finding *found, arena *memory) {
  return render((page){.all = all, .memory = memory}, found);
}

void text_write_finding(const report *all, const finding *found, FILE *out) {
  page to = {.all = all, .memory = all->scratch, .has_colour = takes_colour(out)};
  fputs(render(to, found), out);
}

static bool was_stopped(const finding *found, bool in_users_code) {
  const frame *blamed = finding_blame(found);
  return finding_is_stopped_thread(found) && in_users_code == (!blamed->runtime && !blamed->system);
}

/* A launcher or an idle thread gets only a line, if some thread was in the user's code. */
static bool is_bystander(const report *all, const finding *found) {
  LIST_EACH(other, all->findings)
    if (!was_stopped(found, false) || was_stopped(other, true))
      return was_stopped(found, false);
  return false;
}

static void put_brief(page *to, const finding *found) {
  const char *why = is_bystander(to->all, found) ? "also stopped"
                    : finding_fails(found)       ? "shown above"
                                                 : word_status(found);
  const char *often = to->all->run_count > 1
                          ? arena_printf(to->memory, "in %" PRId64 " of %" PRId64 " runs",
                                         found->run_count, to->all->run_count)
                          : word_count(to->memory, found->count, "time");
  put(to, PLAIN,
      arena_printf(to->memory, "fpe: %s: %s, %s", why, word_title(to->memory, found), often));
  end_line(to);
}

static void write_report(const report *all, bool ends_run, FILE *out) {
  /* Standard error has no buffer, so text is gathered here and written a finding at a time. */
  text_buffer ending;
  page to = {.out = text_buffer_open(&ending),
             .all = all,
             .memory = arena_create(),
             .has_colour = takes_colour(out)};
  LIST_EACH(found, all->findings) {
    arena_clear(to.memory);
    bool is_wanted = finding_fails(found) || found->kind == KIND_TERMINATED;
    bool is_repeat = ends_run && found->was_shown;
    if (all->is_full || (is_wanted && !is_repeat && !is_bystander(all, found)))
      fprintf(out, "%s\n", render(to, found));
    else if (!ends_run || !found->suppressed)
      put_brief(&to, found);
  }
  string_list remarks = word_remarks(to.memory, all);
  word_passed(all->passed_over, &remarks, to.memory);
  LIST_EACH(line, remarks) {
    put(&to, PLAIN, arena_printf(to.memory, "fpe: %s", *line));
    end_line(&to);
  }
  if (!ends_run || all->findings.count || all->warnings.count || all->run_count > 1) {
    put(&to, BOLD, arena_printf(to.memory, "fpe: %s", word_summary(to.memory, all)));
    end_line(&to);
  }
  fputs(text_buffer_close(&ending, to.memory), out);
  arena_destroy(to.memory);
}

void text_write(const report *all, FILE *out) {
  write_report(all, false, out);
}

void text_write_unshown(const report *all, FILE *out) {
  write_report(all, true, out);
}
