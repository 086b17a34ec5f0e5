#include "libfpe/origins/ways/texts.h"

#include "common/hash.h"
#include "libfpe/fault/python.h"
#include "libfpe/fault/unwind.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/lock.h"
#include "libfpe/x86_64/context.h"

#include <errno.h>
#include <string.h>

enum { MOST_WAITING = 256, WORD_LENGTH = 3, CONTEXT_LENGTH = 8, MOST_BUFFERED_DESCRIPTORS = 1024 };

// The word, with what stood around it. Blanks at the ends are left out, since programs trim them.
struct wording {
  bool is_nan, is_capitalised;
  uint8_t before, after;
  char around[2 * CONTEXT_LENGTH];
};

// From the oldest. One that does not fit takes the place of the oldest.
static struct waiting {
  const char *address; // of the word, if known
  size_t count, seen;  // of words; the second in the text at hand
  struct past_stack *stack;
  struct fpe_raw_number number;
  struct wording wording;
} waiting[MOST_WAITING];
static struct past_stack stacks[MOST_WAITING];   // a free one is empty
static size_t waiting_count, reported_counts[2]; // by whether it is a NaN
atomic_size_t texts_waiting;
const uint64_t blank_specials[2] = {0x7ff0000000000000, 0x7ff8000000000000};
static _Thread_local bool next_is_reported;

static struct lock texts_lock;

static void lock(sigset_t *saved) {
  signals_block_all(saved);
  lock_take(&texts_lock, process.pid);
}

static void unlock(const sigset_t *saved) {
  texts_waiting = waiting_count + reported_counts[false] + reported_counts[true];
  lock_release(&texts_lock);
  signals_restore(saved);
}

static bool is_blank(char character) {
  return (unsigned char)character <= ' ';
}

static void wording_add_context(struct wording *wording, const struct string *string,
                                const char *word) {
  const char *rest = word + WORD_LENGTH;
  size_t before = (size_t)(word - string->start), after = string->length - before - WORD_LENGTH;
  before = before < CONTEXT_LENGTH ? before : CONTEXT_LENGTH;
  after = after < CONTEXT_LENGTH ? after : CONTEXT_LENGTH;
  while (before && is_blank(*(word - before)))
    before--;
  while (after && is_blank(rest[after - 1]))
    after--;
  memcpy(mempcpy(wording->around, word - before, before), rest, after);
  wording->before = (uint8_t)before;
  wording->after = (uint8_t)after;
}

static bool wording_fits(const struct wording *wording, const struct string *text, const char *word,
                         bool is_nan) {
  const size_t start = (size_t)(word - text->start), rest = text->length - start - WORD_LENGTH;
  const size_t before = wording->before, after = wording->after;
  const bool is_capitalised = word[0] < 'a' && word[1] >= 'a';
  return wording->is_nan == is_nan && wording->is_capitalised == is_capitalised &&
         before <= start && after <= rest && memcmp(word - before, wording->around, before) == 0 &&
         memcmp(word + WORD_LENGTH, wording->around + before, after) == 0;
}

static void waiting_remove(struct waiting *entry) {
  entry->stack->count = 0;
  memmove(entry, entry + 1, (size_t)(&waiting[--waiting_count] - entry) * sizeof *entry);
}

static bool numbers_are_same(const struct waiting *one, const struct waiting *other) {
  return one->number.type == other->number.type &&
         number_equals(one->number.type, one->number.bytes, other->number.bytes);
}

static bool wordings_are_same(const struct waiting *one, const struct waiting *other) {
  return memcmp(&one->wording, &other->wording, sizeof one->wording) == 0;
}

struct arrival {
  struct waiting entry;
  ucontext_t context;
};

static void waiting_add(void *argument) {
  struct arrival *arrival = argument;
  struct waiting fresh = arrival->entry;
  struct stack stack;
  struct past_stack past = {0};
  struct text python = TEXT_ON(past.python);
  stack_unwind(&(struct fault){.context = &arrival->context, .pc = context_pc(&arrival->context)},
               &stack);
  for (; past.count < stack.count && past.count < PAST_STACK_DEPTH; past.count++)
    past.return_addresses[past.count] = stack.frames[past.count].pc;
  const bool has_place = python_find_place(&past.python_place);
  if (!has_place) {
    python_add_stack(&python);
    past.python_place = hash_add_text(0, past.python);
  }
  for (struct waiting *old = waiting + waiting_count; old-- > waiting;) {
    if (numbers_are_same(old, &fresh) && wordings_are_same(old, &fresh) &&
        memcmp(old->stack, &past, offsetof(struct past_stack, python)) == 0) {
      fresh.count += old->count;
      text_add(&python, python.length ? "" : old->stack->python);
      waiting_remove(old);
    } else if (old->address == fresh.address) {
      old->address = NULL; // written over, though it may have been copied
    }
  }
  if (!python.length && python_is_loaded())
    python_add_stack(&python);
  if (python_is_importing_library(past.python)) // numpy formats NaNs for its documentation
    return;
  if (waiting_count == MOST_WAITING)
    waiting_remove(waiting);
  for (fresh.stack = stacks; fresh.stack->count;)
    fresh.stack++;
  *fresh.stack = past;
  waiting[waiting_count++] = fresh;
}

