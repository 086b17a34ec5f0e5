// Receives that have been posted, until a wait or a test finds them complete.
#include "libfpe/origins/ways/mpi/mpi.h"

#include "libfpe/lock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKET_BITS = 12, LOCAL_REQUESTS = 32 };

static struct receipt *buckets[1 << BUCKET_BITS];
static atomic_size_t receipt_count;
static struct lock lock;

static struct receipt **bucket_of(mpi_handle request) {
  return &buckets[request * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void receipt_list(struct receipt *receipt) {
  lock_take(&lock, process.pid);
  receipt->next = *bucket_of(receipt->request);
  *bucket_of(receipt->request) = receipt;
  lock_release(&lock);
}

// Needs the lock.
static struct receipt *receipt_unlist(mpi_handle request) {
  struct receipt **link = bucket_of(request);
  while (*link && (*link)->request != request)
    link = &(*link)->next;
  struct receipt *found = *link;
  if (found)
    *link = found->next;
  return found;
}

static void receipt_free(struct receipt *receipt) {
  if (receipt->type.is_derived)
    receipt->mpi->type_free(&receipt->type.handle);
  free(receipt);
  receipt_count--;
}

static void request_forget(mpi_handle request) {
  lock_take(&lock, process.pid);
  struct receipt *receipt = receipt_unlist(request);
  lock_release(&lock);
  if (receipt)
    receipt_free(receipt);
}

void request_add(const struct receipt *receipt) {
  const struct mpi *mpi = receipt->mpi;
  const size_t size = sizeof *receipt + receipt->block_count * sizeof *receipt->blocks;
  struct receipt *copy = malloc(size);
  if (!copy)
    return;
  memcpy(copy, receipt, size);
  // Collectives that are complete at once share a request, which could not tell them apart.
  mpi_status status;
  int is_complete = 0;
  if (!receipt->has_status && mpi->request_status(receipt->request, &is_complete, &status) == 0 &&
      is_complete)
    receipt_take(copy, NULL);
  // The program may free its type at once, so we hold one of our own.
  copy->type.handle = copy->type.is_derived ? 0 : copy->type.handle;
  if (is_complete || (copy->type.is_derived &&
                      (mpi->type_contiguous(1, receipt->type.handle, &copy->type.handle) != 0 ||
                       mpi->type_commit(&copy->type.handle) != 0))) {
    free(copy);
    return;
  }
  receipt_count++;
  receipt_list(copy);
}

// A way's form has a letter for each argument:
//   n q  the count of requests, and they        h    one request, which stays
//   f    whether any or all are complete        s S  one status, or one for each
//   i    the index of the one                   o I  the count of those that are, and their indices
struct completion {
  const struct mpi *mpi;
  size_t count;
  const void *requests;
  const int *flag, *indices, *done_count;
  uint64_t *statuses;
  bool has_one_status;
};

static struct completion completion_read(struct call *call) {
  struct completion found = {.mpi = mpi_of(call), .count = 1};
  const char *form = form_of(call);
  for (size_t i = 0; form[i]; i++) {
    uint64_t *word = &call->integers[i];
    switch (form[i]) {
    // clang-format off
    case 'n': found.count = (int)*word > 0 ? (uint32_t)*word : 0; break;
    case 'q': found.requests = (const void *)*word; break;
    case 'h': found.requests = word; break;
    case 'f': found.flag = (const int *)*word; break;
    case 'o': found.done_count = (const int *)*word; break;
    case 'i': case 'I': found.indices = (const int *)*word; break;
    default: found.statuses = word; found.has_one_status = form[i] == 's';
      // clang-format on
    }
  }
  return found;
}

static void completed_take(const struct completion *given, struct receipt **receipts) {
  const int count = given->flag && !*given->flag ? 0
                    : given->done_count          ? *given->done_count
                    : given->has_one_status      ? 1
                                                 : (int)given->count;
  for (int i = 0; i < count; i++) {
    const size_t index = (size_t)(given->indices ? given->indices[i] : i);
    struct receipt *receipt = index < given->count ? receipts[index] : NULL;
    if (!receipt)
      continue;
    receipt_take(receipt,
                 (const char *)*given->statuses + (size_t)i * mpi_abi_of(given->mpi)->status_size);
    if (!receipt->is_persistent) {
      receipt_free(receipt);
      receipts[index] = NULL;
    }
  }
}

// The receipts are off the list during the call: another thread may get a finished request's
// handle.
static void completion_follow(struct call *call, const struct completion *given,
                              struct receipt **receipts, mpi_status *own_statuses) {
  bool has_any = false;
  lock_take(&lock, process.pid);
  for (size_t i = 0; i < given->count; i++) {
    receipts[i] = receipt_unlist(mpi_handle_at(given->mpi, given->requests, i));
    has_any |= receipts[i] != NULL;
  }
  lock_release(&lock);
  if (!has_any)
    return;
  if (*given->statuses == mpi_abi_of(given->mpi)->no_status)
    *given->statuses = (uintptr_t)own_statuses;
  call_make(call, 0);
  if ((int)call->result == 0)
    completed_take(given, receipts);
  for (size_t i = 0; i < given->count; i++)
    if (receipts[i] && receipts[i]->request == mpi_handle_at(given->mpi, given->requests, i))
      receipt_list(receipts[i]);
    else if (receipts[i])
      receipt_free(receipts[i]);
}

void completion_serve(struct call *call) {
  if (!receipt_count)
    return;
  const struct completion given = completion_read(call);
  if (!given.requests || !given.statuses)
    return;
  if (given.count <= LOCAL_REQUESTS) {
    struct receipt *receipts[LOCAL_REQUESTS];
    mpi_status statuses[LOCAL_REQUESTS];
    completion_follow(call, &given, receipts, statuses);
    return;
  }
  mpi_status *statuses = malloc(given.count * (sizeof(mpi_status) + sizeof(void *)));
  if (statuses) {
    completion_follow(call, &given, (struct receipt **)(statuses + given.count), statuses);
    free(statuses);
  } else {
    for (size_t i = 0; i < given.count; i++)
      request_forget(mpi_handle_at(given.mpi, given.requests, i));
  }
}

void request_free_serve(struct call *call) {
  if (receipt_count && call_pointer(call, 0))
    request_forget(mpi_handle_at(mpi_of(call), call_pointer(call, 0), 0));
}

void comm_free_serve(struct call *call) {
  if (!receipt_count || !call_pointer(call, 0))
    return;
  const mpi_handle comm = mpi_handle_at(mpi_of(call), call_pointer(call, 0), 0);
  lock_take(&lock, process.pid);
  for (size_t i = 0; i < sizeof buckets / sizeof(void *); i++)
    for (struct receipt *receipt = buckets[i]; receipt; receipt = receipt->next)
      receipt->comm = receipt->comm == comm ? 0 : receipt->comm;
  lock_release(&lock);
}
