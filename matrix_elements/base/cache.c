#include "matrix_elements/base/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* A job that is stopped while it makes an entry must not hold up the others for good. */
enum { WAIT_STEP_MS = 50, MOST_WAIT_MS = 60000, SUFFIX_BYTES = 32 };

/* FNV-1a. */
uint64_t cache_hash(const char *bytes, size_t size) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3U;
  return hash;
}

static void path_find(cache_entry *entry) {
  static const char *const places[][2] = {
      {"FPE_ME_CACHE", ""}, {"XDG_CACHE_HOME", "/libfpe"}, {"HOME", "/.cache/libfpe"}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    const char *base = secure_getenv(places[i][0]);
    if (!base || !*base)
      continue;
    if (snprintf(entry->path, sizeof entry->path, "%s%s/%016" PRIx64, base, places[i][1],
                 cache_hash(entry->key, strlen(entry->key))) > PATH_MAX - SUFFIX_BYTES)
      *entry->path = 0;
    return;
  }
}

static void folders_make(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    mkdir(path, 0700);
  }
}

/* An entry is the image, the image's hash, and the key. */
static image entry_read(const cache_entry *entry) {
  FILE *file = fopen(entry->path, "rbe");
  if (!file)
    return (image){0};
  const size_t key_size = strlen(entry->key), tail = sizeof(uint64_t) + key_size;
  struct stat status;
  size_t size = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
  image found = {size > tail ? malloc(size) : NULL, size - tail};
  bool is_sound = found.bytes && fread(found.bytes, 1, size, file) == size;
  fclose(file);
  if (is_sound) {
    const uint64_t hash = cache_hash(found.bytes, found.size);
    if (memcmp(found.bytes + found.size, &hash, sizeof hash) == 0 &&
        memcmp(found.bytes + size - key_size, entry->key, key_size) == 0)
      return found;
  }
  free(found.bytes);
  return (image){0};
}

static void lock_take(cache_entry *entry) {
  char path[PATH_MAX + SUFFIX_BYTES];
  snprintf(path, sizeof path, "%s.lock", entry->path);
  folders_make(path);
  entry->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  for (int waited = 0; entry->lock >= 0 && waited < MOST_WAIT_MS; waited += WAIT_STEP_MS) {
    if (flock(entry->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
      return;
    nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_MS * 1000000L}, NULL);
  }
}

image cache_open(cache_entry *entry, const char *key) {
  *entry = (cache_entry){.key = key, .lock = -1};
  path_find(entry);
  image found = entry_read(entry);
  if (found.bytes || !*entry->path)
    return found;
  lock_take(entry);
  return entry_read(entry);
}

void cache_store(const cache_entry *entry, image made) {
  char draft[PATH_MAX + SUFFIX_BYTES];
  snprintf(draft, sizeof draft, "%s.XXXXXX", entry->path);
  int file = *entry->path ? mkostemp(draft, O_CLOEXEC) : -1;
  if (file < 0)
    return;
  uint64_t hash = cache_hash(made.bytes, made.size);
  const struct iovec parts[] = {
      {made.bytes, made.size}, {&hash, sizeof hash}, {(void *)entry->key, strlen(entry->key)}};
  bool is_whole = (size_t)writev(file, parts, 3) == made.size + sizeof hash + parts[2].iov_len;
  if (close(file) != 0 || !is_whole || rename(draft, entry->path) != 0)
    unlink(draft);
}

/* A child that another thread forked may share the lock, so closing alone would not do. */
void cache_close(cache_entry *entry) {
  if (entry->lock < 0)
    return;
  flock(entry->lock, LOCK_UN);
  close(entry->lock);
}
