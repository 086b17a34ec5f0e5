#include "symbolize/log.h"

#include "symbolize/names.h"
#include "symbolize/placement.h"
#include "symbolize/x86_64/calls.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_FRAME_LINE = 4096, /* a longer line is only copied */
  MAX_GAP = 64,          /* lines of other output inside one backtrace */
  MAX_HELD_LINES = 1 << 16,
  MAX_INTERLEAVED = 256,
  MAX_TRACE_FRAMES = 256,
  MAX_MESSAGES = 20,
};

typedef struct backtrace {
  LIST(traced_frame) frames;
  uint64_t last_number;
  long first_line;
} backtrace;

/* A line that is held back until its backtrace is complete. */
typedef struct held_line {
  char *text;
  size_t length;
  size_t cut_start, cut_end; /* what the description replaces */
  const char *description;
  size_t trace, frame; /* if `awaits_trace`, where its description will come from */
  bool awaits_trace;
} held_line;

typedef struct rewriter {
  FILE *out, *messages;
  module *const *modules;
  placer **placers;
  size_t module_count;
  regex_t numbered, named;
  arena *memory; /* of what is held */
  LIST(held_line) lines;
  LIST(backtrace) traces;
  long line_number, last_frame_line;
  int message_count;
  bool follows_unnamed_libc;
  size_t rewritten_count;
} rewriter;

/* A line without its colour codes, and where each byte came from. */
typedef struct plain_line {
  char text[MAX_FRAME_LINE + 1];
  uint16_t origin[MAX_FRAME_LINE + 1];
} plain_line;

static void strip_colours(const char *line, size_t length, plain_line *plain) {
  size_t kept = 0;
  for (size_t i = 0; i < length; i++) {
    if (line[i] == '\033' && line[i + 1] == '[') {
      i += 2 + strspn(line + i + 2, "0123456789;");
      continue;
    }
    plain->origin[kept] = (uint16_t)i;
    plain->text[kept++] = (char)(line[i] ? line[i] : ' ');
  }
  plain->text[kept] = '\0';
}

static void tell(rewriter *log, long line, const module *code, const char *problem) {
  if (++log->message_count <= MAX_MESSAGES)
    fprintf(log->messages, "fpe: line %ld: %s: %s\n", line, code->path, problem);
}

/* "f at a.c:3, inlined into g at a.c:9", or NULL if not even the function is known. */
static const char *describe(rewriter *log, traced_frame at) {
  frame_list frames = {0};
  module_describe(at.code, at.address, at.is_return_address, log->memory, &frames);
  const char *text = NULL;
  LIST_EACH(place, frames) {
    const char *where = place->line
                            ? arena_printf(log->memory, " at %s:%" PRId64, place->file, place->line)
                            : arena_printf(log->memory, "+0x%" PRIx64, place->symbol_offset);
    if (place->function || place->line)
      text = arena_printf(log->memory, "%s%s%s%s", text ? text : "", text ? ", inlined into " : "",
                          place->function ? place->function : "???", where);
  }
  if (!text)
    tell(log, log->last_frame_line, at.code,
         "it has no symbol here; give the unstripped file, or --debug-dir");
  return text;
}

static uint64_t distance_to(const backtrace *trace, uint64_t pc) {
  uint64_t least = UINT64_MAX;
  LIST_EACH(place, trace->frames) {
    uint64_t distance = place->pc > pc ? place->pc - pc : pc - place->pc;
    least = distance < least ? distance : least;
  }
  return least;
}

/* Processes that die together mix their lines. Each has its own addresses, so a frame joins the
 * nearest of the backtraces that have reached its number. */
static size_t find_trace(rewriter *log, uint64_t number, uint64_t pc) {
  size_t count = log->traces.count, best = count;
  for (size_t i = count; i-- > 0 && count - i <= MAX_INTERLEAVED;) {
    const backtrace *each = &log->traces.items[i];
    if (each->last_number + 1 == number && each->frames.count < MAX_TRACE_FRAMES &&
        (best == count || distance_to(each, pc) <= distance_to(&log->traces.items[best], pc)))
      best = i;
  }
  if (best == count)
    LIST_ADD(log->memory, log->traces)->first_line = log->line_number;
  return best;
}

