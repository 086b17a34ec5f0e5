#include "symbolize/placement.h"

#include "symbolize/names.h"
#include "symbolize/x86_64/calls.h"

enum { PAGE = 4096 };

/* Evidence is counted in bits: how unlikely each fit is to be chance. */
enum {
  CONTRADICTION = -1,
  STARTS_INSTRUCTION = 1,
  ENDS_CALL = 3,
  LEADS_TO_FRAME = 6, /* and more, the smaller the function is in its module */
  CONVINCING = 6
};

/* Linux loads a position-independent program below this address, and libraries above it. */
static const uint64_t LIBRARY_AREA = 0x700000000000, PROGRAM_AREA = 0x500000000000;

typedef LIST(uint64_t) address_list;

struct placer {
  module *code;
  uint64_t start, end, code_start, code_end, entry;
  bool is_program;
  address_list *call_ends[PAGE]; /* by offset in the page, found when first needed */
};

typedef struct hypothesis {
  placer *self;
  const traced_frame *frames;
  size_t count;
  uint64_t bias;
  arena *scratch;
} hypothesis;

placer *placer_create(module *code) {
  placer *self = ARENA_NEW(code->memory, placer, 1);
  *self = (placer){.code = code, .start = UINT64_MAX, .code_start = UINT64_MAX};
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(code->elf, i, &segment); i++) {
    self->is_program |= segment.p_type == PT_INTERP;
    if (segment.p_type != PT_LOAD)
      continue;
    self->start = segment.p_vaddr < self->start ? segment.p_vaddr : self->start;
    self->end = segment.p_vaddr + segment.p_memsz;
    size_t file_size;
    if (!(segment.p_flags & PF_X) || !elf_rawfile(code->elf, &file_size) ||
        segment.p_filesz > file_size)
      continue;
    self->code_start = segment.p_vaddr < self->code_start ? segment.p_vaddr : self->code_start;
    self->code_end = segment.p_vaddr + segment.p_filesz;
  }
  GElf_Ehdr header;
  self->entry = gelf_getehdr(code->elf, &header) ? header.e_entry : 0;
  self->is_program |= !code->is_position_independent;
  return self;
}

static const address_list *call_ends_like(placer *self, uint64_t pc) {
  arena *memory = self->code->memory;
  address_list **found = &self->call_ends[pc % PAGE];
  if (*found)
    return *found;
  *found = ARENA_NEW(memory, address_list, 1);
  callee target;
  for (uint64_t address = self->code_start / PAGE * PAGE + pc % PAGE; address <= self->code_end;
       address += PAGE)
    if (call_find_before(self->code, address, &target))
      *LIST_ADD(memory, **found) = address;
  return *found;
}

static int bit_length(uint64_t number) {
  return 64 - __builtin_clzll(number | 1);
}

static uint64_t code_size(const placer *self) {
  return self->code_end > self->code_start ? self->code_end - self->code_start : 0;
}

static bool may_hold(const placer *self, uint64_t pc) {
  if (!self->code->is_position_independent)
    return pc >= self->start && pc < self->end;
  return self->is_program ? pc >= PROGRAM_AREA && pc < LIBRARY_AREA
                          : (pc < PROGRAM_AREA || pc >= LIBRARY_AREA) && pc >> 63 == 0;
}

/* A frame as the hypothesis would have it; its `code` is NULL if it lies in no known module. */
static traced_frame assume(const hypothesis *guess, size_t index) {
  traced_frame place = guess->frames[index];
  uint64_t address = place.pc - guess->bias;
  if (!place.code && address >= guess->self->start && address < guess->self->end)
    place = (traced_frame){place.pc, guess->self->code, address, false};
  return place;
}

/* libbacktrace, and so gfortran, prints a caller's last byte of the call; others the next. */
static bool find_call(traced_frame *place, callee *target) {
  place->is_return_address = false;
  return call_find_before(place->code, place->address + 1, target) ||
         (place->is_return_address = call_find_before(place->code, place->address, target));
}

static bool is_in_function(traced_frame place, uint64_t start) {
  symbol holder, function;
  return module_find_symbol(place.code, place.address - place.is_return_address, &holder) &&
         module_find_symbol(place.code, start, &function) &&
         symbols_name_one_function(holder.name, function.name);
}

/* How well a call agrees with the frame that it should have led to. */
static int weigh_link(const hypothesis *guess, traced_frame caller, callee target,
                      traced_frame called) {
  module *home = caller.code;
  if (target.import) {
    home = called.code && module_find_export(called.code, target.import, &target.address)
               ? called.code
           : module_find_export(caller.code, target.import, &target.address) ? caller.code
                                                                             : NULL;
  }
  if (!home && called.code == caller.code) /* it calls another library */
    return CONTRADICTION;
  symbol function;
  if (!home || !target.address || !module_find_symbol(home, target.address, &function))
    return 0;
  if (home == called.code && is_in_function(called, target.address))
    return LEADS_TO_FRAME + bit_length(code_size(guess->self) / function.size);
  arena_clear(guess->scratch);
  return tail_calls_find(home, target.address, guess->scratch).count ? 0 : CONTRADICTION;
}

