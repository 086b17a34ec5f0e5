#include "traps/x86_64/trace/moves.h"

#include "common/path.h"

#include <fnmatch.h>
#include <string.h>

enum { BLOCK = 16 }; // most shuffles stay within each 128 bits

enum pattern {
  COPY,
  LOW,         // the last source gives the lowest element, and the first the others
  HIGH,        // the last source's low half becomes the high half; a store does the reverse
  HIGH_TO_LOW, // movhlps
  EVEN,
  ODD,
  UNPACK_LOW,
  UNPACK_HIGH,
  SHUFFLE, // the immediate picks each element within its block, from the first and then the last
  PERMUTE, // likewise, from one source
  PERMUTE_FOUR,
  PERMUTE_BLOCKS,
  TABLE,           // the first source has indices into the last
  TABLE_IN_FIRST,  // or into the old result and the last
  TABLE_IN_RESULT, // the old result has indices into the first and the last
  BLEND,
  INSERT,
  INSERT_FLOAT,
  EXTRACT,
  BROADCAST,
  FROM_FLOAT,
  FROM_INTEGER,
  EXTEND,
};

// Shell patterns for mnemonics without the "v". An element's width is in bytes, or 0 for that of
// the narrower operand.
static const struct row {
  const char *name;
  enum pattern pattern;
  size_t width;
} rows[] = {
    {"mov", COPY, 0},
    {"mov[au]p[sd]", COPY, 0},
    {"movdq[au]*", COPY, 0},
    {"movd", COPY, 4},
    {"movq", COPY, 8},
    {"movss", LOW, 4},
    {"movsd", LOW, 8},
    {"movlp[sd]", LOW, 8},
    {"movhp[sd]", HIGH, 8},
    {"movlhps", HIGH, 8},
    {"movhlps", HIGH_TO_LOW, 8},
    {"movddup", EVEN, 8},
    {"movsldup", EVEN, 4},
    {"movshdup", ODD, 4},
    {"unpcklps", UNPACK_LOW, 4},
    {"punpckldq", UNPACK_LOW, 4},
    {"unpcklpd", UNPACK_LOW, 8},
    {"punpcklqdq", UNPACK_LOW, 8},
    {"unpckhps", UNPACK_HIGH, 4},
    {"punpckhdq", UNPACK_HIGH, 4},
    {"unpckhpd", UNPACK_HIGH, 8},
    {"punpckhqdq", UNPACK_HIGH, 8},
    {"shufps", SHUFFLE, 4},
    {"shufpd", SHUFFLE, 8},
    {"pshufd", PERMUTE, 4},
    {"permilps", PERMUTE, 4},
    {"permilpd", PERMUTE, 8},
    {"permpd", PERMUTE_FOUR, 8},
    {"permq", PERMUTE_FOUR, 8},
    {"perm2[fi]128", PERMUTE_BLOCKS, BLOCK},
    {"permps", TABLE, 4},
    {"permd", TABLE, 4},
    {"permt2ps", TABLE_IN_FIRST, 4},
    {"permt2pd", TABLE_IN_FIRST, 8},
    {"permi2ps", TABLE_IN_RESULT, 4},
    {"permi2pd", TABLE_IN_RESULT, 8},
    {"blendps", BLEND, 4},
    {"pblendd", BLEND, 4},
    {"blendpd", BLEND, 8},
    {"insert[fi]*", INSERT, 0},
    {"pinsrd", INSERT, 4},
    {"pinsrq", INSERT, 8},
    {"insertps", INSERT_FLOAT, 4},
    {"extract[fi]*", EXTRACT, 0},
    {"extractps", EXTRACT, 4},
    {"pextrd", EXTRACT, 4},
    {"pextrq", EXTRACT, 8},
    {"broadcastss", BROADCAST, 4},
    {"pbroadcastd", BROADCAST, 4},
    {"broadcastsd", BROADCAST, 8},
    {"pbroadcastq", BROADCAST, 8},
    {"broadcast[fi]128", BROADCAST, BLOCK},
    {"cvt[sp]s2[sp]d", FROM_FLOAT, 8},
    {"cvtsi2ss", FROM_INTEGER, 4},
    {"cvtdq2ps", FROM_INTEGER, 4},
    {"cvtsi2sd", FROM_INTEGER, 8},
    {"cvtdq2pd", FROM_INTEGER, 8},
    {"mov[sz]x*", EXTEND, 0},
};

// In every encoding: out = first OPERATION last.
typedef struct move {
  enum pattern pattern;
  size_t width;
  const ZydisDecodedOperand *out, *first, *last, *immediate;
  const uint64_t *index;
} move;

// An element of a source. It has none if the instruction does not copy that element.
typedef struct pick {
  const ZydisDecodedOperand *source;
  size_t index;
} pick;

// Zydis gives a register operand the size of the part that is used.
static size_t whole_size(const ZydisDecodedOperand *operand) {
  return operand->type == ZYDIS_OPERAND_TYPE_MEMORY
             ? operand->size / 8
             : ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) / 8;
}

