#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { KNOTS = 100000 };

__attribute__((noinline)) double last_knot(const double *grid) {
  return grid[KNOTS - 1]; // FAULT
}

int main(void) {
  FILE *file = tmpfile();
  if (!file || fputs("only the start of a grid", file) < 0 || fflush(file))
    return 1;
#ifdef FIX
  struct stat status;
  if (fstat(fileno(file), &status) || (size_t)status.st_size < KNOTS * sizeof(double))
    return puts("the grid is cut short") < 0;
#endif
  const double *grid = mmap(NULL, KNOTS * sizeof *grid, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  printf("%g\n", last_knot(grid));
}