void text_expect_reported(void) {
  next_is_reported = true;
}

void text_note_formatted(enum fpe_float_type type, const void *number, size_t count,
                         struct string *string, bool is_capitalised) {
  struct arrival arrival = {
      .entry = {.wording.is_capitalised = is_capitalised, .count = count, .number.type = type}};
  struct waiting *entry = &arrival.entry;
  const bool is_reported = next_is_reported;
  next_is_reported = false;
  memcpy(entry->number.bytes, number, fpe_float_size(type));
  entry->wording.is_nan = fpe_special_is_nan(fpe_special_read(type, number));
  if (string) {
    bool is_nan;
    do
      entry->address = string_next_word(string, &is_nan);
    while (entry->address && is_nan != entry->wording.is_nan);
    if (!entry->address) // it did not fit
      return;
    wording_add_context(&entry->wording, string, entry->address);
  }
  const int error = errno;
  sigset_t saved;
  getcontext(&arrival.context);
  lock(&saved);
  if (is_reported)
    reported_counts[entry->wording.is_nan] += count;
  else
    thread_call(waiting_add, &arrival);
  unlock(&saved);
  errno = error;
}

// The one at that address, or else the newest of those with the most context.
static struct waiting *waiting_find(const struct string *text, const char *word, bool is_nan) {
  struct waiting *best = NULL;
  for (struct waiting *entry = waiting; entry < waiting + waiting_count; entry++) {
    if (!wording_fits(&entry->wording, text, word, is_nan))
      continue;
    if (entry->address == word)
      return entry;
    if (!best ||
        entry->wording.before + entry->wording.after >= best->wording.before + best->wording.after)
      best = entry;
  }
  return best;
}

static void number_report(const struct fpe_raw_number *number, const struct past_stack *stack,
                          const struct description *destination) {
  if (!description_is_void(destination))
    origin_note_printed_at(number, stack,
                           destination->file.length ? destination->file.start : NULL);
}

static void waiting_report(struct waiting *entry, size_t count,
                           const struct description *destination) {
  number_report(&entry->number, entry->stack, destination);
  entry->count -= count < entry->count ? count : entry->count;
  entry->seen = 0;
}

// Ever narrower choices among those that wait with one wording.
enum choice { CHOICE_ALL, CHOICE_THIS_STATEMENT, CHOICES };

static char statement[sizeof stacks->python]; // the one that is writing

static void statement_find(void *unused) {
  (void)unused;
  struct text lines = TEXT_ON(statement);
  if (python_is_loaded())
    python_add_stack(&lines);
}

static bool waiting_is_chosen(const struct waiting *entry, const struct waiting *newest,
                              enum choice choice) {
  if (!entry->count || !wordings_are_same(entry, newest))
    return false;
  return choice == CHOICE_ALL || (*statement && strcmp(statement, entry->stack->python) == 0);
}

// It is known which were written if all that are chosen were, or if all are one number.
static bool choice_settle(struct waiting *newest, enum choice choice,
                          const struct description *destination) {
  const size_t seen = newest->seen;
  size_t count = 0;
  bool are_alike = waiting_is_chosen(newest, newest, choice);
  for (const struct waiting *entry = waiting; entry <= newest; entry++)
    if (waiting_is_chosen(entry, newest, choice)) {
      count += entry->count;
      are_alike &= numbers_are_same(entry, newest);
    }
  if (count && seen >= count) {
    for (struct waiting *entry = waiting; entry <= newest; entry++)
      if (waiting_is_chosen(entry, newest, choice))
        waiting_report(entry, entry->count, destination);
  } else if (are_alike) {
    waiting_report(newest, seen, destination);
  }
  return (count && seen >= count) || are_alike;
}

static struct fpe_raw_number number_with_no_origin(bool is_nan) {
  struct fpe_raw_number number = {.type = FPE_TYPE_DOUBLE};
  memcpy(number.bytes, &blank_specials[is_nan], sizeof *blank_specials);
  return number;
}

