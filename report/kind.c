#include "report/kind.h"

#include <string.h>

const finding_kind finding_kinds[] = {
    {"invalid", "A floating-point operation has no valid result, as in 0 / 0.", true},
    {"divide-by-zero", "A finite number gives an infinite result, as in 1 / 0 or log(0).", true},
    {"overflow", "A floating-point result is too large for its type.", true},
    {"underflow", "A floating-point result is too small for its type.", true},
    {"denormal", "A floating-point operand is a subnormal number.", true},
    {"inexact", "A floating-point result is rounded, and the program traps that.", true},
    {"integer-divide", "An integer is divided by zero, or the quotient does not fit.", false},
    {"segv", "The program uses memory that it may not.", false},
    {"stack-overflow", "A thread has run out of stack.", false},
    {"bus", "The program uses mapped memory that has nothing behind it.", false},
    {"illegal-instruction", "The processor refuses an instruction.", false},
    {"abort", "The program aborts, as after a failed assertion.", false},
    {"fortran-runtime", "The Fortran runtime stops the program for an error.", false},
    {"stale-lanes", "Arithmetic reads the lanes that a merge-masked load left unset.", true},
    {"hoisted-division", "A division runs ahead of the test that guards it.", true},
    {"hoisted-root", "A square root runs ahead of the test that guards it.", true},
    {"flush-to-zero", "A library switches on flush-to-zero when it is loaded.", true},
    {NULL, NULL, false},
};

const finding_kind *kind_find(const char *name) {
  for (const finding_kind *kind = finding_kinds; kind->name; kind++)
    if (!strcmp(kind->name, name))
      return kind;
  return NULL;
}