static bool read_numbered(rewriter *log, const plain_line *plain, held_line *line) {
  enum { NUMBER = 1, ADDRESS, UNKNOWN, GROUPS };
  regmatch_t match[GROUPS];
  if (regexec(&log->numbered, plain->text, GROUPS, match, 0) != 0)
    return false;
  uint64_t number = strtoull(plain->text + match[NUMBER].rm_so, NULL, 10);
  uint64_t pc = strtoull(plain->text + match[ADDRESS].rm_so, NULL, 16);
  line->trace = find_trace(log, number, pc);
  backtrace *trace = &log->traces.items[line->trace];
  trace->last_number = number;
  /* An inlined call repeats its address. */
  if (trace->frames.count == 0 || trace->frames.items[trace->frames.count - 1].pc != pc ||
      match[UNKNOWN].rm_so >= 0)
    LIST_ADD(log->memory, trace->frames)->pc = pc;
  line->frame = trace->frames.count - 1;
  line->awaits_trace = match[UNKNOWN].rm_so >= 0;
  if (line->awaits_trace) {
    line->cut_start = plain->origin[match[UNKNOWN].rm_so];
    line->cut_end = plain->origin[match[UNKNOWN].rm_eo - 1] + 1U;
  }
  return true;
}

/* Either name may go on after a dot: libfoo.so.1 and libfoo.so, prog and prog.debug. */
static module *module_named(const rewriter *log, const char *name) {
  module *found = NULL;
  for (size_t i = 0; i < log->module_count; i++) {
    const char *own = file_name(log->modules[i]->path), *logged = name;
    while (*own && *own == *logged)
      own++, logged++;
    if (!*own && !*logged)
      return log->modules[i];
    if ((!*own && *logged == '.') || (!*logged && *own == '.'))
      found = log->modules[i];
  }
  return found;
}

static bool is_in_libc(const char *function) {
  void *libc = function ? dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  bool is_there = libc && dlsym(libc, function);
  if (libc)
    dlclose(libc);
  return is_there;
}

/* glibc prints return addresses, but for the instruction that a signal interrupted. That one comes
 * after the signal's trampoline, a place in libc with no name. */
static bool settle(traced_frame *at, bool follows_unnamed_libc) {
  callee target;
  size_t size;
  if (!module_read_code(at->code, at->address - 1, &size)) { /* only a debug file, perhaps */
    symbol holder;
    at->is_return_address = !follows_unnamed_libc;
    return module_find_symbol(at->code, at->address - at->is_return_address, &holder);
  }
  at->is_return_address = call_find_before(at->code, at->address, &target) &&
                          (!follows_unnamed_libc || is_in_libc(target.import));
  return at->is_return_address ||
         (follows_unnamed_libc && instruction_starts_at(at->code, at->address));
}

static bool read_named(rewriter *log, const plain_line *plain, held_line *line) {
  enum { MODULE = 1, SYMBOL = 3, OFFSET = 4, ADDRESS = 8, GROUPS };
  regmatch_t match[GROUPS];
  const char *text = plain->text;
  if (regexec(&log->named, text, GROUPS, match, 0) != 0 ||
      (match[OFFSET].rm_so < 0 && match[ADDRESS].rm_so < 0))
    return false;
  const char *group[GROUPS];
  for (int i = 0; i < GROUPS; i++)
    group[i] = arena_strndup(log->memory, match[i].rm_so < 0 ? "" : text + match[i].rm_so,
                             (size_t)(match[i].rm_eo - match[i].rm_so));
  bool may_be_fault = log->follows_unnamed_libc || log->last_frame_line != log->line_number - 1;
  bool follows_libc = log->follows_unnamed_libc;
  static const char *const libc[] = {"libc[.-]*", "libpthread[.-]*", NULL};
  log->follows_unnamed_libc = !*group[SYMBOL] && text_matches_any(group[MODULE], libc);
  log->last_frame_line = log->line_number;

  traced_frame at = {.code = module_named(log, group[MODULE])};
  if (!at.code)
    return true;
  bool is_located = true;
  if (*group[ADDRESS] && !at.code->is_position_independent)
    at.address = strtoull(group[ADDRESS], NULL, 16);
  else
    is_located = *group[OFFSET] &&
                 (!*group[SYMBOL] || module_find_export(at.code, group[SYMBOL], &at.address));
  if (at.code->is_position_independent || !*group[ADDRESS])
    at.address += strtoull(group[OFFSET], NULL, 16);
  const char *description = NULL;
  if (is_located && (settle(&at, follows_libc) || (may_be_fault && settle(&at, true))))
    description = describe(log, at);
  else
    tell(log, log->line_number, at.code,
         "the address does not fit its code; is it the build that ran?");
  line->cut_start = line->cut_end = plain->origin[match[0].rm_eo - 1] + 1U;
  line->description = description ? arena_printf(log->memory, " in %s", description) : NULL;
  return true;
}

