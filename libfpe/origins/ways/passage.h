// What one call does with the numbers that pass through it.
#ifndef LIBFPE_ORIGINS_WAYS_PASSAGE_H
#define LIBFPE_ORIGINS_WAYS_PASSAGE_H

#include "common/text.h"
#include "libfpe/origins/ways/numbers.h"

struct description {
  struct text file, variable;
  int rank;
};

// Called only if there is a NaN or an infinity to tell of. It may change errno.
typedef void describer(const void *data, struct description *description);

struct passage {
  enum passage_kind {
    PASSAGE_PARSED,
    PASSAGE_RECEIVED,
    PASSAGE_READ,
    PASSAGE_PRINTED,
    PASSAGE_STORED,     // in a binary file, where a NaN that nothing made is a mark for "no value"
    PASSAGE_FORMATTED,  // into a string, which may never be shown
    PASSAGE_CAPITALISED // the same, by Fortran
  } kind;
  describer *describe; // or NULL
  const void *data;
};

// Tags or reports them. `passage` is a struct passage: this is a numbers_visitor. Keeps errno.
void passage_take(const struct numbers *numbers, void *passage);

static inline void passage_take_one(struct passage passage, enum fpe_float_type type,
                                    const void *number) {
  if (!number_is_finite(type, number))
    passage_take(&(struct numbers){.type = type, .first = (void *)number, .count = 1}, &passage);
}

// Describers, whose data is a pointer to a file descriptor, and a FILE.
describer descriptor_describe, stream_describe;

// Whether the program has sent this output to nowhere, as ranks do that are not the first.
bool description_is_void(const struct description *description);

// Whether the stream leads out of the process. Keeps errno.
bool stream_has_file(const void *stream);

#endif
