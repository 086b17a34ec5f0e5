#include "traps/x86_64/classes.h"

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

void fpe_classes_search(const struct search_request *request, const uint8_t *bytes,
                        struct search_reply *reply) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  ZydisDecodedInstruction each;
  uint32_t at = 0, previous = request->size;
  for (reply->count = 0; reply->count < SEARCH_MAX_FOUND; previous = at, at += each.length) {
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at, request->size - at, &each)))
      break;
    struct fpe_instruction whole;
    if (is_in_class(&each, request, bytes, at, previous) &&
        fpe_instruction_decode(&whole, request->address + at, bytes + at, each.length))
      reply->found[reply->count++] = (struct located_instruction){
          whole.address, each.length, fpe_instruction_displacement_offset(&whole)};
  }
  reply->decoded = at;
}
