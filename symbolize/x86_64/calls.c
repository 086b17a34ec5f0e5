#include "symbolize/x86_64/calls.h"

#include "symbolize/x86_64/decode.h"

static bool decode_at(module *code, uint64_t address, struct fpe_instruction *instruction) {
  size_t size;
  const uint8_t *bytes = module_read_code(code, address, &size);
  if (bytes && size > ZYDIS_MAX_INSTRUCTION_LENGTH)
    size = ZYDIS_MAX_INSTRUCTION_LENGTH;
  return bytes && fpe_instruction_decode(instruction, address, bytes, size);
}

/* The symbol whose address the dynamic linker puts into a slot. */
static const char *import_at(module *code, uint64_t slot) {
  for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
    GElf_Shdr header, table;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
      continue;
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Scn *symbols = elf_getscn(code->elf, header.sh_link);
    GElf_Rela entry;
    GElf_Sym name;
    for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
      uint64_t type = GELF_R_TYPE(entry.r_info);
      if (entry.r_offset == slot && (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
          gelf_getshdr(symbols, &table) &&
          gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &name))
        return elf_strptr(code->elf, table.sh_link, name.st_name);
    }
  }
  return NULL;
}

/* The address in a direct branch, or of the slot that an indirect one reads; 0 for any other. */
static uint64_t branch_operand(const struct fpe_instruction *branch) {
  ZyanU64 address;
  return ZYAN_SUCCESS(
             ZydisCalcAbsoluteAddress(&branch->info, branch->operands, branch->address, &address))
             ? address
             : 0;
}

static bool reads_slot(const struct fpe_instruction *branch) {
  return branch->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static callee branch_target(module *code, const struct fpe_instruction *branch) {
  uint64_t address = branch_operand(branch);
  if (!address || reads_slot(branch))
    return (callee){.import = address ? import_at(code, address) : NULL};
  symbol function;
  struct fpe_instruction stub;
  bool may_be_stub =
      !module_find_symbol(code, address, &function) && decode_at(code, address, &stub);
  if (may_be_stub && stub.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
    may_be_stub = decode_at(code, address + stub.info.length, &stub);
  if (may_be_stub && stub.info.mnemonic == ZYDIS_MNEMONIC_JMP && reads_slot(&stub))
    return branch_target(code, &stub);
  return (callee){.address = address};
}

/* Code cannot be decoded backwards, so this goes forwards from the start of the function. Gives
 * the length of the instruction that ends at `address`, 0 if none does, or -1 if there is no
 * telling. */
static int decode_up_to(module *code, symbol function, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  size_t size, offset = 0, wanted = address - function.start;
  const uint8_t *bytes = module_read_code(code, function.start, &size);
  ZydisDecodedInstruction each = {.length = 0};
  for (; offset < wanted; offset += each.length)
    if (!bytes || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + offset,
                                                              size - offset, &each)))
      return -1;
  return offset == wanted ? each.length : 0;
}

static int length_before(module *code, uint64_t address) {
  known_address *last_byte = module_recall(code, address - 1);
  if (!last_byte->is_decoded)
    last_byte->length =
        last_byte->function.name ? decode_up_to(code, last_byte->function, address) : -1;
  last_byte->is_decoded = true;
  return last_byte->length;
}

bool call_find_before(module *code, uint64_t return_address, callee *target) {
  static const uint8_t lengths[] = {5, 6, 2, 3, 7, 4, 8}; /* the commonest first */
  int certain = 0;
  for (size_t i = 0; i < sizeof lengths; i++) {
    struct fpe_instruction call;
    if (!decode_at(code, return_address - lengths[i], &call) ||
        call.info.mnemonic != ZYDIS_MNEMONIC_CALL || call.info.length != lengths[i])
      continue;
    certain = certain ? certain : length_before(code, return_address);
    if (certain == 0)
      return false;
    if (certain < 0 || certain == lengths[i]) {
      *target = branch_target(code, &call);
      return true;
    }
  }
  return false;
}

bool instruction_starts_at(module *code, uint64_t address) {
  size_t size;
  return module_read_code(code, address, &size) && length_before(code, address) != 0;
}

tail_call_list tail_calls_find(module *code, uint64_t address, arena *memory) {
  tail_call_list jumps = {0};
  symbol function;
  if (!module_find_symbol(code, address, &function))
    return jumps;
  struct fpe_instruction each;
  for (; address - function.start < function.size && decode_at(code, address, &each);
       address += each.info.length) {
    ZydisInstructionCategory category = each.info.meta.category;
    if ((category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR) &&
        branch_operand(&each) - function.start >= function.size)
      *LIST_ADD(memory, jumps) = (tail_call){address, branch_target(code, &each)};
  }
  return jumps;
}
