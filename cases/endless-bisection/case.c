#include <stdio.h>

#define MID ((a + b) / 2)
#ifdef FIX
#define DONE (MID == a || MID == b)
#else
#define DONE (b - a < 1e-15)
#endif

// The root of 2e6, between a and b. On one line, since any of its instructions may be the last.
double root(double a, double b) { return DONE ? a : MID * MID < 2e6 ? root(MID, b) : root(a, MID); } // FAULT

int main(void) { printf("%g\n", root(0, 2e3)); }
