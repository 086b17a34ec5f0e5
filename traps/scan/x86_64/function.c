#include "traps/scan/x86_64/function.h"

#include <stdlib.h>

enum { LONGEST_SEARCH = 20000 };

/* The System V ABI lets a call change all but rbx, rsp, rbp and r12 to r15. */
static const uint64_t call_clobbers =
    (PLACE_BIT(PLACE_FLAGS + 1) - 1) & ~((uint64_t)0xf038 << PLACE_GENERAL);

typedef struct sweep {
  ZydisDecoder decoder;
  ZydisDecoderContext context;
  ZydisDecodedInstruction decoded;
  const scan_section *section;
  uint64_t address, next, end;
} sweep;

static sweep sweep_start(const scan_section *section, uint64_t start, uint64_t end) {
  sweep self = {.section = section, .next = start, .end = end};
  ZydisDecoderInit(&self.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return self;
}

/* A byte that starts no instruction is given as an invalid one. */
static bool sweep_next(sweep *self) {
  self->address = self->next;
  if (self->address >= self->end)
    return false;
  const uint8_t *bytes = self->section->bytes + (self->address - self->section->address);
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&self->decoder, &self->context, bytes,
                                                self->end - self->address, &self->decoded)))
    self->decoded = (ZydisDecodedInstruction){.mnemonic = ZYDIS_MNEMONIC_INVALID, .length = 1};
  self->next += self->decoded.length;
  return true;
}

bool scan_function_is_suspect(const scan_section *section, uint64_t start, uint64_t end) {
  sweep self = sweep_start(section, start, end);
  ZydisDecoderEnableMode(&self.decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
  bool divides = false, tests = false;
  while (sweep_next(&self) && !(divides && tests)) {
    const ZydisDecodedInstruction *decoded = &self.decoded;
    struct fpe_meaning meaning = fpe_meaning_of(decoded->mnemonic);
    if (meaning.operation == DO_MOVE && decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX &&
        decoded->raw.evex.aaa && !decoded->raw.evex.z)
      return true;
    divides |= fpe_meaning_needs_guard(meaning);
    tests |= fpe_meaning_compares(meaning);
  }
  return divides && tests;
}

static uint8_t place_of(ZydisRegister name) {
  switch (ZydisRegisterGetClass(name)) {
  case ZYDIS_REGCLASS_XMM:
  case ZYDIS_REGCLASS_YMM:
  case ZYDIS_REGCLASS_ZMM:
    return (uint8_t)(PLACE_VECTOR + ZydisRegisterGetId(name));
  case ZYDIS_REGCLASS_MASK:
    return (uint8_t)(PLACE_MASK + ZydisRegisterGetId(name));
  case ZYDIS_REGCLASS_GPR8:
  case ZYDIS_REGCLASS_GPR16:
  case ZYDIS_REGCLASS_GPR32:
  case ZYDIS_REGCLASS_GPR64:
    name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return (uint8_t)(PLACE_GENERAL + ZydisRegisterGetId(name));
  default:
    return PLACE_NONE;
  }
}

static scan_operand convert_operand(const sweep *self, const ZydisDecodedOperand *source) {
  enum { WIDEST = 64 };
  scan_operand operand = {.place = PLACE_NONE, .index = PLACE_NONE};
  operand.size = source->size / 8 > WIDEST ? WIDEST : (uint8_t)(source->size / 8);
  if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
    ZydisRegister name = source->reg.value;
    operand.place = place_of(name);
    operand.type = operand.place == PLACE_NONE ? OPERAND_NONE : OPERAND_REGISTER;
    operand.size = (uint8_t)(ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8);
    if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK)
      operand.size = WIDEST; /* a slot for each of its bits */
    if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH)
      operand.number = 8; /* the bit at which it starts */
  } else if (source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
    operand.type = OPERAND_MEMORY;
    operand.place = place_of(source->mem.base);
    operand.index = place_of(source->mem.index);
    operand.scale = source->mem.scale;
    uint64_t base = source->mem.base == ZYDIS_REGISTER_RIP ? self->next : 0;
    operand.number = (int64_t)(base + (uint64_t)source->mem.disp.value);
  } else if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    operand.type = OPERAND_IMMEDIATE;
    uint64_t base = source->imm.is_relative ? self->next : 0;
    operand.number = (int64_t)(base + source->imm.value.u);
  }
  return operand;
}

