/* Failures of the C interface. */
#ifndef FPE_ME_BASE_ERROR_H
#define FPE_ME_BASE_ERROR_H

#include <fpe/me.h>

/* Writes the message, if `error` is not NULL, and returns `code`. */
fpe_me_code fpe_me_fail(fpe_me_error *error, fpe_me_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
