/* What a matrix file says besides its tables: its process, and how its code is written. */
#ifndef FPE_ME_HOSTS_MADEVENT_MATRIX_FILE_H
#define FPE_ME_HOSTS_MADEVENT_MATRIX_FILE_H

#include "matrix_elements/base/lines.h"

/* How madevent calls the matrix routine. */
typedef enum matrix_form {
  MATRIX_UNKNOWN,
  MATRIX_SINGLE,  /* SMATRIX(P, ANS), where subprocesses are not grouped */
  MATRIX_GROUPED, /* SMATRIXn(P, ANS) */
  MATRIX_VECTOR   /* SMATRIXn(P, RHEL, RCOL, CHANNEL, IVEC, ANS, IHEL, ICOL) */
} matrix_form;

/* It starts as zeros. */
typedef struct matrix_traits {
  matrix_form form;
  /* The good helicities that it remembers: one list, one for each mirror image or for each routine.
   */
  enum { LISTS_UNKNOWN, LISTS_ONE, LISTS_BY_MIRROR, LISTS_BY_ROUTINE } helicity_lists;
  bool polarises[2]; /* it weights the helicities of that beam */
  bool drops_t_channel_widths;
  bool selects_squared_orders;
  bool vetoes_resonance; /* in a propagator; otherwise `$` is only a cut on the phase space */
  bool reads_momenta;    /* other than to make a leg's state, as no generated file does */
} matrix_traits;

/* Takes the file's statements in turn: a statement_taker. */
void matrix_traits_take(void *traits, const char *statement);

enum { PROCESS_TEXT_SIZE = 1024 };

/* Turns the first "Process:" comment and its "Decay:" comments into the syntax of `generate`.
 * The text is empty if there is none. */
fpe_me_code process_text_read(line_reader *lines, char text[PROCESS_TEXT_SIZE],
                              fpe_me_error *error);

/* The legs of such a process, where a decay's products stand for their parent. */
int process_text_legs(const char *text);

/* Gives the legs of such a process other names. False, with the text unchanged, if it has another
 * number of legs or would be too long. */
bool process_text_rename(char text[PROCESS_TEXT_SIZE], const char *const *names, int legs);

/* Takes out each `$` and its particles. */
void process_text_drop_cuts(char *text);

#endif