static void convert_operands(const sweep *self, scan_instruction *instruction) {
  const ZydisDecodedInstruction *decoded = &self->decoded;
  ZydisDecodedOperand sources[ZYDIS_MAX_OPERAND_COUNT];
  if (!decoded->operand_count ||
      ZYAN_FAILED(ZydisDecoderDecodeOperands(&self->decoder, &self->context, decoded, sources,
                                             decoded->operand_count)))
    return;
  scan_operand visible[ZYDIS_MAX_OPERAND_COUNT] = {0};
  int count = 0;
  for (int i = 0; i < decoded->operand_count; i++) {
    if (sources[i].encoding == ZYDIS_OPERAND_ENCODING_MASK) {
      if (sources[i].reg.value != ZYDIS_REGISTER_K0)
        instruction->mask = place_of(sources[i].reg.value);
      continue;
    }
    scan_operand operand = convert_operand(self, &sources[i]);
    bool is_written = sources[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (operand.type == OPERAND_REGISTER && (sources[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ))
      instruction->reads |= PLACE_BIT(operand.place);
    if (operand.type == OPERAND_REGISTER && is_written)
      instruction->writes |= PLACE_BIT(operand.place);
    if (i >= decoded->operand_count_visible)
      continue;
    if (i == 0)
      instruction->is_store = operand.type == OPERAND_MEMORY && is_written;
    if (operand.type == OPERAND_IMMEDIATE && count >= 2) {
      instruction->immediate = (uint8_t)operand.number;
      instruction->has_immediate = true;
    } else {
      visible[count++] = operand;
    }
  }
  instruction->out = visible[0];
  instruction->first = visible[count > 2 ? 1 : 0];
  instruction->last = visible[count > 2 ? 2 : count > 1];
  instruction->selector = count > 3 ? visible[3].place : PLACE_VECTOR;
}

static scan_flow flow_of(const ZydisDecodedInstruction *decoded) {
  switch (decoded->meta.category) {
  case ZYDIS_CATEGORY_COND_BR:
    return FLOW_BRANCH;
  case ZYDIS_CATEGORY_UNCOND_BR:
    return FLOW_JUMP;
  case ZYDIS_CATEGORY_CALL:
    return FLOW_CALL;
  case ZYDIS_CATEGORY_RET:
    return FLOW_RETURN;
  case ZYDIS_CATEGORY_INVALID:
  case ZYDIS_CATEGORY_INTERRUPT:
    return FLOW_STOP;
  default:
    return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ? FLOW_STOP : FLOW_NEXT;
  }
}

static void convert(const sweep *self, const scan_image *image, scan_instruction *instruction) {
  const ZydisDecodedInstruction *decoded = &self->decoded;
  *instruction = (scan_instruction){
      .address = self->address,
      .mnemonic = decoded->mnemonic,
      .meaning = fpe_meaning_of(decoded->mnemonic),
      .mask = PLACE_NONE,
      .is_zeroing = decoded->avx.mask.mode == ZYDIS_MASK_MODE_ZEROING,
      .is_legacy = decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY,
      .flow = flow_of(decoded),
      .target = NOWHERE,
      .first_source = NOWHERE,
  };
  convert_operands(self, instruction);
  if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP) /* movsd and cmpsd name two things */
    instruction->meaning.operation = DO_OTHER;
  const ZydisAccessedFlags *flags = decoded->cpu_flags;
  if (flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined))
    instruction->writes |= PLACE_BIT(PLACE_FLAGS);
  if (instruction->flow == FLOW_CALL)
    instruction->writes = call_clobbers;

  const scan_operand *target = &instruction->out;
  if (instruction->flow == FLOW_NEXT || instruction->flow > FLOW_CALL)
    return;
  if (target->type == OPERAND_IMMEDIATE)
    instruction->target_address = (uint64_t)target->number;
  else if (target->type == OPERAND_MEMORY && target->place == PLACE_NONE &&
           target->index == PLACE_NONE) /* through the GOT */
    scan_image_read(image, (uint64_t)target->number, &instruction->target_address,
                    sizeof(uint64_t));
}

