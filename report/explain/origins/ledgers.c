#include "report/explain/origins/ledgers.h"

#include "common/ledger.h"
#include "common/options.h"
#include "report/explain/script.h"
#include "symbolize/debugfile.h"
#include "symbolize/symbolizer.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

/* What is in use of one host's ledger. */
typedef struct host_ledger {
  struct ledger_module *modules;
  struct ledger_origin *origins;
  char *text; /* with a NUL after it */
  size_t module_count, origin_count, text_size;
} host_ledger;

typedef LIST(host_ledger) ledger_list;

static void *read_items(FILE *in, size_t offset, size_t size, size_t *count, arena *memory) {
  void *items = arena_alloc(memory, *count + 1, size);
  *count = fseek(in, (long)offset, SEEK_SET) == 0 ? fread(items, size, *count, in) : 0;
  return items;
}

static host_ledger read_ledger(FILE *in, arena *memory) {
  struct {
    uint32_t modules, origins;
    uint64_t text;
  } counts;
  if (fread(&counts, sizeof counts, 1, in) != 1)
    return (host_ledger){0};
  host_ledger host = {.module_count = MIN(counts.modules, LEDGER_MODULES),
                      .origin_count = MIN(counts.origins, LEDGER_ORIGINS),
                      .text_size = MIN(counts.text, LEDGER_TEXT_SIZE)};
  host.text = read_items(in, offsetof(struct ledger, text), 1, &host.text_size, memory);
  host.origins = read_items(in, offsetof(struct ledger, origins), sizeof *host.origins,
                            &host.origin_count, memory);
  host.modules = read_items(in, offsetof(struct ledger, modules), sizeof *host.modules,
                            &host.module_count, memory);
  return host;
}

/* Kept for the next call, since every unset local of every frame comes here. */
static ledger_list ledgers_of(const struct fpe_record *record) {
  static arena *memory;
  static const char *options_text;
  static ledger_list ledgers;
  if (options_text && !strcmp(options_text, record->options))
    return ledgers;
  memory = memory ? memory : arena_create();
  arena_clear(memory);
  options_text = arena_strdup(memory, record->options);
  ledgers = (ledger_list){0};
  struct options *options = ARENA_NEW(memory, struct options, 1);
  char message[OPTIONS_MAX_MESSAGE];
  struct text ignored = TEXT_ON(message);
  options_parse(options, options_text, &ignored);
  DIR *folder = opendir(options->out);
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    FILE *in = fnmatch("*" LEDGER_SUFFIX, entry->d_name, 0) == 0
                   ? file_read_regular(arena_printf(memory, "%s/%s", options->out, entry->d_name))
                   : NULL;
    if (in) {
      *LIST_ADD(memory, ledgers) = read_ledger(in, memory);
      fclose(in);
    }
  }
  if (folder)
    closedir(folder);
  return ledgers;
}

/* A record with nothing but the modules that an origin in a ledger needs. */
static struct fpe_record modules_record(const host_ledger *host, const struct ledger_origin *origin,
                                        arena *memory) {
  struct section {
    struct fpe_section head;
    _Alignas(8) char raw[sizeof host->modules->raw];
  };
  struct {
    struct fpe_record_header header;
    struct section sections[LEDGER_DEPTH];
  } *made = arena_alloc(memory, 1, sizeof *made);
  struct section *next = made->sections;
  for (size_t i = 0; i < LEDGER_DEPTH; i++) {
    uint32_t index = (uint32_t)(origin->addresses[i] >> LEDGER_MODULE_BITS) - 1;
    if (index >= host->module_count || !host->modules[index].id)
      continue;
    next->head = (struct fpe_section){FPE_SECTION_MODULE, sizeof next->raw};
    struct fpe_raw_module *raw = memcpy(next->raw, host->modules[index].raw, sizeof next->raw - 1);
    raw->start = raw->bias = ledger_base(index);
    raw->end = ledger_base(index + 1);
    next += raw->build_id_size <= sizeof raw->build_id;
  }
  made->header.size = (uint32_t)((char *)next - (char *)made);
  return (struct fpe_record){.header = &made->header};
}

