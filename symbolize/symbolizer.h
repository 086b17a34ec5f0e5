/* A record's stack to frames, with the files that it names opened once each. */
#ifndef SYMBOLIZE_SYMBOLIZER_H
#define SYMBOLIZE_SYMBOLIZER_H

#include "common/record.h"
#include "symbolize/activation.h"

typedef struct symbolizer symbolizer;

symbolizer *symbolizer_create(void);
void symbolizer_destroy(symbolizer *modules);

/* Appends the record's frames. `process` is NULL if it has gone. A module whose file is missing,
 * or is not the one that ran, gives frames with only a module, build ID and offset. */
void symbolizer_describe(symbolizer *modules, const struct fpe_record *record,
                         const machine *process, arena *memory, frame_list *frames);

/* Whether a frame that has no line can now gain from a file found by its build ID. */
bool symbolizer_can_improve(symbolizer *modules, frame_list frames);

/* Describes those frames again. */
void symbolizer_improve(symbolizer *modules, arena *memory, frame_list *frames);

/* A sentence for each module that symbolizer_describe() could not use. */
string_list symbolizer_problems(const symbolizer *modules);

#endif
