/* Talks to libfpe.so from a program that may or may not run under it. There is nothing to link:
 * without the library each call is one load and one branch. For C and C++; Fortran has fpe.f90.
 *
 * Everything here concerns the calling thread only. */
#ifndef FPE_FPE_H
#define FPE_FPE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the library exports, as `fpe_interface_1`. Use the functions below. */
struct fpe_interface {
  void (*pause)(void);
  void (*resume)(void);
  void (*label)(const char *text, const int64_t *number);
};

static inline const struct fpe_interface *fpe_interface_find(void) {
  const struct fpe_interface *found = 0;
#if defined(__x86_64__) && defined(__linux__) && defined(__GNUC__) && !defined(__CUDA_ARCH__)
  /* Through the GOT by hand: in code built without -fPIC, a weak symbol is null for good. */
  __asm__(".weak fpe_interface_1\n\t"
          "{movq fpe_interface_1@GOTPCREL(%%rip), %0|"
          "mov %0, QWORD PTR fpe_interface_1@GOTPCREL[rip]}"
          : "=r"(found));
#endif
  return found;
}

/* Whether libfpe.so is loaded. */
static inline int fpe_is_loaded(void) {
  return fpe_interface_find() != 0;
}

/* Stops watching until the matching fpe_resume(). Pairs nest. Traps that the program enabled itself
 * stay on, and crashes are still reported. A compiler may move arithmetic on local variables across
 * any call, so put the pair around a call or around work on memory. */
static inline void fpe_pause(void) {
  const struct fpe_interface *library = fpe_interface_find();
  if (library)
    library->pause();
}

static inline void fpe_resume(void) {
  const struct fpe_interface *library = fpe_interface_find();
  if (library)
    library->resume();
}

/* Sets the label that findings show. The first 95 bytes are copied; a null pointer clears it. */
static inline void fpe_label(const char *text) {
  const struct fpe_interface *library = fpe_interface_find();
  if (library)
    library->label(text, 0);
}

/* The same for a label such as "event 1234", with no formatting until there is a finding. */
static inline void fpe_label_number(const char *text, int64_t number) {
  const struct fpe_interface *library = fpe_interface_find();
  if (library)
    library->label(text, &number);
}

#ifdef __cplusplus
}

/* Pauses for as long as it lives. */
class fpe_pause_scope {
public:
  fpe_pause_scope() {
    fpe_pause();
  }
  ~fpe_pause_scope() {
    fpe_resume();
  }
  fpe_pause_scope(const fpe_pause_scope &) = delete;
  fpe_pause_scope &operator=(const fpe_pause_scope &) = delete;
};
#endif

#endif
