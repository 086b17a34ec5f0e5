#include "common/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// System calls, because send() and recv() are cancellation points and sanitizers intercept them.
static bool transfer(long call, int fd, uintptr_t bytes, size_t size, int flags) {
  while (size > 0) {
    long moved = syscall(call, fd, bytes, size, flags, NULL, NULL);
    if (moved < 0 && errno == EINTR)
      continue;
    if (moved <= 0)
      return false;
    bytes += (size_t)moved;
    size -= (size_t)moved;
  }
  return true;
}

bool fpe_channel_send(int fd, const void *bytes, size_t size) {
  return transfer(SYS_sendto, fd, (uintptr_t)bytes, size, MSG_NOSIGNAL);
}

bool fpe_channel_receive(int fd, void *bytes, size_t size) {
  return transfer(SYS_recvfrom, fd, (uintptr_t)bytes, size, 0);
}

void *fpe_channel_accept(int fd, struct fpe_greeting *greeting, size_t *size) {
  struct fpe_record_header header = {0};
  if (!fpe_channel_receive(fd, greeting, sizeof *greeting) ||
      !fpe_channel_receive(fd, &header, sizeof header) || header.size < sizeof header ||
      header.size > FPE_RECORD_MAX_SIZE)
    return NULL;
  struct fpe_record_header *record = malloc(header.size);
  if (!record || !fpe_channel_receive(fd, record + 1, header.size - sizeof header)) {
    free(record);
    return NULL;
  }
  *record = header;
  *size = header.size;
  return record;
}

static size_t answer_receive(int fd, void *answer, size_t capacity) {
  uint64_t size = 0;
  bool whole = fpe_channel_receive(fd, &size, sizeof size) && size <= capacity &&
               fpe_channel_receive(fd, answer, size);
  return whole ? size : 0;
}

size_t fpe_channel_read(int fd, uint64_t address, void *buffer, size_t size) {
  size_t done = 0;
  while (done < size) {
    size_t wanted = size - done < FPE_CHANNEL_MAX_PAYLOAD ? size - done : FPE_CHANNEL_MAX_PAYLOAD;
    struct fpe_request request = {FPE_REQUEST_READ, (uint32_t)wanted, address + done};
    if (!fpe_channel_send(fd, &request, sizeof request))
      break;
    size_t got = answer_receive(fd, (char *)buffer + done, wanted);
    done += got;
    if (got < wanted)
      break;
  }
  return done;
}

static bool request_send(int fd, enum fpe_request_type type, const void *payload, size_t size) {
  struct fpe_request request = {.type = type, .size = (uint32_t)size};
  return size <= FPE_CHANNEL_MAX_PAYLOAD && fpe_channel_send(fd, &request, sizeof request) &&
         fpe_channel_send(fd, payload, size);
}

size_t fpe_channel_replay(int fd, const void *plan, size_t plan_size, void *answer,
                          size_t capacity) {
  return request_send(fd, FPE_REQUEST_REPLAY, plan, plan_size)
             ? answer_receive(fd, answer, capacity)
             : 0;
}

bool fpe_channel_teach(int fd, const void *lessons, size_t size) {
  return request_send(fd, FPE_REQUEST_TEACH, lessons, size);
}

bool fpe_channel_decide(int fd, const struct fpe_decision *decision) {
  return request_send(fd, FPE_REQUEST_DECIDE, decision, sizeof *decision);
}