// If nothing tells which it was, that is a finding with no origin.
static void wording_settle(struct waiting *newest, const struct description *destination) {
  enum choice choice = CHOICE_ALL;
  while (choice < CHOICES && !choice_settle(newest, choice, destination))
    if (++choice == CHOICE_THIS_STATEMENT)
      thread_call(statement_find, NULL);
  const struct fpe_raw_number unknown = number_with_no_origin(newest->wording.is_nan);
  if (choice == CHOICES)
    number_report(&unknown, NULL, destination);
  newest->seen = 0;
}

// A launcher, or a utility such as cat, only passes on what others have printed.
static bool passes_text_on;

void texts_start(void) {
  passes_text_on = this_program_only_assists();
}

struct writing {
  struct string text;
  struct description destination;
  bool has_stray[2]; // by whether it is a NaN: one of each is enough for a call
};

// For a word that no followed call has formatted. A socket or a pipe is not known to be output.
static void stray_report(struct writing *writing, bool is_nan) {
  const struct description *destination = &writing->destination;
  writing->has_stray[is_nan] = true;
  if (!destination->file.length || description_is_void(destination))
    return;
  char buffer[1200];
  struct text message = TEXT_ON(buffer);
  text_add(&message, destination->file.start,
           ", here or earlier, by code whose formatting is not followed");
  const struct fpe_raw_number unknown = number_with_no_origin(is_nan);
  origin_note_printed_at(&unknown, NULL, buffer);
}

struct inquiry {
  const struct string *text;
  const char *word, *python_stack;
  enum spelling spelling;
};

static void inquiry_answer(void *argument) {
  struct inquiry *inquiry = argument;
  inquiry->spelling = word_find_spelling(inquiry->text, inquiry->word, inquiry->python_stack);
}

// A word that the program itself spells out does not get the origin of a number that waits.
static void word_settle(struct writing *writing, const char *word, bool is_nan) {
  const struct string *text = &writing->text;
  struct waiting *entry = waiting_find(text, word, is_nan);
  if (entry && entry->address == word) {
    waiting_report(entry, 1, &writing->destination);
    return;
  }
  const bool may_be_stray =
      !passes_text_on && !writing->has_stray[is_nan] && word_looks_like_number(text, word);
  if (!entry && !reported_counts[is_nan] && !may_be_stray)
    return;
  struct inquiry inquiry = {text, word, entry ? entry->stack->python : NULL, SPELLED_NOWHERE};
  thread_call(inquiry_answer, &inquiry);
  if (inquiry.spelling == SPELLED_IN_FULL)
    return;
  if (reported_counts[is_nan] && !(entry && entry->wording.before + entry->wording.after))
    reported_counts[is_nan]--;
  else if (entry && inquiry.spelling == SPELLED_NOWHERE)
    entry->seen++;
  else if (may_be_stray || (entry && !writing->has_stray[is_nan]))
    stray_report(writing, is_nan);
}

__attribute__((noinline)) static void words_settle(struct string text, describer *describe,
                                                   const void *data) {
  char file[1024], variable[1];
  struct writing writing = {text, {TEXT_ON(file), TEXT_ON(variable), -1}, {false, false}};
  describe(data, &writing.destination);
  sigset_t saved;
  lock(&saved);
  bool is_nan;
  for (const char *word; (word = string_next_word(&writing.text, &is_nan));)
    word_settle(&writing, word, is_nan);
  for (struct waiting *entry = waiting; entry < waiting + waiting_count; entry++)
    if (entry->seen)
      wording_settle(entry, &writing.destination);
  for (struct waiting *entry = waiting + waiting_count; entry-- > waiting;)
    if (!entry->count)
      waiting_remove(entry);
  unlock(&saved);
}

bool text_may_matter(void) {
  return texts_waiting || !passes_text_on;
}

void text_note_written(const char *text, size_t length, describer *describe, const void *data) {
  const struct string whole = {text, length, 0};
  struct string searched = whole;
  if (!text_may_matter() || string_is_binary(&whole) ||
      !string_next_word(&searched, &(bool){false}) || process_is_borrowed())
    return;
  const int error = errno;
  words_settle(whole, describe, data);
  errno = error;
}

// By descriptor, the words that have been looked at on their way into its buffer.
static atomic_size_t buffered_words[MOST_BUFFERED_DESCRIPTORS];

void text_note_buffered(int fd, struct string text) {
  if (fd < 0 || fd >= MOST_BUFFERED_DESCRIPTORS)
    return;
  text_note_written(text.start, text.length, descriptor_describe, &fd);
  while (string_next_word(&text, &(bool){false}))
    buffered_words[fd]++;
}

void text_note_flushed(int fd, struct string text) {
  while (fd < MOST_BUFFERED_DESCRIPTORS && buffered_words[fd] &&
         string_next_word(&text, &(bool){false}))
    buffered_words[fd]--;
  text_note_written(text.start + text.searched, text.length - text.searched, descriptor_describe,
                    &fd);
}
