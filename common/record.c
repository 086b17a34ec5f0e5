#include "common/record.h"

#include <string.h>

static const struct fpe_section *section_after(const struct fpe_section *section) {
  return (const void *)((const char *)(section + 1) + (((size_t)section->size + 7) & ~(size_t)7));
}

static const char **text_field(struct fpe_record *record, uint32_t type) {
  const char **fields[] = {
      [FPE_SECTION_COMMAND] = &record->command,
      [FPE_SECTION_MAPS] = &record->maps,
      [FPE_SECTION_EXECUTABLE] = &record->executable,
      [FPE_SECTION_DIRECTORY] = &record->directory,
      [FPE_SECTION_INPUT] = &record->input,
      [FPE_SECTION_HOST] = &record->host,
      [FPE_SECTION_LABEL] = &record->label,
      [FPE_SECTION_OPTIONS] = &record->options,
      [FPE_SECTION_SUPPRESSIONS] = &record->suppressions,
      [FPE_SECTION_MESSAGE] = &record->message,
      [FPE_SECTION_FLUSH_SETTER] = &record->flush_setter,
      [FPE_SECTION_PYTHON_STACK] = &record->python_stack,
  };
  return type < sizeof fields / sizeof *fields ? fields[type] : NULL;
}

// Returns whether the section is sound.
static bool section_take(const struct fpe_section *section, struct fpe_record *record) {
  const void *payload = section + 1;
  size_t size = section->size;
  bool terminated = size > 0 && ((const char *)payload)[size - 1] == '\0';
  switch (section->type) {
  case FPE_SECTION_FAULT:
    record->fault = payload;
    return size >= sizeof *record->fault && record->fault->event < FPE_EVENT_COUNT &&
           record->fault->instruction_size <= sizeof record->fault->instruction;
  case FPE_SECTION_XSAVE:
    record->xsave = payload;
    record->xsave_size = size;
    return size >= 512;
  case FPE_SECTION_FRAMES:
    record->frames = payload;
    record->frame_count = size / sizeof *record->frames;
    return size % sizeof *record->frames == 0 && record->frame_count <= FPE_RECORD_MAX_FRAMES;
  case FPE_SECTION_MODULE: {
    const struct fpe_raw_module *module = payload;
    return size > sizeof *module && terminated && module->build_id_size <= sizeof module->build_id;
  }
  case FPE_SECTION_POISON:
    record->origins = payload;
    record->origin_count = size / sizeof *record->origins;
    return size % sizeof *record->origins == 0;
  case FPE_SECTION_POISON_IDS:
    record->origin_ids = payload;
    record->origin_id_count = size / sizeof *record->origin_ids;
    return size % sizeof *record->origin_ids == 0;
  case FPE_SECTION_TALLY:
    record->tally = payload;
    return size > sizeof *record->tally && terminated && record->tally->index < FPE_TALLY_HEADERS &&
           !strchr(record->tally->name, '/');
  case FPE_SECTION_TRAP_SETTER:
    record->trap_setter = size >= sizeof record->trap_setter ? *(const uint64_t *)payload : 0;
    break;
  case FPE_SECTION_PRINTED:
    record->printed = payload;
    return size >= sizeof *record->printed && record->printed->type <= FPE_TYPE_QUAD;
  case FPE_SECTION_MADE:
    record->made = size >= sizeof record->made ? *(const uint64_t *)payload : 0;
    break;
  case FPE_SECTION_COMMAND:
    record->command_size = size;
    break;
  }
  const char **text = text_field(record, section->type);
  if (text)
    *text = payload;
  return !text || terminated;
}

const char *fpe_record_parse(const void *bytes, size_t size, struct fpe_record *record) {
  const struct fpe_record_header *header = bytes;
  if (size >= sizeof header->magic && memcmp(bytes, FPE_RECORD_MAGIC, sizeof header->magic) != 0)
    return "this is not a libfpe record";
  if (size < sizeof *header)
    return "the record is truncated";
  if (header->version != FPE_RECORD_VERSION && header->version != FPE_RECORD_VERSION_TALLIED)
    return "the record has a format version that this release does not know";
  if (header->architecture != FPE_ARCHITECTURE_X86_64)
    return "the record is from a kind of processor that this release does not know";
  if (size < header->size)
    return "the record is truncated";
  if (size != header->size || size % 8 != 0)
    return "the record is damaged";

  *record = (struct fpe_record){.header = header};
  for (uint32_t type = FPE_SECTION_COMMAND; type <= FPE_SECTION_PYTHON_STACK; type++)
    if (text_field(record, type))
      *text_field(record, type) = "";
  const char *end = (const char *)bytes + size;
  for (const struct fpe_section *section = (const void *)(header + 1); (const char *)section < end;
       section = section_after(section))
    if (section->size > (size_t)(end - (const char *)(section + 1)) ||
        !section_take(section, record))
      return "the record is damaged";
  return record->fault ? NULL : "the record is damaged";
}

const struct fpe_raw_module *fpe_record_next_module(const struct fpe_record *record,
                                                    const struct fpe_raw_module *previous) {
  const char *end = (const char *)record->header + record->header->size;
  const struct fpe_section *section = previous
                                          ? section_after((const struct fpe_section *)previous - 1)
                                          : (const void *)(record->header + 1);
  for (; (const char *)section < end; section = section_after(section))
    if (section->type == FPE_SECTION_MODULE)
      return (const void *)(section + 1);
  return NULL;
}

const struct fpe_raw_module *fpe_record_find_module(const struct fpe_record *record,
                                                    uint64_t address) {
  const struct fpe_raw_module *module = NULL;
  while ((module = fpe_record_next_module(record, module)))
    if (address >= module->start && address < module->end)
      break;
  return module;
}
