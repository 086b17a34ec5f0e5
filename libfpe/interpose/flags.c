// The calls that only read or clear sticky flags. They must not see the x87's tripwire, nor lose a
// flag that is not yet reported. Numerical libraries make them around every operation, so those
// that do not concern the inexact flag take a short way.
#include "libfpe/interpose/holds.h"
#include "libfpe/interpose/next.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"

#include <fenv.h>

// Defines `name`, which hides the tripwire during the call if `shows_inexact`.
#define HIDING(name, parameters, arguments, shows_inexact)                                         \
  EXPORTED int name parameters;                                                                    \
  int name parameters {                                                                            \
    static void *next;                                                                             \
    __typeof__(name) *real = NEXT_IN(next, name);                                                  \
    if (!(shows_inexact))                                                                          \
      return real arguments;                                                                       \
    x87_hide();                                                                                    \
    int result = real arguments;                                                                   \
    x87_unhide();                                                                                  \
    return result;                                                                                 \
  }

// Once the other unit has an inexact result, the tripwire adds nothing.
static bool tripwire_shows(int which) {
  return which & FE_INEXACT & ~traps_simd(traps_raised());
}

// NOLINTBEGIN(readability-redundant-declaration)
// clang-format off
HIDING(fetestexcept, (int which), (which), tripwire_shows(which))
HIDING(fegetexceptflag, (fexcept_t *flags, int which), (flags, which), tripwire_shows(which))

// libgfortran reads the registers itself, also for the note that STOP prints. The number of
// arguments is that of the latest version; these return nothing, which a caller cannot tell.
HIDING(__ieee_exceptions_MOD_ieee_get_flag, (void *flag, void *value), (flag, value), tripwire_shows(FE_INEXACT))
HIDING(_gfortran_stop_numeric, (int code, bool quiet), (code, quiet), true)
HIDING(_gfortran_error_stop_numeric, (int code, bool quiet), (code, quiet), true)
HIDING(_gfortran_stop_string, (void *text, size_t size, bool quiet), (text, size, quiet), true)
HIDING(_gfortran_error_stop_string, (void *text, size_t size, bool quiet), (text, size, quiet), true)
// clang-format on
// NOLINTEND(readability-redundant-declaration)

EXPORTED int feclearexcept(int which) {
  static void *next;
  holds_read_flags();
  if (which & FE_INEXACT)
    x87_hide();
  else
    x87_check();
  int result = NEXT_IN(next, feclearexcept)(which);
  holds_skip_flags();
  resume_note_flags(traps_simd(traps_raised()));
  if (which & FE_INEXACT)
    x87_unhide();
  return result;
}
