#include "traps/x86_64/classes.h"

#include "common/exceptions.h"
#include "symbolize/x86_64/decode.h"
#include "traps/x86_64/late.h"

static bool is_in_class(const ZydisDecodedInstruction *instruction,
                        const struct search_request *request, const uint8_t *bytes, uint32_t at,
                        uint32_t previous) {
  const ZydisMnemonic name = instruction->mnemonic;
  switch ((enum instruction_class)request->class) {
  case CLASS_MODE_ACCESS:
    return name == ZYDIS_MNEMONIC_LDMXCSR || name == ZYDIS_MNEMONIC_VLDMXCSR ||
           name == ZYDIS_MNEMONIC_STMXCSR || name == ZYDIS_MNEMONIC_VSTMXCSR;
  case CLASS_LATE_X87:
    return instruction->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
           (instruction->opcode & 0xf8) == 0xd8 &&
           fpe_x87_must_wait(bytes, request->size, at, previous);
  }
  return false;
}

// The masks that the latest instructions have set with an OR, and how many have run since.
struct masking {
  uint8_t exceptions, age;
  ZydisRegister loaded; // with the next, by the latest MOV of a constant
  uint64_t constant;
};

// Code that names some masks and nothing else, as in `csr | _MM_MASK_INVALID`, means to hold those
// off. Code that sets them all, or the modes with them, only spells out the default.
static void masking_follow(struct masking *masking, const ZydisDecodedInstruction *each,
                           const uint8_t *bytes) {
  enum { REACH = 8, MASK_SHIFT = 7, USUAL = TRAP_INVALID | TRAP_DIVIDE_BY_ZERO | TRAP_OVERFLOW };
  struct fpe_instruction whole;
  if (++masking->age > REACH || each->mnemonic == ZYDIS_MNEMONIC_CALL)
    *masking = (struct masking){0};
  if ((each->mnemonic != ZYDIS_MNEMONIC_OR && each->mnemonic != ZYDIS_MNEMONIC_MOV) ||
      !fpe_instruction_decode(&whole, 0, bytes, each->length))
    return;
  const ZydisDecodedOperand *target = &whole.operands[0], *source = &whole.operands[1];
  const bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  const ZydisRegister written =
      target->type == ZYDIS_OPERAND_TYPE_REGISTER ? target->reg.value : ZYDIS_REGISTER_NONE;
  if (each->mnemonic == ZYDIS_MNEMONIC_MOV) {
    if (is_constant && written)
      *masking = (struct masking){masking->exceptions, masking->exceptions ? masking->age : 0,
                                  written, source->imm.value.u};
    return;
  }
  uint64_t bits = is_constant                             ? source->imm.value.u
                  : written && written == masking->loaded ? masking->constant
                                                          : 0;
  if (target->size == 8)
    bits &= UINT8_MAX;
  if (written >= ZYDIS_REGISTER_AH && written <= ZYDIS_REGISTER_BH)
    bits <<= 8;
  const uint8_t exceptions = bits >> MASK_SHIFT & TRAP_ALL;
  const bool is_meant = bits == (uint64_t)exceptions << MASK_SHIFT && (~exceptions & USUAL);
  *masking = (struct masking){.exceptions = is_meant ? exceptions : 0};
}

static uint8_t masking_take(struct masking *masking, ZydisMnemonic name) {
  const uint8_t exceptions = masking->exceptions;
  *masking = (struct masking){0};
  return name == ZYDIS_MNEMONIC_STMXCSR || name == ZYDIS_MNEMONIC_VSTMXCSR ? ACCESS_READS
                                                                           : exceptions;
}

void fpe_classes_search(const struct search_request *request, const uint8_t *bytes,
                        struct search_reply *reply) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  ZydisDecodedInstruction each;
  struct masking masking = {0};
  uint32_t at = 0, previous = request->size;
  for (reply->count = 0; reply->count < SEARCH_MAX_FOUND; previous = at, at += each.length) {
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at, request->size - at, &each)))
      break;
    if (request->class == CLASS_MODE_ACCESS)
      masking_follow(&masking, &each, bytes + at);
    struct fpe_instruction whole;
    if (is_in_class(&each, request, bytes, at, previous) &&
        fpe_instruction_decode(&whole, request->address + at, bytes + at, each.length))
      reply->found[reply->count++] = (struct located_instruction){
          whole.address, each.length, fpe_instruction_displacement_offset(&whole),
          masking_take(&masking, each.mnemonic)};
  }
  reply->decoded = at;
}
