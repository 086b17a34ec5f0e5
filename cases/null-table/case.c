#include <stdio.h>
#include <stdlib.h>

double *pdf_grid;

__attribute__((noinline)) double pdf_at(int knot) {
#ifdef FIX
  if (!pdf_grid)
    pdf_grid = calloc(100, sizeof *pdf_grid);
#endif
  return pdf_grid[knot]; // FAULT
}

volatile int knot = 3;

int main(void) { printf("%g\n", pdf_at(knot)); }
