#ifndef FPE_ME_INPUT_H
#define FPE_ME_INPUT_H

#include <stdio.h>

/* Opens a file, or standard input for "-", and decompresses it if it is gzipped and the build has
 * zlib. Damaged or truncated data is a read error, EBADMSG. Dies if it cannot. */
FILE *input_open(const char *path);

#endif