static frame_list origin_frames(const struct fpe_record *record, enum fpe_origin_source source,
                                const uint64_t *addresses, size_t depth, arena *memory) {
  static symbolizer *modules; /* kept, like the ledgers */
  modules = modules ? modules : symbolizer_create();
  struct fpe_raw_frame calls[LEDGER_DEPTH];
  struct fpe_record past = *record;
  past.frames = calls;
  past.frame_count = depth;
  for (size_t i = 0; i < depth; i++)
    calls[i] = (struct fpe_raw_frame){
        .pc = addresses[i],
        .exact = i == 0 && (source == FPE_ORIGIN_STACK || source == FPE_ORIGIN_MADE)};
  frame_list frames = {0};
  symbolizer_describe(modules, &past, NULL, memory, &frames);
  return frames;
}

static const char *text_of(const host_ledger *host, uint32_t start, arena *memory) {
  return start && start <= host->text_size ? arena_strdup(memory, host->text + start - 1) : NULL;
}

static known_origin origin_load(const struct fpe_record *record, const host_ledger *host,
                                const struct ledger_origin *entry, arena *memory) {
  const struct fpe_record modules = modules_record(host, entry, memory);
  known_origin origin = {.id = entry->id,
                         .source = entry->source,
                         .is_foreign = entry->source <= FPE_ORIGIN_HEAP,
                         .frames = origin_frames(&modules, entry->source, entry->addresses,
                                                 MIN(entry->depth, LEDGER_DEPTH), memory),
                         .file = text_of(host, entry->texts[LEDGER_FILE], memory),
                         .variable = text_of(host, entry->texts[LEDGER_VARIABLE], memory),
                         .rank = entry->rank};
  LIST_EACH(place, origin.frames)
    if (!place->module)
      *place = (frame){.module = GENERATED_MODULE};
  struct fpe_record script = *record;
  script.python_stack = text_of(host, entry->texts[LEDGER_SCRIPT], memory) ?: "";
  script_insert_frames(&script, &origin.frames, memory);
  return origin;
}

static known_origin *list_find(origin_list list, uint64_t id) {
  LIST_EACH(each, list)
    if (each->id == id)
      return each;
  return NULL;
}

/* `clue` is poison's, and without one `nan` has a tag. */
static origin_list search_ledgers(const struct fpe_record *record, struct fpe_poison_clue clue,
                                  struct fpe_special nan, size_t most, arena *memory) {
  origin_list found = {0};
  ledger_list ledgers = ledgers_of(record);
  LIST_EACH(host, ledgers)
    for (const struct ledger_origin *each = host->origins;
         each < host->origins + host->origin_count && found.count < most; each++) {
      const bool fits = each->source <= FPE_ORIGIN_HEAP
                            ? clue.part && fpe_poison_fits(clue, each->id)
                            : each->source < FPE_ORIGIN_SOURCES && fpe_tag_fits(nan, each->id);
      if (each->id && fits && !list_find(found, each->id))
        *LIST_ADD(memory, found) = origin_load(record, host, each, memory);
    }
  return found;
}

origin_list origins_of_tag(const struct fpe_record *record, struct fpe_special nan, size_t most,
                           arena *memory) {
  return search_ledgers(record, (struct fpe_poison_clue){0}, nan, most, memory);
}

origin_list origins_of_poison(const struct fpe_record *record, struct fpe_poison_clue clue,
                              size_t most, arena *memory) {
  /* A ledger knows a library that has since been unloaded, and the record does not. */
  origin_list found = record->origin_id_count
                          ? search_ledgers(record, clue, (struct fpe_special){0}, most, memory)
                          : (origin_list){0};
  for (size_t number = 1; number < record->origin_count; number++) {
    const struct fpe_poison_origin *origin = &record->origins[number];
    uint64_t id =
        number < record->origin_id_count ? record->origin_ids[number] : number << 16 | number;
    known_origin *listed = fpe_poison_fits(clue, id) ? list_find(found, id) : NULL;
    if (listed)
      listed->is_foreign = false;
    else if (fpe_poison_fits(clue, id) && found.count < most)
      *LIST_ADD(memory, found) =
          (known_origin){.id = id,
                         .source = origin->source,
                         .frames = origin_frames(record, origin->source, origin->addresses,
                                                 MIN(origin->depth, FPE_POISON_DEPTH), memory),
                         .rank = -1};
  }
  return found;
}
