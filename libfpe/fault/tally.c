#include "libfpe/fault/tally.h"

#include "libfpe/fault/capture.h"
#include "libfpe/fault/store.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

enum { OWN_MAPPINGS = 256 };

static size_t record_count;
static struct fpe_record_header *tally; // its first header is its own, as store_record() wants
static union {
  struct fpe_raw_tally raw; // the last place that was given out
  char bytes[sizeof(struct fpe_raw_tally) + NAME_MAX + 1];
} place;

// It is named after the first record that uses it.
static void tally_begin(const char *record_path) {
  static struct fpe_record_header empty[FPE_TALLY_HEADERS];
  static char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer), name = text_on(place.raw.name, NAME_MAX + 1);
  text_add(&path, record_path, FPE_TALLY_SUFFIX);
  text_add(&name, file_name(buffer));
  empty->size = sizeof empty;
  tally = store_record(buffer, empty);
  place.raw.index = 0;
}

struct fpe_record_header *tally_store_record(const char *path, struct fpe_record_header *record) {
  if (record_count++ >= OWN_MAPPINGS && (!tally || place.raw.index == FPE_TALLY_HEADERS - 1))
    tally_begin(path);
  if (!tally)
    return store_record(path, record);
  place.raw.index++;
  capture_add(FPE_SECTION_TALLY, &place, sizeof place.raw + strlen(place.raw.name) + 1);
  record->version = FPE_RECORD_VERSION_TALLIED;
  tally[place.raw.index] = *record;
  struct fpe_record_header *own = store_record(path, record);
  if (!own)
    return NULL;
  munmap(own, sizeof *own);
  return &tally[place.raw.index];
}

void tally_forget(void) {
  record_count = 0;
  tally = NULL;
}