/* The bits of evidence for one frame being a caller, with the frame before it. */
static int weigh_caller(const hypothesis *guess, size_t index) {
  traced_frame place = assume(guess, index);
  callee target;
  if (!find_call(&place, &target))
    return CONTRADICTION;
  int link = index ? weigh_link(guess, place, target, assume(guess, index - 1)) : 0;
  bool is_entry = guess->self->is_program && is_in_function(place, guess->self->entry);
  return link == CONTRADICTION ? link : ENDS_CALL + link + (is_entry ? 2 * LEADS_TO_FRAME : 0);
}

/* `fault` receives the frame that is no caller but the interrupted instruction, or the count. */
static int weigh(const hypothesis *guess, size_t *fault) {
  const placer *self = guess->self;
  int total = 0;
  *fault = guess->count;
  for (size_t i = 0; i < guess->count; i++) {
    traced_frame place = assume(guess, i);
    bool follows_own = i > 0 && assume(guess, i - 1).code == self->code;
    int bits = 0;
    if (place.code == self->code) {
      bits = weigh_caller(guess, i);
      /* In gfortran's style no caller's address starts an instruction. */
      if (!follows_own && *fault == guess->count && bits <= ENDS_CALL &&
          instruction_starts_at(self->code, place.address) &&
          (bits == CONTRADICTION || (i > 0 && i < guess->count - 1))) {
        *fault = i;
        bits = STARTS_INSTRUCTION;
      }
    } else if (!place.code && self->is_program && may_hold(self, place.pc)) {
      bits = CONTRADICTION;
    } else if (place.code && follows_own) {
      bits = weigh_caller(guess, i);
      bits = bits > ENDS_CALL ? bits - ENDS_CALL : 0;
    }
    if (bits == CONTRADICTION)
      return CONTRADICTION;
    total += bits;
  }
  return total;
}

typedef struct ranking {
  uint64_t bias;
  int best, second;
} ranking;

static void try_bias(hypothesis guess, uint64_t bias, ranking *so_far) {
  size_t fault;
  guess.bias = bias;
  int bits = so_far->best > 0 && bias == so_far->bias ? 0 : weigh(&guess, &fault);
  if (bits > so_far->best)
    *so_far = (ranking){bias, bits, so_far->best};
  else if (bits > so_far->second)
    so_far->second = bits;
}

/* Tries each place that one frame could have. A frame next to another of the module is a caller, or
 * comes before one, so only a frame on its own need be tried on every page. */
static void try_frame(hypothesis guess, size_t index, ranking *so_far) {
  placer *self = guess.self;
  uint64_t pc = guess.frames[index].pc;
  for (uint64_t past = 0; past < 2; past++)
    LIST_EACH(address, *call_ends_like(self, pc + past))
      try_bias(guess, pc + past - *address, so_far);
  const traced_frame *next = index + 1 < guess.count ? &guess.frames[index + 1] : NULL;
  bool is_alone = !next || next->code || !may_hold(self, next->pc);
  for (uint64_t page = self->code_start / PAGE; is_alone && page <= self->code_end / PAGE; page++)
    try_bias(guess, (pc / PAGE - page) * PAGE, so_far);
}

placement_result placer_place(placer *self, traced_frame *frames, size_t count) {
  hypothesis guess = {self, frames, count, 0, arena_create()};
  ranking found = {0};
  bool is_possible = false;
  for (size_t i = 0; i < count; i++) {
    if (frames[i].code || !may_hold(self, frames[i].pc))
      continue;
    is_possible = true;
    if (self->code->is_position_independent)
      try_frame(guess, i, &found);
    else
      try_bias(guess, 0, &found);
  }
  /* A library may not be in the backtrace at all, and the more pages it has, the likelier it is
   * that some other library's frames fit it somewhere. */

  int needed = self->is_program ? 1 : CONVINCING + bit_length(code_size(self) / PAGE * count);
  placement_result result = PLACEMENT_FOUND;
  if (found.best == 0)
    result = is_possible && self->is_program ? PLACEMENT_MISMATCH : PLACEMENT_ABSENT;
  else if (found.best < needed || (found.second > 0 && found.best - found.second < CONVINCING))
    result = PLACEMENT_AMBIGUOUS;
  size_t fault = count;
  guess.bias = found.bias;
  if (result == PLACEMENT_FOUND)
    weigh(&guess, &fault);
  for (size_t i = 0; result == PLACEMENT_FOUND && i < count; i++) {
    callee target;
    frames[i] = assume(&guess, i);
    if (frames[i].code == self->code && i != fault)
      find_call(&frames[i], &target);
  }
  arena_destroy(guess.scratch);
  return result;
}