static void place_trace(rewriter *log, backtrace *trace) {
  placement_result *results = ARENA_NEW(log->memory, placement_result, log->module_count);
  for (size_t i = 0; i < log->module_count; i++)
    results[i] = PLACEMENT_ABSENT;
  for (bool has_advanced = true; has_advanced;) {
    has_advanced = false;
    for (size_t i = 0; i < log->module_count; i++) {
      if (results[i] == PLACEMENT_FOUND)
        continue;
      results[i] = placer_place(log->placers[i], trace->frames.items, trace->frames.count);
      has_advanced |= results[i] == PLACEMENT_FOUND;
    }
  }
  for (size_t i = 0; i < log->module_count; i++)
    if (results[i] == PLACEMENT_MISMATCH)
      tell(log, trace->first_line, log->modules[i],
           "no load address fits this backtrace; is it the build that ran?");
    else if (results[i] == PLACEMENT_AMBIGUOUS)
      tell(
          log, trace->first_line, log->modules[i],
          "its load address is ambiguous, so its frames, if it has any here, are left as they are");
}

static void flush(rewriter *log) {
  LIST_EACH(trace, log->traces)
    place_trace(log, trace);
  LIST_EACH(line, log->lines) {
    const traced_frame *at =
        line->awaits_trace ? &log->traces.items[line->trace].frames.items[line->frame] : NULL;
    const char *description = at && at->code ? describe(log, *at) : line->description;
    size_t rest = description ? line->cut_end : 0;
    if (description) {
      fwrite(line->text, 1, line->cut_start, log->out);
      fputs(description, log->out);
      log->rewritten_count++;
    }
    fwrite(line->text + rest, 1, line->length - rest, log->out);
  }
  log->lines.count = log->traces.count = 0;
  arena_clear(log->memory);
}

static void take_line(rewriter *log, const char *text, size_t length) {
  held_line line = {.length = length};
  log->line_number++;
  if (length <= MAX_FRAME_LINE && memmem(text, length, "0x", 2)) {
    plain_line plain;
    strip_colours(text, length, &plain);
    if (strchr(plain.text, '#') && read_numbered(log, &plain, &line))
      log->last_frame_line = log->line_number;
    else if (strstr(plain.text, "+0x") || strstr(plain.text, "[0x"))
      read_named(log, &plain, &line);
  }
  if (!log->traces.count && !line.description) {
    fwrite(text, 1, length, log->out);
    arena_clear(log->memory);
    return;
  }
  line.text = memcpy(arena_alloc(log->memory, length, 1), text, length);
  *LIST_ADD(log->memory, log->lines) = line;
  if (!log->traces.count || log->line_number - log->last_frame_line > MAX_GAP ||
      log->lines.count == MAX_HELD_LINES)
    flush(log);
}

void log_symbolize(FILE *in, FILE *out, FILE *messages, module *const *modules, size_t count) {
  arena *memory = arena_create();
  rewriter log = {.out = out,
                  .messages = messages,
                  .modules = modules,
                  .module_count = count,
                  .placers = ARENA_NEW(memory, placer *, count),
                  .memory = arena_create(),
                  .last_frame_line = -1};
  for (size_t i = 0; i < count; i++)
    log.placers[i] = placer_create(modules[i]);
  const char *numbered = "#([0-9]+)[ \t]+0x([0-9a-f]+) +in +([?]{2,3})?";
  /* prog(f+0x1a)[0x401136] or prog(+0x1189), or else prog()[0x401136] or prog[0x401136] */
  const char *named = "([^][()/ \t]+)(\\(([^+()]*)\\+0x([0-9a-f]+)\\)|(\\(\\))? ?\\[0x)"
                      "( ?\\[0x)?(([0-9a-f]+)])?";
  if (regcomp(&log.numbered, numbered, REG_EXTENDED | REG_ICASE) != 0 ||
      regcomp(&log.named, named, REG_EXTENDED) != 0)
    arena_fail();
  char *line = NULL;
  size_t capacity = 0;
  for (ssize_t length; (length = getline(&line, &capacity, in)) >= 0;) {
    /* A carriage return alone, as a progress bar writes it, ends a line too. */
    const char *rest = line, *end = line + length;
    for (const char *cut; (cut = memchr(rest, '\r', (size_t)(end - rest))) && cut[1] != '\n';
         rest = cut + 1)
      take_line(&log, rest, (size_t)(cut + 1 - rest));
    take_line(&log, rest, (size_t)(end - rest));
  }
  flush(&log);
  if (log.message_count > MAX_MESSAGES)
    fprintf(messages, "fpe: and %d more messages like those\n", log.message_count - MAX_MESSAGES);
  if (!log.rewritten_count && !log.message_count)
    fputs("fpe: the log has no unnamed frame in the files given\n", messages);
  free(line);
  regfree(&log.numbered);
  regfree(&log.named);
  arena_destroy(log.memory);
  arena_destroy(memory);
}