static pick pick_by_immediate(const move *what, size_t index, size_t bits) {
  const size_t per_block = BLOCK / what->width, inner = index % (per_block ? per_block : 1);
  const size_t within = what->width == 4 ? bits >> 2 * inner & 3 : bits >> index & 1;
  const size_t chosen =
      bits % (whole_size(what->pattern == EXTRACT ? what->last : what->out) / what->width);
  switch (what->pattern) {
  case SHUFFLE:
    return (pick){inner < per_block / 2 ? what->first : what->last, index - inner + within};
  case PERMUTE:
    return (pick){what->last, index - inner + within};
  case PERMUTE_FOUR:
    return (pick){what->last, index - index % 4 + (bits >> 2 * (index % 4) & 3)};
  case PERMUTE_BLOCKS:
    bits >>= 4 * index;
    return (pick){bits & 8 ? NULL : bits & 2 ? what->last : what->first, bits & 1};
  case BLEND:
    return (pick){bits >> index & 1 ? what->last : what->first, index};
  case INSERT:
    return index == chosen ? (pick){what->last, 0} : (pick){what->first, index};
  case INSERT_FLOAT:
    if (index != (bits >> 4 & 3) || (bits >> index & 1))
      return (pick){bits >> index & 1 ? NULL : what->first, index};
    return (pick){what->last, what->last->type == ZYDIS_OPERAND_TYPE_MEMORY ? 0 : bits >> 6};
  case EXTRACT:
    return (pick){index ? NULL : what->last, chosen};
  default:
    return (pick){0};
  }
}

static pick pick_by_table(const move *what) {
  const size_t count = whole_size(what->out) / what->width;
  if (!what->index)
    return (pick){0};
  const ZydisDecodedOperand *lower = what->pattern == TABLE_IN_FIRST ? what->out : what->first;
  return (pick){what->pattern == TABLE || *what->index / count % 2 ? what->last : lower,
                *what->index % count};
}

static pick pick_element(const move *what, size_t index) {
  const size_t per_block = BLOCK / what->width;
  switch (what->pattern) {
  case COPY:
    return (pick){index ? NULL : what->last, 0};
  case LOW:
    return (pick){index ? what->first : what->last, index};
  case HIGH:
    if (what->out->type == ZYDIS_OPERAND_TYPE_MEMORY)
      return (pick){what->last, 1};
    return (pick){index ? what->last : what->first, 0};
  case HIGH_TO_LOW:
    return (pick){index ? what->first : what->last, 1};
  case EVEN:
  case ODD:
    return (pick){what->last, index - index % 2 + (what->pattern == ODD)};
  case UNPACK_LOW:
  case UNPACK_HIGH:
    return (pick){index % 2 ? what->last : what->first,
                  index - index % per_block + index % per_block / 2 +
                      (what->pattern == UNPACK_HIGH ? per_block / 2 : 0)};
  case TABLE:
  case TABLE_IN_FIRST:
  case TABLE_IN_RESULT:
    return pick_by_table(what);
  case BROADCAST:
    return (pick){what->last, 0};
  default:
    return what->immediate ? pick_by_immediate(what, index, what->immediate->imm.value.u & 0xff)
                           : (pick){0};
  }
}

static bool place(const ZydisDecodedOperand *source, size_t offset, struct fpe_spot *spot) {
  if (!source)
    return false;
  const bool is_memory = source->type == ZYDIS_OPERAND_TYPE_MEMORY;
  spot->reg = is_memory ? ZYDIS_REGISTER_NONE : source->reg.value;
  spot->offset = is_memory ? offset % whole_size(source) : offset; // it may be broadcast
  return spot->offset + spot->size <= whole_size(source) &&
         (spot->reg < ZYDIS_REGISTER_AH || spot->reg > ZYDIS_REGISTER_BH);
}

static bool undo_conversion(const move *what, bool is_packed, struct fpe_spot *spot) {
  const size_t index = spot->offset / spot->size;
  if (what->pattern == EXTEND ? spot->is_float : !spot->is_float || spot->size != what->width)
    return false;
  spot->is_float = what->pattern == FROM_FLOAT;
  spot->size = is_packed || spot->is_float ? 4 : whole_size(what->last);
  return (is_packed || index == 0) && place(what->last, index * spot->size, spot);
}

static bool undo_shuffle(const move *what, struct fpe_spot *spot) {
  const size_t end = spot->offset + spot->size - 1, width = what->width;
  const pick low = pick_element(what, spot->offset / width), high = pick_element(what, end / width);
  return low.source == high.source &&
         high.index - low.index == end / width - spot->offset / width &&
         place(low.source, low.index * width + spot->offset % width, spot);
}

struct fpe_spot fpe_spot_of(const ZydisDecodedOperand *operand) {
  const bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
  return (struct fpe_spot){
      .reg = is_memory ? ZYDIS_REGISTER_NONE : operand->reg.value,
      .size = whole_size(operand),
      .is_float = is_memory ? operand->element_type != ZYDIS_ELEMENT_TYPE_INT &&
                                  operand->element_type != ZYDIS_ELEMENT_TYPE_UINT
                            : ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_X87};
}

