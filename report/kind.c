#include "report/kind.h"

#include <string.h>

const kind_row kind_rows[KIND_COUNT] = {
    [KIND_INVALID] = {"invalid", "A floating-point operation has no valid result, as in 0 / 0.",
                      true},
    [KIND_DIVIDE_BY_ZERO] = {"divide-by-zero",
                             "A finite number gives an infinite result, as in 1 / 0 or log(0).",
                             true},
    [KIND_OVERFLOW] = {"overflow", "A floating-point result is too large for its type.", true},
    [KIND_UNDERFLOW] = {"underflow", "A floating-point result is too small for its type.", true},
    [KIND_DENORMAL] = {"denormal", "A floating-point operand is a subnormal number.", true},
    [KIND_INEXACT] = {"inexact", "A floating-point result is rounded, and the program traps that.",
                      true},
    [KIND_INTEGER_DIVIDE] = {"integer-divide",
                             "An integer is divided by zero, or the quotient does not fit.", false},
    [KIND_SEGV] = {"segv", "The program uses memory that it may not.", false},
    [KIND_STACK_OVERFLOW] = {"stack-overflow", "A thread has run out of stack.", false},
    [KIND_BUS] = {"bus", "The program uses mapped memory that has nothing behind it.", false},
    [KIND_ILLEGAL_INSTRUCTION] = {"illegal-instruction", "The processor refuses an instruction.",
                                  false},
    [KIND_ABORT] = {"abort", "The program aborts, as after a failed assertion.", false},
    [KIND_FORTRAN_RUNTIME] = {"fortran-runtime",
                              "The Fortran runtime stops the program for an error.", false},
    [KIND_STOP] = {"stop", "A Fortran STOP or ERROR STOP ends the program as a failure.", true},
    [KIND_PRINTED] = {"printed", "The program prints a NaN or an infinity.", true},
    [KIND_TIMEOUT] = {"timeout", "A thread is still here when the job's time runs out.", false},
    [KIND_TERMINATED] = {"terminated", "A thread is here when its process is told to stop.", false},
    [KIND_STALE_LANES] = {"stale-lanes",
                          "Arithmetic reads the lanes that a merge-masked load left unset.", true},
    [KIND_HOISTED_DIVISION] = {"hoisted-division",
                               "A division runs ahead of the test that guards it.", true},
    [KIND_HOISTED_ROOT] = {"hoisted-root", "A square root runs ahead of the test that guards it.",
                           true},
    [KIND_FLUSH_TO_ZERO] = {"flush-to-zero",
                            "A library switches on flush-to-zero when it is loaded.", true},
};

finding_kind kind_find(const char *name) {
  finding_kind kind = KIND_COUNT - 1;
  while (kind != KIND_OTHER && strcmp(kind_rows[kind].name, name) != 0)
    kind--;
  return kind;
}
