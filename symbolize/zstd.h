/* Debug sections compressed with Zstandard, which libdw reads only from elfutils 0.189 on. */
#ifndef SYMBOLIZE_ZSTD_H
#define SYMBOLIZE_ZSTD_H

/* A descriptor of a copy of the file in memory, with such sections expanded; a damaged one stays as
 * it is. Gives -1 if libdw can read the file itself, or on failure. */
int zstd_expand(int fd);

#endif
