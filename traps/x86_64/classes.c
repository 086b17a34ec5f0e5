#include "traps/x86_64/classes.h"

#include "symbolize/x86_64/decode.h"

static bool is_in_class(const ZydisDecodedInstruction *instruction, enum instruction_class class) {
  const ZydisMnemonic name = instruction->mnemonic;
  switch (class) {
  case CLASS_MODE_ACCESS:
    return name == ZYDIS_MNEMONIC_LDMXCSR || name == ZYDIS_MNEMONIC_VLDMXCSR ||
           name == ZYDIS_MNEMONIC_STMXCSR || name == ZYDIS_MNEMONIC_VSTMXCSR;
  }
  return false;
}

void fpe_classes_search(const struct search_request *request, const uint8_t *bytes,
                        struct search_reply *reply) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  ZydisDecodedInstruction each;
  uint32_t at = 0;
  for (reply->count = 0; reply->count < SEARCH_MAX_FOUND; at += each.length) {
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at, request->size - at, &each)))
      break;
    struct fpe_instruction whole;
    if (is_in_class(&each, request->class) &&
        fpe_instruction_decode(&whole, request->address + at, bytes + at, each.length))
      reply->found[reply->count++] = (struct located_instruction){
          whole.address, each.length, fpe_instruction_displacement_offset(&whole)};
  }
  reply->decoded = at;
}
