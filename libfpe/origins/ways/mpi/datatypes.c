// Which bytes of a message are floating-point numbers. A derived type's are found in the packed
// message, which both libraries make of the values alone, one after another.
#include "libfpe/origins/ways/mpi/mpi.h"

#include <stdlib.h>
#include <string.h>

struct envelope {
  int integers, addresses, types, combiner;
};

static struct envelope envelope_of(const struct mpi *mpi, mpi_handle type) {
  struct envelope found = {0};
  mpi->type_envelope(type, &found.integers, &found.addresses, &found.types, &found.combiner);
  return found;
}

static size_t size_of(const struct mpi *mpi, mpi_handle type) {
  int size = 0;
  mpi->type_size(type, &size);
  return size > 0 ? (size_t)size : 0;
}

// By name, or by how Fortran asked for it. A number of 16 bytes is of two types, and only C's is
// sure.
static struct datatype predefined_find(const struct mpi *mpi, mpi_handle handle, int combiner) {
  char name[256] = "";
  mpi->type_name(handle, name, &(int){0});
  const bool is_mpis = string_starts_with(name, "MPI_") && !strstr(name, "INT");
  const bool is_complex =
      combiner == mpi_abi_of(mpi)->combiner_complex || (is_mpis && strstr(name, "COMPLEX"));
  const bool is_real =
      combiner == mpi_abi_of(mpi)->combiner_real ||
      (is_mpis && (strstr(name, "FLOAT") || strstr(name, "DOUBLE") || strstr(name, "REAL")));
  struct datatype found = {handle, false, NO_FLOAT_TYPE, is_complex ? 2 : 1};
  const size_t size = size_of(mpi, handle) / found.numbers;
  if ((is_real || is_complex) && !string_starts_with(name, "MPI_2")) // a pair has an index
    found.type = size == sizeof(float)         ? FPE_TYPE_FLOAT
                 : size == sizeof(double)      ? FPE_TYPE_DOUBLE
                 : strstr(name, "LONG_DOUBLE") ? FPE_TYPE_EXTENDED
                                               : NO_FLOAT_TYPE;
  return found;
}

struct datatype datatype_find(const struct mpi *mpi, mpi_handle handle) {
  enum { REMEMBERED = 4 };
  static _Thread_local struct datatype predefined[REMEMBERED];
  static _Thread_local uint8_t next;
  for (size_t i = 0; i < REMEMBERED; i++)
    if (predefined[i].handle == handle)
      return predefined[i];
  const struct envelope envelope = envelope_of(mpi, handle);
  if (envelope.types > 0)
    return (struct datatype){handle, true, NO_FLOAT_TYPE, 0};
  return predefined[next++ % REMEMBERED] = predefined_find(mpi, handle, envelope.combiner);
}

// The values of a packed message are repeats of these.
enum { MOST_STRETCHES = 64 };
struct pattern {
  size_t count, size;
  struct stretch {
    enum fpe_float_type type;
    size_t size;
  } stretches[MOST_STRETCHES];
};

static bool pattern_add(struct pattern *pattern, struct stretch stretch) {
  if (!pattern->count || pattern->stretches[pattern->count - 1].type != stretch.type) {
    if (pattern->count == MOST_STRETCHES)
      return false;
    pattern->stretches[pattern->count++] = (struct stretch){stretch.type, 0};
  }
  pattern->stretches[pattern->count - 1].size += stretch.size;
  pattern->size += stretch.size;
  return true;
}

static bool pattern_repeat(struct pattern *pattern, const struct pattern *unit, size_t size) {
  if (unit->count == 1)
    return !size || pattern_add(pattern, (struct stretch){unit->stretches->type, size});
  for (size_t i = 0; unit->size && i < size / unit->size * unit->count; i++)
    if (!pattern_add(pattern, unit->stretches[i % unit->count]))
      return false;
  return true;
}

