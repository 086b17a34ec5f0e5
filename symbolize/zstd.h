/* Debug sections compressed with Zstandard, which libdw reads only from elfutils 0.189 on. */
#ifndef SYMBOLIZE_ZSTD_H
#define SYMBOLIZE_ZSTD_H

/* Takes the descriptor of a file, or -1, and gives one that libdw can read: the same, or else that
 * of a copy in memory with such sections expanded. A damaged section stays as it is. */
int zstd_make_readable(int fd);

#endif
