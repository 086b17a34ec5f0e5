#include "common/libraries.h"

#include "common/text.h"

#include <string.h>

// Whether `text` is one of the words, alone or with one of `separators` after it.
static bool starts_with_word(const char *text, const char *words, const char *separators) {
  for (size_t length; text && *words; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    if (strncmp(text, words, length) == 0 && strchr(separators, text[length]))
      return true;
  }
  return false;
}

// A dash follows the name in old versions of glibc, and in copies inside Python wheels.
static bool path_is_one_of(const char *path, const char *names) {
  return path && starts_with_word(file_name(path), names, ".-");
}

bool path_is_runtime(const char *path) {
  static const char runtimes[] =
      "libc.so.6 libc-2 libm.so.6 libm-2 libdl.so.2 libdl-2 libmvec ld-linux ld-2 libpthread "
      "[vdso] "
      "linux-vdso libgcc_s libstdc++ libffi libc++ libc++abi libgfortran libquadmath libgomp "
      "libomp "
      "libiomp5 libasan libtsan liblsan libubsan libclang_rt libifcore libifcoremt libimf libsvml "
      "libintlc libflang libflangrti libflang_rt libpgmath libopenlibm libfpe libfpe_poison";
  return path_is_one_of(path, runtimes);
}

bool path_is_system(const char *path) {
  return starts_with_word(
      path,
      "/usr/lib /usr/lib64 /usr/libexec /usr/bin /usr/sbin /usr/include /lib /lib64 /bin /sbin",
      "/");
}

bool path_is_openmp(const char *path) {
  return path_is_one_of(path, "libgomp libomp libiomp5");
}

bool path_is_gfortran(const char *path) {
  return path_is_one_of(path, "libgfortran");
}

bool path_is_libm(const char *path) {
  return path_is_one_of(path, "libm.so.6 libm-2");
}

bool path_is_libmvec(const char *path) {
  return path_is_one_of(path, "libmvec");
}

bool path_is_loader(const char *path) {
  return path_is_one_of(path, "ld-linux ld-2");
}