// The x87's registers are a stack, so most of its instructions rename them all.
static bool undo_x87(const struct fpe_instruction *instruction, struct fpe_spot *spot) {
  static const char *const loads[] = {"fld", "fild", NULL}, *const stores[] = {"fst", "fstp", NULL};
  static const char *const constants[] = {"fld[1z]", "fldpi", "fldl*", NULL};
  static const char *const plain[] = {"f*add*", "f*sub*",  "f*mul*", "f*div*", "f*com*", "fcmov*",
                                      "f*st",   "fistp",   "fisttp", "fabs",   "fchs",   "fsqrt",
                                      "fstp",   "f*[cs]w", "fwait",  NULL};
  const char *name = fpe_instruction_name(instruction);
  const ZydisDecodedOperand *operands = instruction->operands;
  if (spot->reg == ZYDIS_REGISTER_NONE) {
    *spot = (struct fpe_spot){ZYDIS_REGISTER_ST0, .size = 10, .is_float = true};
    return text_matches_any(name, stores);
  }
  if (text_matches_any(name, loads) && spot->reg == ZYDIS_REGISTER_ST0) {
    const bool is_second = operands->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                           !(operands->actions & ZYDIS_OPERAND_ACTION_MASK_READ);
    *spot = fpe_spot_of(operands + is_second);
    return true;
  }
  if (text_matches_any(name, loads) || text_matches_any(name, constants))
    return spot->reg-- != ZYDIS_REGISTER_ST0;
  if (instruction->info.mnemonic == ZYDIS_MNEMONIC_FXCH) {
    const ZydisRegister one = operands[0].reg.value, other = operands[1].reg.value;
    spot->reg = spot->reg == one ? other : spot->reg == other ? one : spot->reg;
    return true;
  }
  for (size_t end = strlen(name); name[end - 1] == 'p'; end--)
    spot->reg++;
  for (int i = 0; i < instruction->info.operand_count; i++)
    if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[i].reg.value == spot->reg &&
        (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
      spot->reg = ZYDIS_REGISTER_ST0;
      return text_matches_any(name, stores);
    }
  return spot->reg <= ZYDIS_REGISTER_ST7 && text_matches_any(name, plain);
}

static bool read_move(const struct fpe_instruction *instruction, move *what) {
  const struct row *row = rows, *end = rows + sizeof rows / sizeof *rows;
  while (row < end && fnmatch(row->name, fpe_instruction_name(instruction), 0) != 0)
    row++;
  if (row == end)
    return false;
  *what = (move){.pattern = row->pattern, .width = row->width};
  for (int i = 0; i < instruction->info.operand_count_visible; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      what->immediate = operand;
    } else if (operand->encoding != ZYDIS_OPERAND_ENCODING_MASK) {
      what->out = what->out ? what->out : operand;
      what->first = what->last;
      what->last = operand;
    }
  }
  if (!what->first)
    return false;
  if (!what->width)
    what->width = whole_size(what->out) < whole_size(what->last) ? whole_size(what->out)
                                                                 : whole_size(what->last);
  if (what->pattern == PERMUTE_FOUR && !what->immediate)
    what->pattern = TABLE;
  // A scalar load clears the rest of its register.
  if (what->pattern == LOW && what->last->type == ZYDIS_OPERAND_TYPE_MEMORY && row->name[3] == 's')
    what->pattern = COPY;
  return true;
}

bool fpe_move_find_index(const struct fpe_instruction *instruction, struct fpe_spot spot,
                         struct fpe_spot *index) {
  move what;
  if (!read_move(instruction, &what) || what.pattern < TABLE || what.pattern > TABLE_IN_RESULT)
    return false;
  *index = (struct fpe_spot){(what.pattern == TABLE_IN_RESULT ? what.out : what.first)->reg.value,
                             spot.offset, .size = spot.size};
  return spot.size == what.width;
}

bool fpe_move_undo(const struct fpe_instruction *instruction, struct fpe_controls controls,
                   struct fpe_spot *spot) {
  if (ZydisRegisterGetClass(spot->reg) == ZYDIS_REGCLASS_X87 ||
      (!spot->reg && instruction->info.meta.category == ZYDIS_CATEGORY_X87_ALU))
    return undo_x87(instruction, spot);
  if (instruction->info.mnemonic == ZYDIS_MNEMONIC_CDQE)
    return undo_conversion(&(move){EXTEND, .last = &instruction->operands[1]}, false, spot);
  move what;
  if (!read_move(instruction, &what) || spot->offset + spot->size > whole_size(what.out))
    return false;
  if (instruction->info.avx.mask.reg > ZYDIS_REGISTER_K0) {
    // A lane that is masked off holds a zero or an old value, whatever lies in memory.
    if (!controls.mask || what.out->element_size != 8 * spot->size)
      return false;
    if (!(*controls.mask >> spot->offset / spot->size & 1))
      return spot->reg && instruction->info.avx.mask.mode == ZYDIS_MASK_MODE_MERGING;
  }
  what.index = controls.index;
  const char *name = fpe_instruction_name(instruction);
  return what.pattern >= FROM_FLOAT ? undo_conversion(&what, name[strlen(name) - 2] == 'p', spot)
                                    : undo_shuffle(&what, spot);
}
