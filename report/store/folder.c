#include "report/store/folder.h"

#include "common/folder.h"
#include "common/passed.h"
#include "report/explain/explain.h"
#include "report/explain/invocation.h"
#include "report/formats/json.h"
#include "report/store/suppression.h"
#include "symbolize/debugfile.h"
#include "symbolize/names.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NOTICE = 8192, MAX_FOLDER_DEPTH = 16 };

typedef struct loader {
  report *all;
  symbolizer *modules;
  suppression_list rules;
  void *bytes; /* room for the largest record */
} loader;

static bool has_suffix(const char *name, const char *suffix) {
  return strlen(name) >= strlen(suffix) && !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

/* What the reporter derives while the process lives is stored beside the record, as JSON. */
static const char *finding_path(arena *memory, const char *record_path) {
  const char *dot = strrchr(record_path, '.');
  return arena_printf(memory, "%.*s" FPE_FINDING_SUFFIX,
                      (int)(dot ? (size_t)(dot - record_path) : strlen(record_path)), record_path);
}

static bool finding_write(const finding *found, const char *path, arena *memory) {
  char *temporary = arena_printf(memory, "%s-XXXXXX", path);
  int fd = mkstemp(temporary);
  FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
  if (!out)
    return false;
  json_store(found, out);
  bool is_stored = !ferror(out);
  is_stored = fclose(out) == 0 && is_stored && rename(temporary, path) == 0;
  if (!is_stored)
    unlink(temporary);
  return is_stored;
}

bool finding_store(const finding *found, const char *record_path, arena *memory) {
  const char *path = finding_path(memory, record_path);
  if (!*record_path)
    return false;
  if (finding_write(found, path, memory))
    return true;
  unlink(path); /* an earlier one may excuse what this one does not */
  return false;
}

/* Gives the number of bytes read, or -1. */
static ssize_t read_start(const char *path, void *buffer, size_t capacity) {
  FILE *in = file_read_regular(path);
  if (!in)
    return -1;
  setbuf(in, NULL);
  size_t size = fread(buffer, 1, capacity, in);
  bool failed = ferror(in);
  fclose(in);
  return failed ? -1 : (ssize_t)size;
}

static void load_variables(report *all, finding *found) {
  const char *path = found->variables_file;
  const char *problem = path ? json_load_variables(path, all->memory, found->frames) : NULL;
  if (problem)
    report_warn(all, "Cannot read %s: %s.", path, problem);
  found->variables_file = NULL;
}

static void add_finding(loader *from, finding *found) {
  arena *memory = from->all->memory;
  if (symbolizer_can_improve(from->modules, found->frames)) {
    load_variables(from->all, found);
    symbolizer_improve(from->modules, memory, &found->frames);
    finding_complete(found, memory);
  }
  if (symbolizer_can_improve(from->modules, found->origin.frames)) {
    symbolizer_improve(from->modules, memory, &found->origin.frames);
    origin_complete(&found->origin, memory);
    finding_complete(found, memory);
  }
  found->is_in_baseline = false;
  suppressions_apply(from->rules, found);
  report_add(from->all, found);
}

/* Puts the current header in place of the record's own. */
static void load_tally(loader *from, const char *record_path, const struct fpe_record *record) {
  const struct fpe_raw_tally *place = record->tally;
  report *all = from->all;
  struct fpe_record_header headers[FPE_TALLY_HEADERS];
  const char *path = arena_printf(
      all->memory, "%.*s%s", (int)(file_name(record_path) - record_path), record_path, place->name);
  ssize_t size = read_start(path, headers, sizeof headers);
  if (size == sizeof headers && headers[place->index].size == record->header->size) {
    *(struct fpe_record_header *)from->bytes = headers[place->index];
  } else {
    report_warn(all, "Cannot read %s: %s. Some counts are too low.", path,
                size < 0 ? strerror(errno) : "it is damaged");
    all->lost_count++;
  }
}

/* The record has the count, which went on growing, and the stored finding has all the rest. Either
 * is enough for a report. */
static void load_record(loader *from, const char *path) {
  report *all = from->all;
  struct fpe_record record;
  ssize_t size = read_start(path, from->bytes, FPE_RECORD_MAX_SIZE);
  const char *damage = fpe_record_parse(from->bytes, size < 0 ? 0 : (size_t)size, &record);
  if (damage)
    report_warn(all, "Cannot read %s: %s.", path, size < 0 ? strerror(errno) : damage);
  else if (record.tally)
    load_tally(from, path, &record);

  const char *derived = finding_path(all->memory, path);
  finding found;
  const char *problem = json_load(derived, all->memory, &found);
  found.variables_file = derived;
  if (problem && access(derived, F_OK) == 0)
    report_warn(all, "Cannot read %s: %s.", derived, problem);
  if (damage && problem) {
    all->lost_count++;
    return;
  }
  if (problem) {
    found = explain_site(&record, -1, from->modules, all->memory);
    explain_cause(&record, NULL, &found, all->memory);
  }
  if (!damage) {
    found.count = (int64_t)(record.header->count & INT64_MAX);
    if (record.header->flags & FPE_RECORD_FOLLOWS)
      found.process = process_describe(&record, all->memory);
    found.was_shown = record.header->flags & FPE_RECORD_SHOWN;
    found.has_other_stacks = record.header->flags & FPE_RECORD_MERGED;
    if (found.has_other_stacks)
      finding_note(&found, all->memory, NOTE_OTHER,
                   "The count includes other callers, since the process had too many stacks to "
                   "keep apart. A suppression must name the innermost function.");
    judge_unjudged_hits(&record, &found, all->memory);
  }
  add_finding(from, &found);
}

static void load_notice(loader *from, const char *path) {
  char *text = from->bytes;
  from->all->gap_count += has_suffix(path, FPE_GAP_SUFFIX);
  ssize_t size = read_start(path, text, MAX_NOTICE);
  text[size > 0 ? size : 0] = '\0';
  if (size > 0)
    report_warn(from->all, "%.*s", (int)strcspn(text, "\n"), text);
  else
    report_warn(from->all, "Cannot read %s: %s.", path, size ? strerror(errno) : "it is empty");
}

static void load_passed(loader *from, const char *path) {
  report *all = from->all;
  ssize_t size = read_start(path, from->bytes, sizeof(struct passed_file));
  const char *problem =
      size < 0 ? strerror(errno)
               : passed_merge_file(&all->passed_over, from->bytes, (size_t)size, all->memory);
  if (problem)
    report_warn(all, "Cannot read %s: %s.", path, problem);
}

static const char *load_report(loader *from, const char *path) {
  report *all = from->all;
  stored_report stored;
  const char *problem = json_read_file(path, all->memory, &stored);
  if (problem)
    return problem;
  LIST_EACH(found, stored.findings)
    add_finding(from, found);
  LIST_EACH(passed, stored.passed_over)
    passed_merge(&all->passed_over, *passed, all->memory);
  LIST_EACH(warning, stored.warnings)
    report_warn(all, "%s", *warning);
  all->run_count += stored.run_count & INT32_MAX;
  all->lost_count += stored.lost_count & INT32_MAX;
  all->gap_count += stored.gap_count & INT32_MAX;
  return NULL;
}

static bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_run_name(const char *name) {
  size_t length = strlen(RUN_PREFIX);
  return !strncmp(name, RUN_PREFIX, length) && name[length] &&
         !name[length + strspn(name + length, "0123456789")];
}

/* Whether the name is that of a file which says that the folder's job has left something out. */
static bool load_mark(report *all, const char *folder, const char *name) {
  if (!strcmp(name, FOLDER_MARK_INTACT)) {
    report_warn(all, "The job in %s has not ended, or `fpe run` was killed.", folder);
    all->gap_count++;
  } else if (has_suffix(name, FPE_RECORD_SUFFIX FPE_PART_SUFFIX) ||
             has_suffix(name, FPE_GAP_SUFFIX FPE_PART_SUFFIX) ||
             has_suffix(name, FPE_NOTICE_SUFFIX FPE_PART_SUFFIX)) {
    report_warn(all, "A process was killed while it stored %s/%s.", folder, name);
    all->lost_count++;
  } else {
    return !strcmp(name, FOLDER_MARK_LOST);
  }
  return true;
}

void report_note_loss(report *all, const char *folder) {
  report_warn(all,
              "A finding or a warning could not be stored in %s, or was removed from it. See what "
              "the job printed.",
              folder);
  all->lost_count++;
}

static const char *load_folder(loader *from, const char *path, int depth) {
  report *all = from->all;
  if (depth > MAX_FOLDER_DEPTH)
    return "it is more than 16 folders down";
  struct stat status;
  if (stat(path, &status) == 0 &&
      !report_is_first(all, "folder %lu %lu", status.st_dev, status.st_ino))
    return NULL;
  DIR *folder = opendir(path);
  if (!folder)
    return strerror(errno);
  if (folder_is_marked_lost(path))
    report_note_loss(all, path);
  bool starts_run = !all->is_in_run && depth > 0 && is_run_name(file_name(path));
  all->run_count += starts_run;
  all->is_in_run |= starts_run;
  arena *names = arena_create();
  for (const struct dirent *entry; (entry = readdir(folder)); arena_clear(names)) {
    const char *name = entry->d_name, *child = arena_printf(names, "%s/%s", path, name);
    const char *problem = NULL;
    if (load_mark(all, path, name))
      continue;
    if (has_suffix(name, FPE_RECORD_SUFFIX))
      load_record(from, child);
    else if (has_suffix(name, FPE_NOTICE_SUFFIX) || has_suffix(name, FPE_GAP_SUFFIX))
      load_notice(from, child);
    else if (has_suffix(name, PASSED_SUFFIX))
      load_passed(from, child);
    else if (*name != '.' &&
             (entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN && is_folder(child))))
      problem = load_folder(from, child, depth + 1);
    if (problem)
      report_warn(all, "Cannot read %s: %s.", child, problem);
    all->lost_count += problem != NULL;
  }
  all->is_in_run &= !starts_run;
  arena_destroy(names);
  closedir(folder);
  return NULL;
}

