#include "report/explain/fortran_runtime.h"

#include "common/path.h"
#include "symbolize/debugfile.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct source_place {
  const char *file; /* as the compiler was given it */
  int64_t line;
} source_place;

static const char *after(const char *text, const char *prefix) {
  return string_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Takes the place off the front of a message, and gives the rest. gfortran writes "At line 7 of
 * file a.f" or "In file 'a.f', around line 7" on a line of its own, and flang "(a.f:7): ". */
static const char *take_place(const char *message, source_place *place, arena *memory) {
  const char *rest, *end, *line_end = strchrnul(message, '\n');
  if ((rest = after(message, "At line ")) && (end = strstr(rest, " of file ")) && end < line_end) {
    end += strlen(" of file ");
    *place = (source_place){arena_strndup(memory, end, (size_t)(line_end - end)),
                            strtol(rest, NULL, 10)};
  } else if ((rest = after(message, "In file '")) && (end = strstr(rest, "', around line "))) {
    *place = (source_place){arena_strndup(memory, rest, (size_t)(end - rest)),
                            strtol(end + strlen("', around line "), NULL, 10)};
  } else if (*message == '(' && (end = strstr(message, "): "))) {
    const char *colon = memrchr(message, ':', (size_t)(end - message));
    if (colon)
      *place = (source_place){arena_strndup(memory, message + 1, (size_t)(colon - message - 1)),
                              strtol(colon + 1, NULL, 10)};
    return end + strlen("): ");
  } else {
    return after(message, ": ") ?: message;
  }
  return line_end + (*line_end == '\n');
}

/* For an error of I/O gfortran prints the place apart from the message. It has it from a block on
 * the stack that describes the statement, whose address the runtime's frames hold. */
static source_place find_statement(const struct fpe_record *record, const machine *process,
                                   arena *memory) {
  static const char *const sources[] = {
      "*.[fF]", "*.[fF][0-9][0-9]", "*.[fF][oO][rR]", "*.[fF][pP][pP]", "*.inc", NULL};
  enum { MOST_CALLS = 16, STACK_POINTER = 7 };
  struct {
    int32_t flags, unit;
    uint64_t file;
    int32_t line;
  } block; /* libgfortran's st_parameter_common */
  const struct fpe_raw_frame *frames = record->frames;
  for (size_t owner = 1; owner < record->frame_count && owner < MOST_CALLS; owner++) {
    const struct fpe_raw_module *code = fpe_record_find_module(record, frames[owner].pc);
    for (size_t i = 0; code && i < owner * FPE_FRAME_REGISTERS; i++) {
      uint64_t address = frames[i / FPE_FRAME_REGISTERS].registers[i % FPE_FRAME_REGISTERS];
      char file[PATH_MAX];
      if (address < frames[owner].registers[STACK_POINTER] || address >= frames[owner].cfa ||
          process->read(process->context, address, &block, sizeof block) != sizeof block ||
          block.line <= 0 || block.file < code->start || block.file >= code->end)
        continue;
      file[process->read(process->context, block.file, file, sizeof file - 1)] = '\0';
      if (text_matches_any(file, sources))
        return (source_place){arena_strdup(memory, file), block.line};
    }
  }
  return (source_place){0};
}

/* A relative name is from where the compiler ran, which is often beside the binary. */
static void place_blame(finding *found, source_place place, arena *memory) {
  frame *blamed = found->frames.items + (finding_blame(found) - found->frames.items);
  if (!place.file || place.line <= 0 || blamed->line || blamed->runtime)
    return;
  const char *folders[] = {blamed->module ? path_resolve(memory, blamed->module, "..") : NULL,
                           found->process.directory};
  blamed->file = place.file;
  blamed->line = place.line;
  for (size_t i = 0; i < sizeof folders / sizeof *folders && *blamed->file != '/'; i++)
    if (access(path_resolve(memory, folders[i], place.file), R_OK) == 0)
      blamed->file = path_resolve(memory, folders[i], place.file);
}

/* flang writes a procedure of a module as _QMmodulePname, and one inside another as _QFhostPname.
 */
static const char *name_from_flang(const char *symbol, arena *memory) {
  const char *name = "";
  for (const char *tag = symbol + strlen("_Q"); *tag;) {
    size_t length = strspn(tag + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!strchr("MSFP", *tag))
      return symbol;
    if (length)
      name = arena_printf(memory, "%s%s%.*s", name, *name ? "::" : "", (int)length, tag + 1);
    tag += 1 + length;
  }
  return *name ? name : symbol;
}

/* Gives whether it changed any. */
static bool name_flang_frames(finding *found, arena *memory) {
  static const char *const runtime[] = {"_FortranA*", "Fortran::runtime::*", "Fortran::decimal::*",
                                        "* Fortran::runtime::*", NULL};
  bool has_changed = false;
  LIST_EACH(place, found->frames) {
    const frame before = *place;
    place->runtime |= text_matches_any(place->function, runtime);
    if (place->function && after(place->function, "_Q"))
      place->function = name_from_flang(place->function, memory);
    has_changed |= place->runtime != before.runtime || place->function != before.function;
  }
  return has_changed;
}

static bool has_frame(const finding *found, const char *pattern) {
  LIST_EACH(place, found->frames)
    if (text_matches_any(place->function, (const char *[]){pattern, NULL}))
      return true;
  return false;
}

bool fortran_is_plain_exit(const finding *found) {
  return found->kind == KIND_STOP && !has_frame(found, "_gfortran_*stop_*") &&
         !has_frame(found, "_FortranAStopStatement*");
}

static const char *describe_stop(const finding *found, int status, arena *memory) {
  return arena_printf(
      memory, "%s%s%s%s ends %s with status %d",
      has_frame(found, "_gfortran_error_stop_*") ? "ERROR STOP"
      : has_frame(found, "_gfortran_*")          ? "STOP"
                                                 : "the statement",
      found->cause ? " '" : "", found->cause ? found->cause : "", found->cause ? "'" : "",
      found->process.program ? file_name(found->process.program) : "the program", status);
}

/* The debug information does not say so, but the procedure's source does. */
static bool is_declared_optional(const frame *place, const char *name) {
  FILE *file = place->file ? file_read_regular(place->file) : NULL;
  bool is_optional = false;
  char *line = NULL;
  size_t capacity = 0;
  for (int64_t number = 1;
       file && !is_optional && number <= place->line && getline(&line, &capacity, file) >= 0;
       number++) {
    line[strcspn(line, "!")] = '\0';
    is_optional = number >= place->function_line &&
                  (strcasestr(line, "optional") || strcasestr(line, "present")) &&
                  finding_reads(&(finding){.source = line}, name);
  }
  free(line);
  if (file)
    fclose(file);
  return is_optional;
}

static void note_absent_argument(finding *found, arena *memory) {
  const frame *blamed = finding_blame(found);
  LIST_EACH(each, blamed->variables) {
    if (!each->is_absent || (found->source && !finding_reads(found, each->name)))
      continue;
    if (!is_declared_optional(blamed, each->name)) {
      finding_note(found, memory, NOTE_OTHER,
                   arena_printf(memory,
                                "The argument %s has no storage: it is optional and absent, or the "
                                "caller passed something that is not allocated or associated.",
                                each->name));
      continue;
    }
    finding_note(found, memory, NOTE_ABSENT,
                 arena_printf(memory, "%s is an optional argument, and is absent in this call.",
                              each->name));
    found->fix = arena_printf(memory,
                              "use %s only inside an if (present(%s)) of its own: .and., .or. and "
                              "merge() may evaluate all their operands.",
                              each->name, each->name);
  }
}

/* Whether `text` has arithmetic or a call before the parenthesis that it stands in closes. */
static bool operand_computes(const char *text) {
  for (int depth = 0; *text && *text != '!' && depth >= 0; text++) {
    if (*text == '*' || (*text == '/' && text[1] != '=') ||
        strncasecmp(text, "sqrt", strlen("sqrt")) == 0 ||
        strncasecmp(text, "log", strlen("log")) == 0)
      return true;
    depth += (*text == '(') - (*text == ')');
  }
  return false;
}

void fortran_explain_discarded(finding *found, arena *memory) {
  static const char *const eager[] = {".and.", ".or.", "merge("};
  if (found->verdict != VERDICT_DISCARDED || !found->source ||
      !frame_is_fortran(finding_blame(found)))
    return;
  for (size_t i = 0; i < sizeof eager / sizeof *eager; i++)
    for (const char *at = found->source; (at = strcasestr(at, eager[i])); at++)
      if (operand_computes(at + strlen(eager[i]))) {
        finding_note(found, memory, NOTE_EAGER,
                     "Fortran may evaluate both sides of .and. and .or., and every argument of "
                     "merge(), so those guard nothing.");
        found->fix = "put the test in an if of its own, around what it guards.";
        return;
      }
}

static void note_unallocated(finding *found, arena *memory) {
  if (!found->source || strcasestr(found->source, "allocate") ||
      strcasestr(found->source, "associated"))
    return;
  char *line = arena_strdup(memory, found->source);
  for (char *at = line; (at = strchr(at, '='));) /* a store needs the array as much as a read */
    *at = ' ';
  LIST_EACH(each, finding_blame(found)->variables) {
    if (!each->is_unallocated || !finding_reads(&(finding){.source = line}, each->name))
      continue;
    finding_note(found, memory, NOTE_OTHER,
                 arena_printf(memory, "%s is not allocated or associated.", each->name));
    found->fix = arena_printf(memory, "allocate %s%s before this line.",
                              each->argument ? "what the caller passes as " : "", each->name);
  }
}

void fortran_explain(const struct fpe_record *record, const machine *process, finding *found,
                     arena *memory) {
  enum { NEAR_NULL = 1 << 16 };
  const struct fpe_raw_fault *fault = record->fault;
  const char *former = found->other_fingerprint ? found->other_fingerprint : found->fingerprint;
  bool has_changed = name_flang_frames(found, memory);
  if (fault->event == FPE_EVENT_FORTRAN_ABORT ||
      (found->kind == KIND_ABORT && has_frame(found, "*Fortran::runtime::Terminator::Crash*")))
    found->kind = KIND_FORTRAN_RUNTIME;
  if (found->kind == KIND_FORTRAN_RUNTIME && found->frames.count) {
    source_place place = {0};
    found->cause = found->cause ? take_place(found->cause, &place, memory) : NULL;
    if (!place.file && process && fault->event == FPE_EVENT_FORTRAN_RUNTIME)
      place = find_statement(record, process, memory);
    place_blame(found, place, memory);
    has_changed = true;
  }
  if (has_changed) {
    finding_complete(found, memory);
    found->other_fingerprint = strcmp(former, found->fingerprint) != 0 ? former : NULL;
  }
  if (found->kind == KIND_STOP)
    found->cause = describe_stop(found, fault->code, memory);
  if (found->kind == KIND_SEGV && fault->address < NEAR_NULL) {
    note_unallocated(found, memory);
    note_absent_argument(found, memory);
  }
}
