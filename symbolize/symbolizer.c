#include "symbolize/symbolizer.h"

#include "symbolize/debugfile.h"
#include "symbolize/generated.h"
#include "symbolize/names.h"
#include "symbolize/x86_64/calls.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_DETAILED_CALLS = 32, MAX_TAIL_CALLS = 4 };

typedef struct known_module {
  const char *path;
  const char *identity; /* the build ID, or else the size and time of the file */
  module *code;
  const char *problem;
  bool is_reported;
} known_module;

struct symbolizer {
  arena *memory;
  LIST(known_module) modules;
  string_list problems;
};

symbolizer *symbolizer_create(void) {
  arena *memory = arena_create();
  symbolizer *modules = ARENA_NEW(memory, symbolizer, 1);
  modules->memory = memory;
  return modules;
}

void symbolizer_destroy(symbolizer *modules) {
  LIST_EACH(each, modules->modules)
    module_close(each->code);
  arena_destroy(modules->memory);
}

string_list symbolizer_problems(const symbolizer *modules) {
  return modules->problems;
}

static const char *file_stamp(arena *memory, uint64_t size, uint64_t modified_ns) {
  return arena_printf(memory, "%lu bytes at %lu", size, modified_ns);
}

static bool has_identity(module *code, const char *identity) {
  struct stat status;
  if (code->build_id)
    return !strcmp(code->build_id, identity);
  return stat(code->path, &status) == 0 &&
         !strcmp(identity,
                 file_stamp(code->memory, status.st_size,
                            status.st_mtim.tv_sec * 1000000000UL + status.st_mtim.tv_nsec));
}

static known_module *look_up(symbolizer *modules, const char *path, const char *identity) {
  LIST_EACH(each, modules->modules)
    if (!strcmp(each->identity, identity) && !strcmp(each->path, path))
      return each;
  arena *memory = modules->memory;
  known_module *added = LIST_ADD(memory, modules->modules);
  added->path = arena_strdup(memory, path);
  added->identity = arena_strdup(memory, identity);
  const char *why_not;
  added->code = module_open(path, &why_not);
  if (added->code && !has_identity(added->code, identity)) {
    module_close(added->code);
    added->code = NULL;
    why_not = "it has been rebuilt or replaced since the run";
  }
  const char *copy = added->code ? NULL : debugfile_find_by_id(memory, identity);
  if (copy)
    added->code = module_open(copy, &why_not);
  if (added->code)
    added->code->wants_lines = !path_is_runtime(path);
  else if (!path_is_runtime(path))
    added->problem = arena_printf(memory,
                                  "Frames in %s have no names or lines: %s. Give the binary that "
                                  "ran, or its debug file, to fpe report --debug-dir.",
                                  path, why_not);
  return added;
}

/* The place at an address in memory. */
static activation locate(symbolizer *modules, const struct fpe_raw_module *raw, uint64_t pc,
                         arena *memory) {
  if (!raw)
    return (activation){.address = pc};
  const char *build_id = build_id_format(memory, raw->build_id, raw->build_id_size);
  known_module *known =
      look_up(modules, raw->path,
              build_id ? build_id : file_stamp(memory, raw->file_size, raw->file_mtime_ns));
  if (known->problem && !known->is_reported)
    *LIST_ADD(modules->memory, modules->problems) = known->problem;
  known->is_reported = true;
  return (activation){.code = known->code,
                      .path = raw->path,
                      .build_id = build_id,
                      .address = pc - raw->bias,
                      .bias = raw->bias};
}

/* Finds the functions that a call passed through, by tail calls, on its way to `goal`. */
typedef struct route_search {
  symbolizer *modules;
  const struct fpe_record *record;
  arena *memory;
  const activation *goal;
  activation jumps[MAX_TAIL_CALLS], best[MAX_TAIL_CALLS];
  int route_count, best_length;
  const char *entry; /* the exported name by which the route enters a library */
} route_search;

static bool is_goal(const activation *goal, const activation *function, const char *import) {
  if (function->code != goal->code)
    return false;
  /* A runtime goes on through helpers and variants for each processor, which have no names. */
  if (import && path_is_runtime(goal->path))
    return true;
  symbol holder, start;
  return module_find_symbol(goal->code, goal->address - goal->is_return_address, &holder) &&
         module_find_symbol(goal->code, function->address, &start) &&
         symbols_name_one_function(holder.name, start.name);
}

static bool resolve_import(route_search *search, const char *name, activation *function) {
  const activation candidates[] = {*search->goal, *function};
  for (size_t i = 0; i < 2; i++) {
    *function = candidates[i];
    if (module_find_export(function->code, name, &function->address))
      return true;
  }
  for (const struct fpe_raw_module *raw = NULL;
       (raw = fpe_record_next_module(search->record, raw));) {
    if (path_is_runtime(raw->path))
      continue;
    *function = locate(search->modules, raw, 0, search->memory);
    if (function->code && module_find_export(function->code, name, &function->address))
      return true;
  }
  return false;
}

static void follow(route_search *search, activation from, callee target, int length) {
  activation function = {
      .code = from.code, .path = from.path, .build_id = from.build_id, .address = target.address};
  if (target.import ? !resolve_import(search, target.import, &function) : !target.address)
    return;
  if (is_goal(search->goal, &function, target.import)) {
    search->route_count++;
    search->best_length = length;
    search->entry = target.import;
    memcpy(search->best, search->jumps, sizeof search->best);
    return;
  }
  if (length == MAX_TAIL_CALLS)
    return;
  tail_call_list jumps = tail_calls_find(function.code, function.address, search->memory);
  LIST_EACH(jump, jumps) {
    if (search->route_count > 1)
      return;
    search->jumps[length] = (activation){.code = function.code,
                                         .path = function.path,
                                         .build_id = function.build_id,
                                         .address = jump->address};
    follow(search, function, jump->target, length + 1);
  }
}

