#include "libfpe/fault/precedents.h"

#include "common/folder.h"
#include "common/x86_64/step.h"
#include "libfpe/fault/later_hits.h"
#include "libfpe/fault/shortcuts.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_PRECEDENTS = 8192, SLOTS = 2 * MOST_PRECEDENTS, MOST_LESSONS = 4096, MAX_NAME = 104 };

struct precedent {
  uint64_t key;
  struct fpe_decision decision;
  char name[MAX_NAME]; // of its record
};

// Shared among processes that may be killed at any moment, so there is no lock: an item is written
// once, and only then marked as there. What finds no room is left to the reporter.
static struct family {
  _Atomic uint64_t precedent_count, lesson_count;
  _Atomic uint16_t slots[SLOTS]; // indices into `precedents`, plus 1
  atomic_bool has_lesson[MOST_LESSONS];
  struct precedent precedents[MOST_PRECEDENTS];
  struct fpe_lesson lessons[MOST_LESSONS];
} * family;

static bool has_learned[MOST_LESSONS];

void precedents_open(void) {
  if (family)
    return;
  void *shared = (void *)syscall(SYS_mmap, NULL, sizeof *family, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  family = shared == MAP_FAILED ? NULL : shared;
}

// Two children may load different builds of a library, or generate different code, at one address.
uint64_t precedent_key(const struct site *site, const struct fpe_greeting *greeting,
                       const struct fpe_record *record) {
  uint64_t key = hash_add(hash_add(site->key, greeting->task), greeting->own_traps);
  for (const struct fpe_raw_frame *frame = record->frames;
       frame < record->frames + record->frame_count; frame++) {
    const struct fpe_raw_module *module = fpe_record_find_module(record, frame->pc - !frame->exact);
    if (!module)
      return 0;
    key = hash_add(hash_add(hash_add(key, frame->pc), module->file_size), module->file_mtime_ns);
    for (size_t i = 0; i < module->build_id_size; i++)
      key = hash_add(key, module->build_id[i]);
  }
  char buffer[64];
  struct text console = TEXT_ON(buffer);
  if (greeting->task == FPE_TASK_REPORT) // it has been printed only for those who share that
    folder_add_console(&console);
  return hash_add_text(key, buffer);
}

static _Atomic uint16_t *slot_find(uint64_t key) {
  size_t slot = key % SLOTS;
  for (uint16_t taken; (taken = family->slots[slot]) && family->precedents[taken - 1].key != key;)
    slot = (slot + 1) % SLOTS;
  return &family->slots[slot];
}

void precedent_set(uint64_t key, const struct fpe_greeting *greeting,
                   const struct fpe_decision *decision) {
  // Where the verdict is unknown, another process's may be that the result is used.
  if (!key || decision->answer == FPE_UNKNOWN ||
      (decision->action == FPE_ACTION_IGNORE && decision->judging == FPE_JUDGING_EACH_HIT))
    return;
  precedents_open();
  const uint64_t index = family ? family->precedent_count++ : MOST_PRECEDENTS;
  if (index >= MOST_PRECEDENTS)
    return;
  struct precedent *added = &family->precedents[index];
  *added = (struct precedent){.key = key, .decision = *decision};
  struct text name = TEXT_ON(added->name);
  text_add(&name, file_name(greeting->path));
  *slot_find(key) = (uint16_t)(index + 1);
}

void precedents_add_lessons(const void *lessons, size_t size) {
  precedents_open();
  for (size_t i = 0; family && i < size / sizeof(struct fpe_lesson); i++) {
    const uint64_t index = family->lesson_count++;
    if (index >= MOST_LESSONS)
      return;
    family->lessons[index] = ((const struct fpe_lesson *)lessons)[i];
    family->has_lesson[index] = has_learned[index] = true;
  }
}

static void lessons_catch_up(void) {
  for (size_t i = 0; i < family->lesson_count && i < MOST_LESSONS; i++)
    if (!has_learned[i] && family->has_lesson[i]) {
      later_hits_learn(&family->lessons[i], sizeof family->lessons[i]);
      has_learned[i] = true;
    }
}

// The hit is judged as a later hit in the earlier process would have been.
static bool hit_is_discarded(const struct precedent *earlier, const struct fault *fault,
                             const struct hit *hit) {
  lessons_catch_up();
  hit->site->decision.returned = earlier->decision.returned;
  return later_hit_is_discarded(fault, hit);
}

static void finding_path_add(struct text *path, const char *record_path, const char *name) {
  text_add_bytes(path, record_path, file_name(record_path) - record_path);
  text_add_bytes(path, name, strlen(name) - strlen(FPE_RECORD_SUFFIX));
  text_add(path, FPE_FINDING_SUFFIX);
}

// The reporter replaces a finding by renaming, which leaves the other names as they were.
static bool finding_link(const struct precedent *earlier, const char *record_path) {
  static char old_buffer[PATH_MAX], new_buffer[PATH_MAX];
  if (!*record_path || !*earlier->name)
    return false;
  struct text old_path = TEXT_ON(old_buffer), new_path = TEXT_ON(new_buffer);
  finding_path_add(&old_path, record_path, earlier->name);
  finding_path_add(&new_path, record_path, file_name(record_path));
  return link(old_buffer, new_buffer) == 0;
}

bool precedent_follow(uint64_t key, const struct fpe_greeting *greeting, const struct fault *fault,
                      const struct hit *hit, struct fpe_decision *decision) {
  const uint16_t taken = key && family ? *slot_find(key) : 0;
  const struct precedent *earlier = taken ? &family->precedents[taken - 1] : NULL;
  if (!earlier || earlier->key != key) // another process may just have taken the free slot
    return false;
  if (greeting->task != FPE_TASK_DECODE && earlier->decision.action != FPE_ACTION_IGNORE) {
    const bool runs_on = greeting->keep_going || earlier->decision.action == FPE_ACTION_SUPPRESS;
    if (!runs_on || (earlier->decision.judging == FPE_JUDGING_EACH_HIT &&
                     !hit_is_discarded(earlier, fault, hit)))
      return false;
    hit->site->header->flags |= FPE_RECORD_FOLLOWS;
    if (!finding_link(earlier, greeting->path))
      return false;
  }
  *decision = earlier->decision;
  return true;
}