static int compare_address(const void *key, const void *item) {
  uint64_t a = *(const uint64_t *)key, b = ((const scan_instruction *)item)->address;
  return (a > b) - (a < b);
}

static void link_flow(scan_function *function) {
  scan_instruction *code = function->code.items;
  int count = (int)function->code.count;
  for (int i = 0; i < count; i++) {
    if (code[i].flow != FLOW_BRANCH && code[i].flow != FLOW_JUMP)
      continue;
    scan_instruction *target =
        bsearch(&code[i].target_address, code, (size_t)count, sizeof *code, compare_address);
    if (target) {
      code[i].target = (int)(target - code);
      code[i].next_source = target->first_source;
      target->first_source = i;
    }
  }
  for (int i = 1; i < count; i++) {
    const scan_instruction *before = &code[i - 1];
    bool is_padding = before->mnemonic == ZYDIS_MNEMONIC_NOP && i > 1 &&
                      scan_function_predecessor(function, i - 1, NOWHERE) == NOWHERE;
    code[i].follows_previous =
        !is_padding &&
        (before->flow == FLOW_NEXT || before->flow == FLOW_BRANCH || before->flow == FLOW_CALL);
  }
}

scan_function scan_function_decode(const scan_image *image, const scan_section *section,
                                   uint64_t start, uint64_t end, arena *memory) {
  scan_function function = {.image = image};
  for (sweep self = sweep_start(section, start, end); sweep_next(&self);) {
    scan_instruction *instruction = LIST_ADD(memory, function.code);
    convert(&self, image, instruction);
    function.has_frame_pointer |= instruction->mnemonic == ZYDIS_MNEMONIC_MOV &&
                                  instruction->writes == PLACE_BIT(PLACE_RBP) &&
                                  instruction->reads == PLACE_BIT(PLACE_RSP);
  }
  link_flow(&function);
  return function;
}

int scan_function_predecessor(const scan_function *function, int at, int previous) {
  const scan_instruction *code = function->code.items;
  int source = previous == NOWHERE           ? code[at].first_source
               : code[previous].target == at ? code[previous].next_source
                                             : NOWHERE;
  if (source != NOWHERE || !code[at].follows_previous)
    return source;
  /* The instruction before comes last, unless it branches here and so was in the list. */
  return previous == at - 1 || code[at - 1].target == at ? NOWHERE : at - 1;
}

bool scan_function_on_stack(const scan_function *function, const scan_operand *operand) {
  return operand->type == OPERAND_MEMORY && operand->index == PLACE_NONE &&
         (operand->place == PLACE_RSP ||
          (operand->place == PLACE_RBP && function->has_frame_pointer));
}

scan_search scan_search_create(const scan_function *function, arena *memory) {
  return (scan_search){.function = function,
                       .seen = ARENA_NEW(memory, int, function->code.count),
                       .pending = ARENA_NEW(memory, int, function->code.count + 1)};
}

static bool writes_location(const scan_instruction *instruction, const scan_operand *location) {
  if (location->type == OPERAND_REGISTER)
    return instruction->writes & PLACE_BIT(location->place);
  const scan_operand *out = &instruction->out;
  return instruction->is_store && out->place == location->place && out->index == PLACE_NONE &&
         out->number < location->number + location->size &&
         location->number < out->number + out->size;
}

scan_origins scan_search_origins(scan_search *search, int at, const scan_operand *location) {
  const scan_function *function = search->function;
  scan_origins origins = {0};
  int count = 0, round = ++search->round;
  search->pending[count++] = at;
  for (int steps = 0; count; steps++) {
    at = search->pending[--count];
    int before = scan_function_predecessor(function, at, NOWHERE);
    origins.reaches_entry |= at == 0;
    origins.is_partial |= at != 0 && before == NOWHERE; /* reached through a jump table */
    for (; before != NOWHERE; before = scan_function_predecessor(function, at, before)) {
      if (origins.count == MOST_ORIGINS || steps > LONGEST_SEARCH) {
        origins.is_partial = true;
        return origins;
      }
      if (search->seen[before] == round)
        continue;
      search->seen[before] = round;
      if (writes_location(&function->code.items[before], location))
        origins.writers[origins.count++] = before;
      else
        search->pending[count++] = before;
    }
  }
  return origins;
}
