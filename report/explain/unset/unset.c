#include "report/explain/unset/unset.h"

#include "report/explain/unset/poison.h"
#include "traps/x86_64/machine.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Any 32 bits are the low half of some address in 4 GB of memory. So of a large mapping only the
 * part that most pointers point to counts: the top of a stack and the frames around its pointer,
 * and the start of anything else. */
enum { LOW_HALF_WINDOW = 2 << 20, MIN_LOW_HALF = 1 << 20, MIN_HIGH_HALF = 1 << 12 };

typedef struct mapping {
  uint64_t start, end;
  uint64_t stack_pointer; /* if it is in this mapping, else 0 */
  const char *what;       /* "a stack", "a heap", ... */
  bool is_stack, is_reserved;
} mapping;

/* Reads a line of /proc/self/maps, and moves past it. */
static bool next_mapping(const struct fpe_record *record, const char **maps, mapping *found) {
  const char *line = *maps, *end = strchrnul(line, '\n');
  char *rest;
  found->start = strtoull(line, &rest, 16);
  if (*rest != '-')
    return false;
  found->end = strtoull(rest + 1, NULL, 16);
  *maps = end + (*end == '\n');
  uint64_t stack_pointer = fpe_record_stack_pointer(record);
  size_t length = (size_t)(end - line);
  found->is_reserved = memmem(line, length, " ---", 4);
  found->stack_pointer =
      stack_pointer >= found->start && stack_pointer < found->end ? stack_pointer : 0;
  found->is_stack = found->stack_pointer || memmem(line, length, "[stack]", 7);
  if (found->is_stack)
    found->what = "a stack";
  else if (fpe_record_find_module(record, found->start) || memchr(line, '/', length))
    found->what = "a code or data";
  else
    found->what = "a heap";
  return true;
}

static bool is_low_half(const mapping *area, uint64_t bits) {
  uint64_t size = area->end - area->start, window = size < LOW_HALF_WINDOW ? size : LOW_HALF_WINDOW;
  if ((uint32_t)(bits - (area->is_stack ? area->end - window : area->start)) < window)
    return true;
  return area->stack_pointer && (uint32_t)(bits - area->start) < size &&
         (uint32_t)(bits - area->stack_pointer + window / 2) < window;
}

static const char *describe_part(const struct fpe_record *record, uint64_t bits, bool is_whole,
                                 bool may_be_low, arena *memory) {
  /* Most values can be told from an address without reading the map. */
  if (is_whole ? bits >> 32 == 0 || bits >> 47 != 0
               : !may_be_low && (bits < MIN_HIGH_HALF || bits >> 15 != 0))
    return NULL;
  const char *maps = record->maps, *best = NULL;
  for (mapping each; next_mapping(record, &maps, &each);) {
    const char *part = NULL;
    /* Below 4 GB, where a program that is not position-independent lies, are ordinary numbers. */
    if (each.start >> 32 == 0 || each.start >> 63 || each.is_reserved)
      continue;
    if (is_whole && bits - each.start < each.end - each.start)
      part = "";
    else if (!is_whole && bits == each.start >> 32)
      part = "the high half of ";
    else if (!is_whole && may_be_low && is_low_half(&each, bits))
      part = "the low half of ";
    if (part && (!best || each.is_stack))
      best = arena_printf(memory, "%s%s address", part, each.what);
  }
  return best;
}

/* Real data has few digits or a modest size. Half an address seldom has either. */
static bool is_wild_float(uint32_t bits) {
  float number;
  memcpy(&number, &bits, sizeof number);
  return !(fabsf(number) > 1e-9F && fabsf(number) < 1e9F) && (bits & 0xffff) != 0;
}

static bool is_wild_integer(int32_t number) {
  return llabs(number) >= MIN_LOW_HALF && number % 1000 != 0 && number != INT32_MAX &&
         number != INT32_MIN;
}

const char *unset_explain(const struct fpe_record *record, const scalar *value, arena *memory) {
  const char *poisoned = poison_explain(record, value, memory);
  if (poisoned)
    return poisoned;
  uint64_t bits = value->bits;
  const char *part = NULL;
  double number = (double)(int64_t)bits;
  if (value->is_float)
    memcpy(&number, &bits, sizeof number);
  if (value->size == 4) {
    part = describe_part(
        record, bits, false,
        value->is_float ? is_wild_float((uint32_t)bits) : is_wild_integer((int32_t)bits), memory);
  } else if (fabs(number) <= INT32_MAX && number == (int32_t)number) {
    /* An unset integer that has been widened, or converted to a double. */
    bits = (uint32_t)(int32_t)number;
    part = describe_part(record, bits, false, is_wild_integer((int32_t)number), memory);
  } else if (value->is_float) { /* a 64-bit integer may hold an address on purpose */
    part = describe_part(record, bits, true, false, memory);
  }
  if (!part)
    return NULL;
  const char *hexadecimal =
      strstr(value->label, "0x") ? "" : arena_printf(memory, " (0x%" PRIx64 ")", bits);
  return arena_printf(
      memory, "%s%s looks like %s, so it is probably uninitialised, and the fault may come and go.",
      value->label, hexadecimal, part);
}

/* For a bad access that no note blames on such a value yet, notes a register that holds one: a
 * pointer, an index or a loop bound. */
static void note_registers(const struct fpe_record *record, finding *found, arena *memory) {
  if ((found->kind != KIND_SEGV && found->kind != KIND_BUS) || finding_has_note(found, NOTE_UNSET))
    return;
  const char *sentence = NULL, *name;
  uint64_t bits;
  for (size_t i = 0; !sentence && (name = fpe_record_register(record, i, &bits)); i++) {
    const char *label = arena_printf(memory, "The 0x%" PRIx64 " in register %s", bits, name);
    sentence = unset_explain(record, &(scalar){label, bits, bits >> 32 ? 8 : 4, false}, memory);
  }
  finding_note(found, memory, NOTE_UNSET, sentence);
}

/* gfortran's message for a bad index has it in quotes: Index '32765' of dimension 1. */
static const char *inspect_message(const struct fpe_record *record, arena *memory) {
  const char *quote = strstr(record->message, "Index '");
  if (!quote)
    return NULL;
  int64_t index = strtoll(quote + strlen("Index '"), NULL, 10);
  scalar value = {arena_printf(memory, "The index %" PRId64, index), (uint64_t)index, sizeof index,
                  false};
  return unset_explain(record, &value, memory);
}

/* Many locals are not set yet, quite properly. Only those that the blamed line reads matter. */
void unset_note_values(const struct fpe_record *record, finding *found, arena *memory) {
  enum { MAX_UNSET_NOTES = 2 };
  size_t limit = found->notes.count + MAX_UNSET_NOTES;
  finding_note(found, memory, NOTE_UNSET, inspect_message(record, memory));
  LIST_EACH(each, finding_blame(found)->variables)
    if (found->notes.count < limit && finding_reads(found, each->name))
      finding_note(found, memory, NOTE_UNSET, each->warning);
  note_registers(record, found, memory);
}