// Every constructor but that of a structure repeats one type. False if it is too intricate.
static bool pattern_find(const struct mpi *mpi, mpi_handle handle, struct pattern *pattern) {
  const struct datatype type = datatype_find(mpi, handle);
  pattern->count = pattern->size = 0;
  if (!type.is_derived)
    return pattern_add(pattern, (struct stretch){type.type, size_of(mpi, handle)});
  const struct envelope sizes = envelope_of(mpi, handle);
  ptrdiff_t *addresses = calloc(
      (size_t)sizes.addresses + (size_t)sizes.types + (size_t)sizes.integers, sizeof(ptrdiff_t));
  if (!addresses)
    return false;
  ptrdiff_t *types = addresses + sizes.addresses;
  int *integers = (int *)(types + sizes.types);
  const bool is_given = mpi->type_contents(handle, sizes.integers, sizes.addresses, sizes.types,
                                           integers, addresses, types) == 0;
  bool is_found = is_given;
  for (int i = 0; is_given && i < sizes.types; i++) {
    mpi_handle inner = mpi_handle_at(mpi, types, (size_t)i);
    struct pattern unit;
    is_found = is_found && pattern_find(mpi, inner, sizes.types == 1 ? pattern : &unit) &&
               (sizes.types == 1 ||
                pattern_repeat(pattern, &unit, (size_t)integers[i + 1] * size_of(mpi, inner)));
    if (datatype_find(mpi, inner).is_derived)
      mpi->type_free(&inner);
  }
  free(addresses);
  return is_found;
}

// Gives whether there were any to tag.
static bool packed_take(const struct pattern *pattern, char *packed, size_t size,
                        struct passage *passage) {
  bool has_any = false;
  for (const struct stretch *at = pattern->stretches; at < pattern->stretches + pattern->count;
       packed += at++->size) {
    if (at->type == NO_FLOAT_TYPE)
      continue;
    const size_t step = fpe_float_size(at->type);
    for (size_t i = 0; i < (pattern->count == 1 ? 1 : at->size / step); i++) {
      struct numbers column = numbers_at(packed + i * step, at->type, size / step);
      if (pattern->count > 1) {
        column.count = size / pattern->size;
        column.stride = (ptrdiff_t)pattern->size;
      }
      if (origin_is_wanted(&column)) {
        has_any = true;
        passage_take(&column, passage);
      }
    }
  }
  return has_any;
}

static void derived_take(const struct mpi *mpi, mpi_handle type, char *first, size_t count,
                         struct passage *passage) {
  enum { PIECE_SIZE = 1 << 16 };
  struct pattern pattern;
  const size_t size = size_of(mpi, type);
  ptrdiff_t lower, extent;
  if (!size || !mpi_has_world(mpi) || !pattern_find(mpi, type, &pattern) ||
      (pattern.count == 1 && pattern.stretches->type == NO_FLOAT_TYPE) ||
      mpi->type_extent(type, &lower, &extent) != 0)
    return;
  const size_t most = PIECE_SIZE / size + 1;
  char *packed = malloc((count < most ? count : most) * size);
  for (size_t done = 0; packed && done < count; done += most) {
    const int items = (int)(count - done < most ? count - done : most), bytes = items * (int)size;
    void *piece = (void *)((uintptr_t)first + (uintptr_t)((ptrdiff_t)done * extent));
    int position = 0;
    if (mpi->pack(piece, items, type, packed, bytes, &position, mpi_world(mpi)) == 0 &&
        position == bytes && packed_take(&pattern, packed, (size_t)bytes, passage))
      mpi->unpack(packed, bytes, &(int){0}, piece, items, type, mpi_world(mpi));
  }
  free(packed);
}

void items_take(const struct mpi *mpi, const struct datatype *type, void *first, size_t count,
                struct passage *passage) {
  const struct numbers numbers = numbers_at(first, type->type, count * type->numbers);
  if (type->is_derived && count)
    derived_take(mpi, type->handle, first, count, passage);
  else
    passage_take(&numbers, passage);
}
