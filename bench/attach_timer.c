/* Linked into madevent in place of its integration, by --wrap=sample_full_: it times SMATRIX1 on
 * the momenta in the file $FPE_BENCH_MOMENTA, whose first number is the count of legs. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_NUMBERS = 1 << 16 };

extern int to_sub_diag_[], to_mirror_[];
void ntuple_(double *random, const double *least, const double *most, const int *, const int *);
void smatrix1_(const double *momenta, double *value);
void __wrap_sample_full_(
    void); /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

void __wrap_sample_full_(
    void) { /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
  static double numbers[MOST_NUMBERS];
  const char *path = getenv("FPE_BENCH_MOMENTA");
  FILE *file = path ? fopen(path, "rb") : NULL;
  const size_t count = file ? fread(numbers, sizeof *numbers, MOST_NUMBERS, file) : 0;
  if (count == 0)
    exit(EXIT_FAILURE);
  const size_t size = 4 * (size_t)*numbers, events = (count - 1) / size;
  to_sub_diag_[0] = 2; /* the first has a four-point vertex */
  to_mirror_[0] = 1;
  double value;
  ntuple_(&value, &(double){0}, &(double){1}, &(int){1},
          &(int){1});                   /* seeds madevent's generator */
  for (size_t i = 0; i < events; i++) { /* planning and the first checks are not timed */
    smatrix1_(numbers + 1 + size * i, &value);
  }
  const clock_t start = clock();
  size_t calls = 0;
  while (clock() - start < (clock_t)2 * CLOCKS_PER_SEC)
    for (size_t i = 0; i < events; i++, calls++)
      smatrix1_(numbers + 1 + size * i, &value);
  printf("timed %.3f\n", 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / (double)calls);
  exit(EXIT_SUCCESS);
}
