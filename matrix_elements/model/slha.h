/* The syntax of SLHA cards: blocks of entries, and DECAY lines, which count as entries of "decay".
 *
 * The file stays the caller's. */
#ifndef FPE_ME_MODEL_SLHA_H
#define FPE_ME_MODEL_SLHA_H

#include "matrix_elements/base/lines.h"

/* Told of each entry: its block, in lower case, and its text without the comment. */
typedef fpe_me_code slha_visitor(void *context, const char *block, const char *text,
                                 fpe_me_error *error);

/* What shows whether a card is whole. It starts as zeros. */
typedef struct slha_signs {
  size_t heading; /* the line that says that MadGraph or a UFO model wrote the card, or 0 */
  /* The last line, if it is an entry with no ending, and lacks the comment that the one before has.
   */
  size_t broken_line;
} slha_signs;

/* Reads `lines` to their end, or to the visitor's first failure. */
fpe_me_code slha_read(line_reader *lines, slha_visitor *visit, void *context, slha_signs *signs,
                      fpe_me_error *error);

/* Reads an index at `*text`, and moves that on to the next word. */
fpe_me_code slha_read_index(const line_reader *lines, const char *block, const char **text,
                            int *index, fpe_me_error *error);

/* What a card gives for one parameter. All zeros is nothing yet. */
typedef struct slha_entry {
  double value;
  size_t line;
} slha_entry;

/* Reads the rest of the line, which must be a finite number, and agree with an earlier one.
 * `label` names the entry in messages. */
fpe_me_code slha_read_value(const line_reader *lines, const char *label, const char *text,
                            slha_entry *entry, fpe_me_error *error);

/* The failure for a file that has no entry of the model. */
fpe_me_code slha_fail_empty(const line_reader *lines, fpe_me_error *error);

#endif
