// The calls of MPI that receive. A NaN that has an origin keeps it; any other gets this call.
#include "libfpe/origins/ways/mpi/mpi.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// The names of the files that were opened last.
enum { MOST_FILES = 64 };
static struct {
  _Atomic mpi_handle handle;
  char name[256];
} files[MOST_FILES];

// Both libraries' handles of files are pointers, which are used again.
static void file_open_serve(struct call *call) {
  static atomic_size_t count;
  call_make(call, 0);
  if ((int)call->result != 0)
    return;
  const mpi_handle handle = *(const mpi_handle *)call_pointer(call, 4);
  for (size_t i = 0; i < MOST_FILES; i++)
    atomic_compare_exchange_strong(&files[i].handle, &(mpi_handle){handle}, 0);
  const size_t index = count++ % MOST_FILES;
  struct text name = TEXT_ON(files[index].name);
  files[index].handle = 0;
  text_add(&name, call_pointer(call, 1));
  files[index].handle = handle;
}

struct sending {
  const struct receipt *receipt;
  int sender;
};

static void sending_describe(const void *data, struct description *description) {
  const struct sending *sending = data;
  const struct mpi *mpi = sending->receipt->mpi;
  const mpi_handle comm = sending->receipt->comm;
  mpi_handle group = 0, world = 0;
  int is_inter = 0, rank = -1;
  for (size_t i = 0; sending->receipt->file && i < MOST_FILES; i++)
    if (files[i].handle == sending->receipt->file)
      text_add(&description->file, files[i].name);
  if (!comm || !mpi_has_world(mpi) || sending->sender < 0 ||
      mpi->comm_is_inter(comm, &is_inter) != 0 ||
      (is_inter ? mpi->comm_remote_group : mpi->comm_group)(comm, &group) != 0)
    return;
  if (mpi->comm_group(mpi_world(mpi), &world) == 0) {
    mpi->group_translate(group, 1, &sending->sender, world, &rank);
    mpi->group_free(&world);
  }
  mpi->group_free(&group);
  description->rank = rank < 0 ? -1 : rank;
}

void receipt_take(struct receipt *receipt, const void *status) {
  const struct mpi *mpi = receipt->mpi;
  for (size_t i = 0; i < receipt->block_count; i++) {
    struct block block = receipt->blocks[i];
    if (receipt->has_status && status) {
      int count = 0, is_cancelled = 0;
      if (mpi->status_count(status, receipt->type.handle, &count) != 0 || count <= 0 ||
          (receipt->request && (mpi->status_is_cancelled(status, &is_cancelled) || is_cancelled)))
        return;
      block.count = (size_t)count < block.count ? (size_t)count : block.count;
      memcpy(&block.sender, (const char *)status + mpi_abi_of(mpi)->status_source_offset,
             sizeof(int));
    }
    items_take(mpi, &receipt->type, block.first, block.count,
               &(struct passage){receipt->file ? PASSAGE_READ : PASSAGE_RECEIVED, sending_describe,
                                 &(struct sending){receipt, block.sender}});
  }
}

// A way's form has a letter for each argument:
//   b n t  the buffer that receives, its count and its type
//   N D    a count and a place for each rank
//   c f    the communicator, or the file
//   r      the source, or the root
//   s m    the status, and a matched message
//   q p    a request, and a persistent one
//   -      any other
// and after a colon, who gets what from whom:
enum {
  MESSAGE = 'M',
  FILE_READ = 'F',
  BROADCAST = 'B',      // all but the root, from it
  SCATTER = 'S',        // the same; the root's own part has not travelled
  GATHER = 'G',         // the root, from each other rank
  EXCHANGE = 'X',       // all, from each other rank
  REDUCTION = 'R',      // the root
  ALL_REDUCTION = 'A',  // all
  EXCLUSIVE_SCAN = 'E', // all but rank 0
};

struct arguments {
  uint64_t buffer, count, type, comm, rank, counts, places, request, message, file;
  uint64_t *status;
  size_t total;
  char pattern;
  bool is_large, is_persistent;
};

