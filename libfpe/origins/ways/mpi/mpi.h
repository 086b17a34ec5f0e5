// MPI's C interface, as Open MPI and MPICH each have it. Their Fortran interfaces call it too.
#ifndef LIBFPE_ORIGINS_WAYS_MPI_MPI_H
#define LIBFPE_ORIGINS_WAYS_MPI_MPI_H

#include "libfpe/origins/ways/passage.h"
#include "libfpe/origins/ways/ways.h"

// A pointer in Open MPI, and an int in MPICH. One that a call fills in must start as 0.
typedef uint64_t mpi_handle;

typedef struct {
  uint64_t words[3];
} mpi_status;

struct mpi_abi {
  size_t status_size, status_source_offset;
  uintptr_t no_status;
  int no_rank, combiner_real, combiner_complex;
  int world; // as Fortran has it
};

// In the order of MPI_HELPERS.
struct mpi {
  int (*type_envelope)(mpi_handle, int *integers, int *addresses, int *types, int *combiner);
  int (*type_contents)(mpi_handle, int, int, int, int *integers, ptrdiff_t *addresses, void *types);
  int (*type_name)(mpi_handle, char *name, int *length);
  int (*type_size)(mpi_handle, int *size);
  int (*type_extent)(mpi_handle, ptrdiff_t *lower, ptrdiff_t *extent);
  int (*type_contiguous)(int count, mpi_handle, mpi_handle *made);
  int (*type_commit)(mpi_handle *);
  int (*type_free)(mpi_handle *);
  int (*pack)(const void *, int count, mpi_handle, void *, int size, int *position, mpi_handle);
  int (*unpack)(const void *, int size, int *position, void *, int count, mpi_handle, mpi_handle);
  int (*status_count)(const void *status, mpi_handle type, int *count);
  int (*status_is_cancelled)(const void *status, int *flag);
  int (*request_status)(mpi_handle, int *is_complete, void *status);
  int (*comm_rank)(mpi_handle, int *);
  int (*comm_size)(mpi_handle, int *);
  int (*comm_is_inter)(mpi_handle, int *);
  int (*comm_group)(mpi_handle, mpi_handle *);
  int (*comm_remote_group)(mpi_handle, mpi_handle *);
  int (*group_translate)(mpi_handle, int count, const int *, mpi_handle, int *);
  int (*group_free)(mpi_handle *);
  int (*is_initialized)(int *);
  mpi_handle (*comm_from_fortran)(int); // Open MPI's
  const void *open_mpi_mark, *mpich_mark;
};

#define MPI_HELPERS                                                                                \
  "PMPI_Type_get_envelope PMPI_Type_get_contents PMPI_Type_get_name PMPI_Type_size "               \
  "PMPI_Type_get_extent PMPI_Type_contiguous PMPI_Type_commit PMPI_Type_free PMPI_Pack "           \
  "PMPI_Unpack PMPI_Get_count PMPI_Test_cancelled PMPI_Request_get_status PMPI_Comm_rank "         \
  "PMPI_Comm_size PMPI_Comm_test_inter PMPI_Comm_group PMPI_Comm_remote_group "                    \
  "PMPI_Group_translate_ranks PMPI_Group_free PMPI_Initialized "                                   \
  "?PMPI_Comm_f2c ?ompi_mpi_comm_world ?MPIR_Dup_fn"

static inline const struct mpi *mpi_of(const struct call *call) {
  return (const void *)route_of(call)->provider->helpers;
}

static inline const struct mpi_abi *mpi_abi_of(const struct mpi *mpi) {
  static const struct mpi_abi open_mpi = {
      .status_size = 24, .no_rank = -2, .combiner_real = 14, .combiner_complex = 15};
  static const struct mpi_abi mpich = {.status_size = 20,
                                       .status_source_offset = 8,
                                       .no_status = 1,
                                       .no_rank = -1,
                                       .combiner_real = 15,
                                       .combiner_complex = 16,
                                       .world = 0x44000000};
  return mpi->open_mpi_mark ? &open_mpi : &mpich;
}

static inline mpi_handle mpi_handle_at(const struct mpi *mpi, const void *handles, size_t index) {
  return mpi->open_mpi_mark ? ((const uint64_t *)handles)[index]
                            : ((const uint32_t *)handles)[index];
}

// A program that uses only sessions has none.
static inline bool mpi_has_world(const struct mpi *mpi) {
  int is_initialized = 0;
  return mpi->is_initialized(&is_initialized) == 0 && is_initialized;
}

static inline mpi_handle mpi_world(const struct mpi *mpi) {
  const int world = mpi_abi_of(mpi)->world;
  return mpi->open_mpi_mark ? mpi->comm_from_fortran(world) : (mpi_handle)world;
}

// datatypes.c

struct datatype {
  mpi_handle handle;
  bool is_derived;
  enum fpe_float_type type; // of a predefined one, whose items are `numbers` numbers each
  unsigned numbers;
};

// Only for a handle that the library has accepted.
struct datatype datatype_find(const struct mpi *mpi, mpi_handle handle);

static inline bool datatype_may_have_floats(const struct datatype *type) {
  return type->is_derived || type->type != NO_FLOAT_TYPE;
}

// Hands the numbers of so many items to the passage.
void items_take(const struct mpi *mpi, const struct datatype *type, void *first, size_t count,
                struct passage *passage);

// receives.c

// What one call receives.
struct receipt {
  const struct mpi *mpi;
  struct datatype type;
  mpi_handle comm; // 0 if it is not known, or has been freed
  mpi_handle file; // that is read, or 0
  bool has_status; // which gives the first block's count and sender
  bool is_persistent;
  mpi_handle request;
  struct receipt *next;
  size_t block_count;
  struct block {
    char *first;
    size_t count;
    int sender; // in `comm`; negative if it is not one rank
  } blocks[];
};

void receipt_take(struct receipt *receipt, const void *status);

// requests.c

// Keeps a copy of the receipt until its request is complete.
void request_add(const struct receipt *receipt);

void completion_serve(struct call *call);
void request_free_serve(struct call *call);
void comm_free_serve(struct call *call);

#endif