static const char *load_path(loader *from, const char *path) {
  if (is_folder(path))
    return load_folder(from, path, 0);
  if (!has_suffix(path, FPE_RECORD_SUFFIX) || access(path, F_OK) != 0)
    return load_report(from, path);
  load_record(from, path);
  return NULL;
}

/* A largest count holds for the whole job, and not for each process. */
static void enforce_largest_counts(report *all) {
  LIST_EACH(found, all->findings) {
    int64_t runs = found->run_count > 1 ? found->run_count : 1;
    if (found->largest_count && (found->count - 1) / runs >= found->largest_count)
      found->suppressed = false;
  }
}

/* With no file given, the one that the run had is meant, if it is still there. */
static void list_unused(report *all, suppression_list rules, bool was_given) {
  const char *path = NULL;
  LIST_EACH(found, all->findings)
    path = path ? path : found->process.suppressions;
  FILE *in = !was_given && path ? file_read_regular(path) : NULL;
  if (in) {
    suppressions_parse(in, path, all->memory, &rules, NULL);
    fclose(in);
  }
  LIST_EACH(rule, rules) {
    bool is_used = false;
    for (size_t i = 0; i < all->findings.count && !is_used; i++)
      is_used = suppression_matches(rule, &all->findings.items[i]);
    if (!is_used)
      *LIST_ADD(all->memory, all->unused_suppressions) = rule->description;
  }
}

bool report_load(report *all, const char *const *paths, size_t count, const char *suppressions) {
  loader from = {.all = all, .modules = symbolizer_create(), .bytes = malloc(FPE_RECORD_MAX_SIZE)};
  if (!from.bytes)
    arena_fail();
  bool is_sound =
      !suppressions || suppressions_read(suppressions, all->memory, &from.rules, stderr);
  for (size_t i = 0; i < count && is_sound; i++) {
    const char *problem = load_path(&from, paths[i]);
    if (problem)
      fprintf(stderr, "fpe: cannot read %s: %s\n", paths[i], problem);
    is_sound = !problem;
  }
  string_list problems = symbolizer_problems(from.modules);
  LIST_EACH(problem, problems)
    report_warn(all, "%s", *problem);
  LIST_EACH(found, all->findings)
    load_variables(all, found);
  report_revoke_excuses(all);
  enforce_largest_counts(all);
  list_unused(all, from.rules, suppressions);
  report_sort(all);
  symbolizer_destroy(from.modules);
  free(from.bytes);
  return is_sound;
}