static struct arguments arguments_read(struct call *call) {
  const uint64_t handle_mask = mpi_of(call)->open_mpi_mark ? UINT64_MAX : UINT32_MAX;
  struct arguments found = {.is_large = route_of(call)->has_suffix};
  const char *form = form_of(call);
  for (; form[found.total] != ':'; found.total++) {
    uint64_t *word = call_argument(call, found.total);
    switch (form[found.total]) {
    // clang-format off
    case 'b': found.buffer = *word; break;
    case 'n': found.count = found.is_large ? *word : (uint32_t)*word; break;
    case 't': found.type = *word & handle_mask; break;
    case 'c': found.comm = *word & handle_mask; break;
    case 'r': found.rank = *word; break;
    case 'N': found.counts = *word; break;
    case 'D': found.places = *word; break;
    case 'f': found.file = *word; break;
    case 'm': found.message = *word; break;
    case 's': found.status = word; break;
    case 'p': found.is_persistent = true; found.request = *word; break;
    case 'q': found.request = *word; break;
    default: break;
      // clang-format on
    }
  }
  found.pattern = form[found.total + 1];
  return found;
}

static int64_t array_item(const struct arguments *given, uint64_t array, int index) {
  return given->is_large ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

// With room for `block_count`, in `local` if that will do. NULL if there is no memory.
union local_receipt {
  struct receipt receipt;
  char room[sizeof(struct receipt) + 8 * sizeof(struct block)];
};

static struct receipt *receipt_make(union local_receipt *local, size_t block_count) {
  const size_t size = sizeof(struct receipt) + block_count * sizeof(struct block);
  return size <= sizeof *local ? &local->receipt : malloc(size);
}

static void blocks_add_each_rank(struct receipt *receipt, const struct arguments *given, int rank,
                                 int size) {
  ptrdiff_t lower, extent;
  if (receipt->mpi->type_extent(given->type, &lower, &extent) != 0)
    return;
  for (int other = 0; other < size; other++) {
    const int64_t place =
        given->places ? array_item(given, given->places, other) : other * (int64_t)given->count;
    const size_t count =
        given->counts ? (size_t)array_item(given, given->counts, other) : given->count;
    if (other != rank && count)
      receipt->blocks[receipt->block_count++] =
          (struct block){(char *)(given->buffer + (uint64_t)(place * extent)), count, other};
  }
}

// The arguments of a rank that gets nothing may be anything. Between two groups, nothing is
// followed.
static bool rank_receives(const struct mpi *mpi, const struct arguments *given, int *rank,
                          int *size) {
  int is_inter = 0;
  if (given->pattern == MESSAGE || given->pattern == FILE_READ)
    return (int)given->rank != mpi_abi_of(mpi)->no_rank;
  if (mpi->comm_is_inter(given->comm, &is_inter) != 0 || is_inter ||
      mpi->comm_rank(given->comm, rank) != 0 || mpi->comm_size(given->comm, size) != 0)
    return false;
  const bool is_root = *rank == (int)given->rank;
  return given->pattern == GATHER || given->pattern == REDUCTION
             ? is_root
             : !is_root || given->pattern == EXCHANGE || given->pattern == ALL_REDUCTION;
}

static void receipt_follow(const struct mpi *mpi, struct arguments *given, const void *status) {
  int rank = 0, size = 1;
  if (!rank_receives(mpi, given, &rank, &size))
    return;
  const bool is_from_each = given->pattern == GATHER || given->pattern == EXCHANGE;
  if (given->counts && !is_from_each)
    given->count = (uint64_t)array_item(given, given->counts, rank);
  if (!given->count && !(given->counts && is_from_each))
    return;
  const struct datatype type = datatype_find(mpi, given->type);
  union local_receipt local;
  struct receipt *receipt = datatype_may_have_floats(&type)
                                ? receipt_make(&local, is_from_each ? (size_t)size : 1)
                                : NULL;
  if (!receipt)
    return;
  *receipt = (struct receipt){
      .mpi = mpi,
      .type = type,
      .comm = given->comm,
      .has_status = given->pattern == MESSAGE || given->pattern == FILE_READ,
      .file = given->file,
      .is_persistent = given->is_persistent,
      .request = given->request ? mpi_handle_at(mpi, (const void *)given->request, 0) : 0};
  const bool is_from_root = given->pattern == BROADCAST || given->pattern == SCATTER;
  if (is_from_each)
    blocks_add_each_rank(receipt, given, rank, size);
  else
    receipt->blocks[receipt->block_count++] =
        (struct block){(char *)given->buffer, given->count, is_from_root ? (int)given->rank : -1};
  if (given->request)
    request_add(receipt);
  else
    receipt_take(receipt, status);
  if (receipt != &local.receipt)
    free(receipt);
}

// A matched message does not say which communicator it is of.
static _Thread_local struct { mpi_handle message, comm; } last_match;

// The form: the index of the message, which follows a flag if it is 4.
static void probe_serve(struct call *call) {
  const struct mpi *mpi = mpi_of(call);
  const size_t index = (size_t)(*form_of(call) - '0');
  call_make(call, 0);
  if ((int)call->result != 0 || call_int(call, 0) == mpi_abi_of(mpi)->no_rank ||
      (index == 4 && !*(const int *)call_pointer(call, 3)))
    return;
  last_match.message = mpi_handle_at(mpi, call_pointer(call, index), 0);
  last_match.comm = mpi_handle_at(mpi, call_argument(call, 2), 0);
}

static void receive_serve(struct call *call) {
  const struct mpi *mpi = mpi_of(call);
  struct arguments given = arguments_read(call);
  mpi_status own_status;
  if (given.message && mpi_handle_at(mpi, (const void *)given.message, 0) == last_match.message)
    given.comm = last_match.comm;
  else if (given.message && given.request) // it may be that of no process, whose request is shared
    return;
  const uint64_t status = !given.status                                 ? 0
                          : *given.status == mpi_abi_of(mpi)->no_status ? (uintptr_t)&own_status
                                                                        : *given.status;
  if (given.status)
    *given.status = status;
  call_make(call, call_stack_words(given.total));
  if ((int)call->result == 0)
    receipt_follow(mpi, &given, (const void *)status);
}

#define COLLECTIVE(name, other_name, arguments, pattern)                                           \
  {name, receive_serve, arguments ":" pattern}, {                                                  \
    other_name, receive_serve, arguments "q:" pattern                                              \
  }

static const struct way ways[] = {
    {"Recv", receive_serve, "bntr-cs:M"},
    {"Irecv", receive_serve, "bntr-cq:M"},
    {"Recv_init", receive_serve, "bntr-cp:M"},
    {"Mrecv", receive_serve, "bntms:M"},
    {"Imrecv", receive_serve, "bntmq:M"},
    {"Mprobe", probe_serve, "3"},
    {"Improbe", probe_serve, "4"},
    {"Sendrecv", receive_serve, "-----bntr-cs:M"},
    {"Sendrecv_replace", receive_serve, "bnt--r-cs:M"},
    {"File_open", file_open_serve, ""},
    {"File_read File_read_all", receive_serve, "fbnts:F"},
    {"File_read_at File_read_at_all", receive_serve, "f-bnts:F"},
    COLLECTIVE("Bcast", "Ibcast", "bntrc", "B"),
    COLLECTIVE("Scatter", "Iscatter", "---bntrc", "S"),
    COLLECTIVE("Scatterv", "Iscatterv", "----bntrc", "S"),
    COLLECTIVE("Gather", "Igather", "---bntrc", "G"),
    COLLECTIVE("Gatherv", "Igatherv", "---bNDtrc", "G"),
    COLLECTIVE("Allgather Alltoall", "Iallgather Ialltoall", "---bntc", "X"),
    COLLECTIVE("Allgatherv", "Iallgatherv", "---bNDtc", "X"),
    COLLECTIVE("Alltoallv", "Ialltoallv", "----bNDtc", "X"),
    COLLECTIVE("Reduce", "Ireduce", "-bnt-rc", "R"),
    COLLECTIVE("Allreduce Scan Reduce_scatter_block", "Iallreduce Iscan Ireduce_scatter_block",
               "-bnt-c", "A"),
    COLLECTIVE("Reduce_scatter", "Ireduce_scatter", "-bNt-c", "A"),
    COLLECTIVE("Exscan", "Iexscan", "-bnt-c", "E"),
    {"Wait", completion_serve, "qs"},
    {"Test", completion_serve, "qfs"},
    {"Request_get_status", completion_serve, "hfs"},
    {"Waitall", completion_serve, "nqS"},
    {"Testall", completion_serve, "nqfS"},
    {"Waitany", completion_serve, "nqis"},
    {"Testany", completion_serve, "nqifs"},
    {"Waitsome Testsome", completion_serve, "nqoIS"},
    {"Request_free", request_free_serve, ""},
    {"Comm_free Comm_disconnect", comm_free_serve, ""},
};

// Open MPI's mark is also that of its relatives, such as Spectrum MPI; and MPICH's of Intel's and
// Cray's.
const struct family family_mpi = {.marks = "ompi_mpi_comm_world MPIR_Dup_fn",
                                  .prefixes = "MPI_ PMPI_",
                                  .suffix = "_c",
                                  .helpers = MPI_HELPERS,
                                  FAMILY_WAYS(ways)};
