#include "matrix_elements/base/error.h"

#include <stdarg.h>
#include <stdio.h>

fpe_me_code fpe_me_fail(fpe_me_error *error, fpe_me_code code, const char *format, ...) {
  if (error) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
  }
  return code;
}
