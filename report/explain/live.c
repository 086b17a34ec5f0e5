#include "report/explain/live.h"

#include "common/channel.h"
#include "report/explain/unset/unset.h"
#include "traps/x86_64/machine.h"

#include <string.h>

enum { PAGE = 4096, CACHED_PAGES = 64, MOST_SEARCHED = 1 << 26 };

typedef struct page_copy {
  uint64_t address;
  bool is_loaded, is_readable;
  uint8_t bytes[PAGE];
} page_copy;

/* Variables are many and small, and each read from the process costs two context switches. */
typedef struct live_process {
  const struct fpe_record *record;
  int channel;
  arena *memory;
  page_copy *pages[CACHED_PAGES];
  uint8_t vectors[VECTOR_REGISTERS][VECTOR_BYTES];
  machine stopped;
  int64_t search_budget;
} live_process;

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size) {
  live_process *process = context;
  size_t done = 0;
  while (done < size) {
    uint64_t offset = (address + done) % PAGE, start = address + done - offset;
    page_copy **slot = &process->pages[start / PAGE % CACHED_PAGES];
    page_copy *copy = *slot = *slot ? *slot : ARENA_NEW(process->memory, page_copy, 1);
    if (!copy->is_loaded || copy->address != start) {
      copy->is_readable = fpe_channel_read(process->channel, start, copy->bytes, PAGE) == PAGE;
      copy->is_loaded = true;
      copy->address = start;
    }
    if (!copy->is_readable)
      break;
    size_t length = size - done < PAGE - offset ? size - done : PAGE - offset;
    memcpy((char *)buffer + done, copy->bytes + offset, length);
    done += length;
  }
  return done;
}

static const char *inspect_value(void *context, const scalar *value) {
  const live_process *process = context;
  return unset_explain(process->record, value, process->memory);
}

const machine *live_attach(const struct fpe_record *record, int channel, bool seeks_specials,
                           arena *memory) {
  live_process *process = ARENA_NEW(memory, live_process, 1);
  *process = (live_process){.record = record, .channel = channel, .memory = memory};
  machine stopped = {.context = process,
                     .read = read_memory,
                     .inspect = inspect_value,
                     .thread_pointer = record->fault->fs_base,
                     .search_budget = seeks_specials ? &process->search_budget : NULL};
  process->search_budget = MOST_SEARCHED;
  if (record->xsave) {
    fpe_record_vectors(record, process->vectors, VECTOR_REGISTERS);
    stopped.vectors = (const uint8_t(*)[VECTOR_BYTES])process->vectors;
  }
  process->stopped = stopped;
  return &process->stopped;
}
