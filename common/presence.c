#include "common/presence.h"

#include "common/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, HASH_BITS = 48 };

off_t presence_offset(const char *folder, bool is_selected) {
  return (off_t)(hash_add_text(is_selected, folder) >> (64 - HASH_BITS)) * PAGE_BYTES;
}

void presence_show(const char *folder, bool is_selected) {
  struct flock lock = {
      .l_type = F_RDLCK, .l_start = presence_offset(folder, is_selected), .l_len = 1};
  const int error = errno, fd = open(PRESENCE_FILE, O_RDONLY | O_CLOEXEC);
  if (fd >= 0) {
    if (mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE, fd, lock.l_start) != MAP_FAILED)
      fcntl(fd, F_OFD_SETLK, &lock);
    close(fd);
  }
  errno = error;
}

bool presence_is_shown(const char *folder, bool is_selected) {
  struct flock lock = {
      .l_type = F_WRLCK, .l_start = presence_offset(folder, is_selected), .l_len = 1};
  const int fd = open(PRESENCE_FILE, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return false;
  const bool is_held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(fd);
  return is_held;
}
