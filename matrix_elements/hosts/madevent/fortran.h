/* Reads the statements of the fixed-form Fortran that MadGraph writes, and the DATA among them.
 *
 * The file and its name stay the caller's. After a read error there is no next statement, and
 * line_reader_finish tells of it. */
#ifndef FPE_ME_HOSTS_MADEVENT_FORTRAN_H
#define FPE_ME_HOSTS_MADEVENT_FORTRAN_H

#include "matrix_elements/base/lines.h"

enum { STATEMENT_LIMIT = 1 << 18, RANK_LIMIT = 4 };

typedef struct fortran_reader {
  line_reader lines;
  bool holds_line;                 /* the first line of the next statement has been read */
  bool cut;                        /* the statement did not fit */
  char statement[STATEMENT_LIMIT]; /* continuations joined; no blanks or comments; upper case */
} fortran_reader;

void fortran_start(fortran_reader *reader, FILE *file, const char *name);
bool fortran_next(fortran_reader *reader);

typedef void statement_taker(void *context, const char *statement);

/* Gives each statement of a file to `take`, and closes the file. If that is NULL, it fails with the
 * cause in errno. */
fpe_me_code fortran_read(fortran_reader *reader, FILE *file, const char *name,
                         statement_taker *take, void *context, fpe_me_error *error);

/* One of DATA X/1/, DATA X(2,3)/1/ and DATA (X(2,I),I=1,3)/1,2,3/, read element by element.
 * Subscripts past the array's rank are 1, and logical values are 0 or 1. */
typedef struct fortran_data {
  int subscripts[RANK_LIMIT];
  int value;
  bool malformed;
  const char *rest;
  int loop_position, loop_next, loop_last;
} fortran_data;

/* If the statement gives data for one of the NULL-terminated names, its index. Otherwise -1. */
int fortran_data_start(fortran_data *data, const fortran_reader *reader, const char *const *names);

/* False after the last element, or with `malformed` set. */
bool fortran_data_next(fortran_data *data);

#endif