/* Adds what lies between the frames so far, which end with `called`, and its caller's. */
static void bridge_call(symbolizer *modules, const struct fpe_record *record,
                        const activation *called, arena *memory, frame_list *frames) {
  const activation *caller = called->caller;
  callee target;
  if (!called->code || !caller || !caller->code || !caller->is_return_address ||
      !caller->code->wants_lines || !call_find_before(caller->code, caller->address, &target))
    return;
  route_search search = {.modules = modules, .record = record, .memory = memory, .goal = called};
  follow(&search, *caller, target, 0);
  if (search.route_count != 1)
    return;
  frame *last = &frames->items[frames->count - 1];
  if (search.entry && last->runtime) {
    const char *name = name_from_symbol(memory, search.entry);
    if (!last->function || strcmp(last->function, name) != 0) {
      frame entry = {.function = name,
                     .module = last->module,
                     .build_id = last->build_id,
                     .tail_call = true,
                     .runtime = true};
      module_find_export(called->code, search.entry, &entry.offset);
      *LIST_ADD(memory, *frames) = entry;
    }
  }
  size_t first = frames->count;
  for (int i = search.best_length - 1; i >= 0; i--)
    activation_describe(&search.best[i], memory, frames);
  for (size_t i = first; i < frames->count; i++)
    frames->items[i].tail_call = !frames->items[i].inlined;
}

/* Helpers that a runtime function calls are the runtime's too, even when it is linked statically
 * and they have ordinary names. The user's own callbacks have lines, or another module. */
static void extend_runtimes(frame_list *frames) {
  static const char *const call_user_code[] = {"_start", "__libc_start*", "std::*", "__gnu_cxx::*",
                                               NULL};
  for (size_t i = frames->count; i-- > 1;) {
    const frame *caller = &frames->items[i];
    frame *called = &frames->items[i - 1];
    if (called->function && string_starts_with(called->function, "std::rt::lang_start"))
      frames->items[i].runtime |= !caller->file; /* the main() that Rust's compiler writes */
    if (caller->runtime && !caller->file && !called->file && caller->module && called->module &&
        !strcmp(caller->module, called->module) &&
        !text_matches_any(caller->function, call_user_code))
      called->runtime = true;
  }
}

void symbolizer_describe(symbolizer *modules, const struct fpe_record *record,
                         const machine *process, arena *memory, frame_list *frames) {
  activation *calls = ARENA_NEW(memory, activation, record->frame_count);
  for (size_t i = 0; i < record->frame_count; i++) {
    const struct fpe_raw_frame *raw = &record->frames[i];
    activation *call = &calls[i];
    *call = locate(modules, fpe_record_find_module(record, raw->pc - !raw->exact), raw->pc, memory);
    call->is_return_address = !raw->exact;
    call->is_innermost = i == 0 && raw->exact;
    call->process = i < MAX_DETAILED_CALLS ? process : NULL;
    call->cfa = raw->cfa;
    call->known = raw->known;
    memcpy(call->registers, raw->registers, sizeof call->registers);
    call->caller = i + 1 < record->frame_count ? call + 1 : NULL;
  }
  generated_lists lists = {0};
  for (size_t i = 0; i < record->frame_count; i++) {
    size_t first = frames->count;
    if (calls[i].path || !generated_describe(record, &lists, &calls[i], memory, frames))
      activation_describe(&calls[i], memory, frames);
    if (i < MAX_DETAILED_CALLS)
      bridge_call(modules, record, &calls[i], memory, frames);
    const struct fpe_raw_module *raw = fpe_record_find_module(record, record->frames[i].pc);
    for (; first < frames->count && raw && raw->is_interpreters; first++)
      frames->items[first].system |= !strcmp(frames->items[first].module, raw->path);
  }
  extend_runtimes(frames);
}

/* The module that knows more about a frame than the frame does, or NULL. */
static module *better_source(symbolizer *modules, const frame *old) {
  if (old->file || old->runtime || old->inlined || !old->module || !old->build_id)
    return NULL;
  module *code = look_up(modules, old->module, old->build_id)->code;
  uint64_t address = old->offset - old->is_return_address;
  scope_chain chain;
  symbol holder;
  return code && (scope_chain_find(code, address, &chain) ||
                  (!old->function && module_find_symbol(code, address, &holder)))
             ? code
             : NULL;
}

bool symbolizer_can_improve(symbolizer *modules, frame_list frames) {
  LIST_EACH(old, frames)
    if (better_source(modules, old))
      return true;
  return false;
}

void symbolizer_improve(symbolizer *modules, arena *memory, frame_list *frames) {
  frame_list better = {0};
  LIST_EACH(old, *frames) {
    activation call = {.code = better_source(modules, old),
                       .path = old->module,
                       .build_id = old->build_id,
                       .address = old->offset,
                       .is_return_address = old->is_return_address};
    if (call.code)
      activation_describe(&call, memory, &better);
    else
      *LIST_ADD(memory, better) = *old;
    better.items[better.count - 1].tail_call = old->tail_call;
  }
  *frames = better;
}
