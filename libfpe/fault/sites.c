#include "libfpe/fault/sites.h"

#include "libfpe/defaults/excuses.h"
#include "libfpe/fault/capture.h"
#include "libfpe/fault/later_hits.h"
#include "libfpe/fault/precedents.h"
#include "libfpe/fault/python.h"
#include "libfpe/fault/reporter.h"
#include "libfpe/fault/shortcuts.h"
#include "libfpe/fault/store.h"
#include "libfpe/fault/tally.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  MAX_STACKS = 4096, // after so many sites, new ones are told apart by instruction alone
  MAX_SITES = 8 * MAX_STACKS,
  TABLE_SIZE = 2 * MAX_SITES,
  STEPS_BEFORE_DECODING = 256, // single steps cost as much by then as starting the decoder does
};

static struct site sites[MAX_SITES + 1]; // the last takes all that do not fit
static uint16_t table[TABLE_SIZE];       // indices into `sites`, plus 1
static size_t site_count;
static struct stack stack;

// A fair lock over all of the above, so that waiting for it means waiting for earlier faults.
static _Atomic uint32_t next_ticket, now_serving;
static _Atomic uint64_t forking_ticket = UINT64_MAX;
static _Thread_local uint32_t own_ticket;

// Does nothing if the turn has been ended already.
static void turn_end(uint32_t ticket) {
  if (atomic_compare_exchange_strong(&now_serving, &(uint32_t){ticket}, ticket + 1) &&
      ticket + 1 != next_ticket)
    syscall(SYS_futex, &now_serving, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static void lock(void) {
  const struct timespec patience = {.tv_nsec = FORK_PATIENCE_MS * 1000000L};
  own_ticket = next_ticket++;
  for (uint32_t serving; (serving = now_serving) != own_ticket;)
    if (syscall(SYS_futex, &now_serving, FUTEX_WAIT_PRIVATE, serving, &patience) != 0 &&
        errno == ETIMEDOUT && forking_ticket == serving)
      turn_end(serving);
}

static void unlock(void) {
  turn_end(own_ticket);
}

// Other threads, and a reader of the record, see each hit.
static uint64_t site_add_count(struct site *site, int64_t change) {
  if (site->passed)
    passed_add(site->passed, change);
  return __atomic_add_fetch(&site->header->count, change, __ATOMIC_RELAXED);
}

void site_uncount(struct site *site) {
  site_add_count(site, -1);
}

// Counts the hit, and returns whether the site's decision holds for it.
static bool hit_is_covered(const struct fault *fault, const struct hit *hit) {
  const struct fpe_decision *decision = &hit->site->decision;
  return site_add_count(hit->site, 1) <= decision->largest_count &&
         (decision->judging != FPE_JUDGING_EACH_HIT || later_hit_is_discarded(fault, hit));
}

struct hit sites_hit_again(const struct fault *fault, unsigned suspected, bool is_exact) {
  const struct hit *hit = shortcuts_find(fault, suspected, is_exact);
  if (hit && site_lets_run_on(hit->site)) {
    if (hit_is_covered(fault, hit))
      return *hit;
    site_uncount(hit->site);
  }
  return (struct hit){0};
}

// Each origin is a finding of its own. A program's own payloads, which may be many, are one.
static uint64_t printed_key(const struct fpe_raw_number *printed, const struct past_stack *past) {
  const struct fpe_special value = fpe_special_read(printed->type, printed->bytes);
  const bool has_origin =
      fpe_tag_is_in(value) || (process.options.poison && fpe_poison_of(value).part);
  uint64_t place = past ? past->python_place : 0;
  if (!past)
    python_find_place(&place);
  return hash_add(hash_add(place, 1 + fpe_special_is_nan(value)), has_origin ? value.payload : 0);
}

// By module and offset, so that it outlasts reloading. Each caller counts once and in any order, so
// that a recursion gives a few keys and not one for each path through it.
static uint64_t key_make(const struct fault *fault, size_t frame_count) {
  uint64_t key = hash_add(fault->raised, fault->info ? fault->info->si_signo << 8 : 0);
  if (fault->printed)
    key = hash_add(key, printed_key(fault->printed, fault->past));
  for (size_t i = 0; i < frame_count; i++) {
    size_t first = 0;
    while (stack.frames[first].pc != stack.frames[i].pc)
      first++;
    if (first < i)
      continue;
    uint64_t hash;
    const char *path = module_path_at(stack.frames[i].pc, &hash);
    key += hash_add(hash_add_text(hash, path), i == 0);
  }
  return key;
}

static uint16_t *table_find(uint64_t key) {
  size_t index = key % TABLE_SIZE;
  while (table[index] && sites[table[index] - 1].key != key)
    index = (index + 1) % TABLE_SIZE;
  return &table[index];
}

static struct site *site_find(const struct fault *fault, const struct passed_file *excuse) {
  const uint64_t stack_key = key_make(fault, stack.count) + (uintptr_t)excuse;
  uint64_t key = stack_key;
  if (!*table_find(key) && site_count >= MAX_STACKS) {
    // A suppression may depend on the stack, and so must not take in other stacks' hits.
    const uint64_t shared_key = key_make(fault, 1) + (uintptr_t)excuse;
    const uint16_t shared = *table_find(shared_key);
    if (!shared || excuse || sites[shared - 1].decision.action == FPE_ACTION_REPORT)
      key = shared_key;
  }
  uint16_t *entry = table_find(key);
  if (*entry) {
    struct site *known = &sites[*entry - 1];
    if (known->stack_key != stack_key)
      known->header->flags |= FPE_RECORD_MERGED;
    return known;
  }
  struct site *site = &sites[site_count];
  if (site_count < MAX_SITES) {
    *entry = ++site_count;
  } else if (!site->header) {
    store_gap(process.executable, "has more faulting instructions than can be told apart");
  } else {
    return site;
  }
  *site = (struct site){.key = key, .stack_key = stack_key, .header = &site->unstored};
  return site;
}

// With origins, what ends a process waits too, so that its cause is told first.
static enum fpe_task task_choose(const struct site *site, bool runs_on) {
  bool printed_later =
      process.options.quiet || ((runs_on || process.options.origins) && store_is_collected());
  return site->is_tolerated ? FPE_TASK_DECODE : printed_later ? FPE_TASK_STORE : FPE_TASK_REPORT;
}

// Asks the reporter, unless a related process has asked the same. Returns whether it is decided.
static bool site_consult(const struct hit *hit, const struct fault *fault,
                         const struct fpe_greeting *greeting, const struct fpe_record *record,
                         struct fpe_decision *decision) {
  const uint64_t key = fault->can_resume ? precedent_key(hit->site, greeting, record) : 0;
  if (greeting->consultations == 0 && precedent_follow(key, greeting, fault, hit, decision))
    return true;
  if (!reporter_consult(greeting, record, fault->context, decision))
    return false;
  if (!fpe_decision_stands(&greeting->earlier, decision))
    precedent_set(key, greeting, decision);
  return true;
}

// A hit that cannot be passed over as the earlier ones were is the site's first.
static void site_start_afresh(struct site *site) {
  passed_add(site->passed, -1);
  site->passed = NULL;
  site->time_ns = 0;
  site->unstored = (struct fpe_record_header){.count = 1};
  site->header = &site->unstored;
  site->decision = (struct fpe_decision){0};
}

// For a site's first hit, for the first above a suppression's limit, and for one to be judged.
static void site_report(const struct hit *hit, const struct fault *fault) {
  static struct fpe_greeting greeting;
  struct site *site = hit->site;
  if (site->passed && site->decision.judging == FPE_JUDGING_EACH_HIT)
    site_start_afresh(site);
  struct fpe_record record;
  struct fpe_record_header *captured = capture_record(fault, &stack);
  if (site->made.id)
    capture_add(FPE_SECTION_MADE, &site->made.id, sizeof site->made.id);
  bool is_new = !site->time_ns, runs_on = fault->can_resume && options_keep_going(&process.options);
  bool is_snapshot = fault->event == FPE_EVENT_TERMINATED || fault->event == FPE_EVENT_TIMEOUT;
  captured->count = site->header->count;
  fpe_record_parse(captured, captured->size, &record);
  if (is_new)
    site->time_ns = record.fault->time_ns;
  struct text path = TEXT_ON(greeting.path);
  store_add_record_path(&path, site->time_ns);
  struct fpe_record_header *stored =
      is_new && !site->is_tolerated ? tally_store_record(greeting.path, captured) : NULL;
  if (stored)
    site->header = stored;
  capture_complete();
  fpe_record_parse(captured, captured->size, &record);
  bool is_stored = site->header != &site->unstored;
  if (!is_stored)
    greeting.path[0] = '\0';
  greeting.task = task_choose(site, runs_on || is_snapshot);
  greeting.keep_going = runs_on;
  greeting.own_traps = traps_simd(thread.own) | traps_x87(thread.own);
  greeting.consultations = site->consultations++;
  greeting.earlier = site->decision;
  if (site->decision.judging == FPE_JUDGING_EACH_HIT) // until there is a verdict
    site->header->flags |= FPE_RECORD_UNJUDGED;

  struct fpe_decision decision = {.action = FPE_ACTION_REPORT};
  bool decided = site_consult(hit, fault, &greeting, &record, &decision);
  site->may_be_suppressed = !decided && fault->can_resume && *process.options.suppressions;
  if (site->is_tolerated)
    decision.action = FPE_ACTION_IGNORE;
  else if (!decided && (greeting.task == FPE_TASK_REPORT || !is_stored))
    fallback_print(&record, fault->raised, greeting.path, site->may_be_suppressed);
  if (decision.action != FPE_ACTION_SUPPRESS)
    decision.largest_count = UINT64_MAX;
  site->decision = decision;
  if (decided)
    site->header->flags &= ~FPE_RECORD_UNJUDGED;
  if (fpe_decision_stands(&greeting.earlier, &decision))
    return;

  bool is_finding = decision.action == FPE_ACTION_REPORT;
  bool is_shown =
      decided && is_finding && greeting.task == FPE_TASK_REPORT && store_is_on_console();
  site->header->flags =
      (site->header->flags & (FPE_RECORD_UNJUDGED | FPE_RECORD_FOLLOWS | FPE_RECORD_MERGED)) |
      (is_shown ? FPE_RECORD_SHOWN : 0) |
      (fault->can_resume && site_lets_run_on(site) ? FPE_RECORD_RESUMED : 0);
  if (decision.action == FPE_ACTION_IGNORE && !site->passed && fault->raised)
    site->passed = defaults_count_ignored(
        fault, decision.judging == FPE_JUDGING_EACH_HIT ? PASSED_INNER : PASSED_DELIBERATE);
  if (is_stored && decision.action == FPE_ACTION_IGNORE)
    unlink(greeting.path);
  // A suppression's limit is on the whole job's count.
  if ((is_finding && fault->event != FPE_EVENT_TERMINATED) || decision.largest_count != UINT64_MAX)
    store_account_for(greeting.path);
}

// The unwinder may have guessed, so the return address has to be just below.
static uint64_t frame_end_find(void) {
  const uint64_t end = stack.frames[0].cfa;
  return stack.slot_count && (uintptr_t)(stack.slots[0].address + 1) == end ? end : 0;
}

// A site that stands for any stack can name only its instruction.
static void site_plan_origin(struct site *site, const struct fault *fault, bool is_tolerated) {
  const size_t count = stack.count;
  stack.count = site->key == site->stack_key ? count : 1;
  site->made = made_plan(fault, &stack, is_tolerated);
  stack.count = count;
}

struct visit {
  const struct fault *fault;
  struct hit hit;
};

static void site_visit(void *argument) {
  struct visit *visit = argument;
  const struct fault *fault = visit->fault;
  stack_unwind(fault, &stack);
  struct passed_file *excuse = defaults_find_excuse(fault, &stack);
  struct site *site = site_find(fault, excuse);
  const bool is_first = site->header->count == 0 && site < &sites[MAX_SITES];
  if (is_first && process.options.origins && fault->raised == TRAP_INVALID)
    site_plan_origin(site, fault, excuse);
  if (is_first && excuse) {
    site->passed = excuse;
    site->is_tolerated = true;
    site->decision.action = FPE_ACTION_IGNORE;
    site->decision.largest_count = site->made.id ? 0 : STEPS_BEFORE_DECODING;
  }
  visit->hit = (struct hit){.site = site, .raised = fault->raised, .frame_end = frame_end_find()};
  if (!hit_is_covered(fault, &visit->hit))
    do // the reporter gives up on a site that it is asked about too often
      site_report(&visit->hit, fault);
    while (site->decision.judging == FPE_JUDGING_EACH_HIT && site_lets_run_on(site) &&
           fault->can_resume && !judged_hit_is_still_discarded(fault, &visit->hit));
  if (!fault->raised)
    return;
  if (!trap_is_x87(fault->context) && site_count < MAX_SITES)
    visit->hit.stub =
        resume_stub_get(fault->pc, site->decision.length, site->decision.displacement_offset);
  shortcuts_add(fault, &stack, visit->hit);
}

struct hit sites_hit(const struct fault *fault) {
  struct visit visit = {.fault = fault};
  int cancellation;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  lock();
  thread_call(site_visit, &visit);
  unlock();
  pthread_setcancelstate(cancellation, NULL);
  return visit.hit;
}

static _Thread_local sigset_t mask_before_hold;

void sites_hold(void) {
  signals_block_all(&mask_before_hold);
  lock();
}

void sites_hold_is_for_fork(void) {
  forking_ticket = own_ticket;
}

void sites_release(void) {
  unlock();
  signals_restore(&mask_before_hold);
}

void sites_wait(void) {
  if (next_ticket != now_serving && !thread.busy) {
    sites_hold();
    sites_release();
  }
}

void sites_forget(void) {
  if (site_count > 0)
    memset(table, 0, sizeof table);
  site_count = 0;
  sites[MAX_SITES].header = NULL;
  later_hits_forget();
  tally_forget();
  shortcuts_forget();
  now_serving = own_ticket;
  next_ticket = own_ticket + 1; // the threads that were waiting are gone
  sites_release();
}

void sites_summarize(void) {
  uint64_t hits = 0;
  for (size_t i = 0; i < site_count; i++)
    if (sites[i].decision.action == FPE_ACTION_REPORT && sites[i].header != &sites[i].unstored &&
        (sites[i].header->flags & FPE_RECORD_RESUMED))
      hits += sites[i].header->count;
  if (hits == 0 || process.options.quiet || store_is_collected())
    return;
  char buffer[PATH_MAX];
  struct text line = TEXT_ON(buffer);
  text_add(&line, file_name(process.executable), " ran on past ");
  text_add_decimal(&line, (int64_t)hits);
  text_add(&line, hits == 1 ? " exception" : " exceptions", "; see: fpe report ");
  store_add_folder(&line);
  store_print_line(buffer);
}
