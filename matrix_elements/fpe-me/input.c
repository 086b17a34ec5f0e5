#include "matrix_elements/fpe-me/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matrix_elements/fpe-me/command.h"

#ifdef FPE_HAVE_ZLIB
#include <zlib.h>

enum { CHUNK = 1 << 16 };

/* Kept here, since zlib 1.3.2 forgets at the next read that a file was cut short. */
static int compressed_status;

static ssize_t compressed_read(void *file, char *buffer, size_t size) {
  int count = gzread(file, buffer, size < CHUNK ? (unsigned)size : CHUNK);
  if (compressed_status == Z_OK)
    gzerror(file, &compressed_status);
  if (count > 0 || compressed_status == Z_OK)
    return count;
  if (compressed_status != Z_ERRNO)
    errno = EBADMSG;
  return -1;
}

static int compressed_close(void *file) {
  return gzclose(file) == Z_OK ? 0 : EOF;
}

/* zlib passes on what is not gzipped as it is. */
static FILE *stream_open(int descriptor) {
  static char buffer[CHUNK];
  compressed_status = Z_OK;
  gzFile compressed = gzdopen(descriptor, "r");
  cookie_io_functions_t functions = {.read = compressed_read, .close = compressed_close};
  FILE *file = compressed ? fopencookie(compressed, "r", functions) : NULL;
  if (file)
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
  return file;
}

#else

static FILE *stream_open(int descriptor) {
  FILE *file = fdopen(descriptor, "r");
  if (file && ungetc(getc(file), file) == 0x1f)
    die(EXIT_FAILURE, "this build has no zlib: give it gzipped events through zcat");
  return file;
}

#endif

FILE *input_open(const char *path) {
  int descriptor = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY);
  FILE *file = descriptor < 0 ? NULL : stream_open(descriptor);
  if (!file)
    die(EXIT_FAILURE, "cannot open %s: %s", path, strerror(errno));
  return file;
}
