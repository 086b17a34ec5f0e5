#include <cmath>
#include <cstdio>
#include <fpe/robust.h>

constexpr int rows = 3;
double lower[rows][rows] = {{2}, {1, 4}, {1, 2, 8}}, rhs[rows] = {2, 9, 29}, x[rows];
const double unsolved = fpe_from_bits(0x7ff8000000000bad);

static bool is_unsolved(double entry) {
#ifdef FIX
  return fpe_same_bits(entry, unsolved);
#else
  return std::isnan(entry); // FAULT
#endif
}

// What one GPU thread does. Gives false if the row must wait for another.
__attribute__((noinline)) bool try_row(int row) {
  double sum = rhs[row];
  for (int column = 0; column < row; column++) {
    if (is_unsolved(x[column]))
      return false;
    sum -= lower[row][column] * x[column];
  }
  x[row] = sum / lower[row][row];
  return true;
}

int main() {
  bool is_done[rows] = {};
  for (double &entry : x)
    entry = unsolved;
  for (int turn = 0; turn < rows; turn++)
    for (int row = rows - 1; row >= 0; row--) // the threads happen to run last row first
      is_done[row] = is_done[row] || try_row(row);
  std::printf("x = %g %g %g\n", x[0], x[1], x[2]);
  return fpe_same_bits(x[2], 3.0) ? 0 : 3;
}
