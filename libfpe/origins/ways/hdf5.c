// HDF5 from version 1.10 on, through whose C library its other interfaces go too.
#include "libfpe/origins/ways/passage.h"
#include "libfpe/origins/ways/ways.h"

#include <string.h>

typedef int64_t handle;
typedef int element_visitor(void *element, handle type, unsigned rank, const uint64_t *point,
                            void *data);

enum {
  SPACE_ALL,
  SPACE_BLOCK,
  SPACE_IN_PROPERTIES,
  SELECTION_HYPERSLAB = 2,
  SELECTION_ALL = 3,
  MOST_RANK = 32
};
enum {
  CLASS_FLOAT = 1,
  CLASS_COMPOUND = 6,
  CLASS_ARRAY = 10,
  CLASS_COMPLEX = 11,
  ORDER_LITTLE = 0
};

struct hdf5 {
  ssize_t (*file_name)(handle, char *, size_t);
  ssize_t (*object_name)(handle, char *, size_t);
  ssize_t (*attribute_name)(handle, size_t, char *);
  handle (*dataset_space)(handle);
  handle (*attribute_space)(handle);
  handle (*dataset_type)(handle);
  handle (*attribute_type)(handle);
  int (*iterate)(void *, handle type, handle space, element_visitor *, void *);
  int64_t (*selected_count)(handle);
  int (*selection_kind)(handle);
  int (*selection_bounds)(handle, uint64_t *first, uint64_t *last);
  int (*hyperslab_is_regular)(handle);
  int (*space_extent)(handle, uint64_t *sizes, uint64_t *largest);
  int (*space_close)(handle);
  int (*type_class)(handle);
  size_t (*type_size)(handle);
  size_t (*type_precision)(handle);
  size_t (*type_bias)(handle);
  int (*type_order)(handle);
  handle (*type_base)(handle);
  int (*member_count)(handle);
  handle (*member_type)(handle, unsigned);
  size_t (*member_offset)(handle, unsigned);
  char *(*member_name)(handle, unsigned);
  int (*member_index)(handle, const char *);
  int (*type_close)(handle);
  int (*free)(void *);
};

// The floating-point parts of one element. Those that do not fit are left alone.
enum { MOST_PARTS = 32 };
struct transfer {
  struct hdf5 library;
  handle object;
  bool is_attribute;
  struct passage passage;
  size_t size, part_count;
  struct part {
    size_t offset, count;
    enum fpe_float_type type;
  } parts[MOST_PARTS];
};

static void transfer_describe(const void *data, struct description *description) {
  const struct transfer *transfer = data;
  char name[1024];
  if (transfer->library.file_name(transfer->object, name, sizeof name) > 0)
    text_add(&description->file, name);
  if (transfer->library.object_name(transfer->object, name, sizeof name) > 0)
    text_add(&description->variable, name);
  if (transfer->is_attribute &&
      transfer->library.attribute_name(transfer->object, sizeof name, name) > 0)
    text_add(&description->variable, ":", name);
}

static enum fpe_float_type float_type_find(const struct hdf5 *library, handle type) {
  static const struct {
    size_t precision, bias;
  } known[] = {[FPE_TYPE_FLOAT] = {32, 127},
               [FPE_TYPE_DOUBLE] = {64, 1023},
               [FPE_TYPE_EXTENDED] = {80, 16383},
               [FPE_TYPE_QUAD] = {128, 16383}};
  enum fpe_float_type each = FPE_TYPE_FLOAT;
  while (each != NO_FLOAT_TYPE && !(library->type_size(type) == fpe_float_size(each) &&
                                    library->type_precision(type) == known[each].precision &&
                                    library->type_bias(type) == known[each].bias &&
                                    library->type_order(type) == ORDER_LITTLE))
    each++;
  return each;
}

// A read leaves alone the members that the file's type, `stored`, lacks.
static void parts_add(struct transfer *transfer, handle type, handle stored, size_t offset,
                      size_t size) {
  const struct hdf5 *library = &transfer->library;
  const int class = library->type_class(type);
  if (class == CLASS_FLOAT) {
    const enum fpe_float_type found = float_type_find(library, type);
    if (found != NO_FLOAT_TYPE && transfer->part_count < MOST_PARTS)
      transfer->parts[transfer->part_count++] =
          (struct part){offset, size / fpe_float_size(found), found};
  } else if (class == CLASS_ARRAY || class == CLASS_COMPLEX) {
    const handle base = library->type_base(type);
    if (library->type_class(base) != CLASS_COMPOUND)
      parts_add(transfer, base, stored, offset, size);
    library->type_close(base);
  } else if (class == CLASS_COMPOUND && library->type_class(stored) == CLASS_COMPOUND) {
    for (unsigned i = 0; (int)i < library->member_count(type); i++) {
      char *name = library->member_name(type, i);
      const int index = library->member_index(stored, name);
      library->free(name);
      if (index < 0)
        continue;
      const handle member = library->member_type(type, i);
      const handle stored_member = library->member_type(stored, (unsigned)index);
      parts_add(transfer, member, stored_member, offset + library->member_offset(type, i),
                library->type_size(member));
      library->type_close(stored_member);
      library->type_close(member);
    }
  }
}

static void parts_find(struct transfer *transfer, handle type) {
  const struct hdf5 *library = &transfer->library;
  const bool is_compound = library->type_class(type) == CLASS_COMPOUND;
  const handle stored = !is_compound             ? type
                        : transfer->is_attribute ? library->attribute_type(transfer->object)
                                                 : library->dataset_type(transfer->object);
  transfer->size = library->type_size(type);
  parts_add(transfer, type, stored, 0, transfer->size);
  if (is_compound)
    library->type_close(stored);
}

static void elements_each(const struct transfer *transfer, char *first, size_t count,
                          numbers_visitor *visit, void *data) {
  for (const struct part *part = transfer->parts; part < transfer->parts + transfer->part_count;
       part++) {
    struct grid grid;
    grid.element = numbers_at(first + part->offset, part->type, 1);
    grid.rank = 2;
    grid.axes[0] = (struct axis){part->count, (ptrdiff_t)fpe_float_size(part->type)};
    grid.axes[1] = (struct axis){count, (ptrdiff_t)transfer->size};
    grid_each(&grid, visit, data);
  }
}

// Selected elements that follow one another are taken together.
struct run {
  struct transfer *transfer;
  char *first;
  size_t count;
};

static void run_finish(struct run *run) {
  elements_each(run->transfer, run->first, run->count, passage_take, &run->transfer->passage);
}

static int run_extend(void *element, handle type, unsigned rank, const uint64_t *point,
                      void *data) {
  (void)type, (void)rank, (void)point;
  struct run *run = data;
  if (run->count && (char *)element != run->first + run->count * run->transfer->size) {
    run_finish(run);
    run->count = 0;
  }
  run->first = run->count++ ? run->first : element;
  return 0;
}

// Going through a selection is slow, so all that lies within its bounds is looked at first.
static void selection_take(struct transfer *transfer, char *buffer, handle type, handle space) {
  uint64_t sizes[MOST_RANK], firsts[MOST_RANK], lasts[MOST_RANK], first = 0, last = 0;
  const int rank = transfer->library.space_extent(space, sizes, NULL);
  if (transfer->library.selection_bounds(space, firsts, lasts) < 0)
    return;
  for (int i = 0; i < rank; i++) {
    first = first * sizes[i] + firsts[i];
    last = last * sizes[i] + lasts[i];
  }
  // The bounds' corners need not be selected, and a buffer may end before the last.
  const bool is_block =
      rank <= 1 || (transfer->library.selection_kind(space) == SELECTION_HYPERSLAB &&
                    transfer->library.hyperslab_is_regular(space) > 0);
  bool has_any = !is_block;
  if (is_block)
    elements_each(transfer, buffer + first * transfer->size, last + 1 - first, specials_notice,
                  &has_any);
  struct run run = {.transfer = transfer};
  if (has_any && transfer->library.iterate(buffer, type, space, run_extend, &run) >= 0 && run.count)
    run_finish(&run);
}

// The form: 'r' to read or 'w' to write; and 'a' for an attribute.
static void transfer_serve(struct call *call) {
  const char *form = form_of(call);
  struct transfer transfer = {
      .object = (handle)call->integers[0],
      .is_attribute = form[1] == 'a',
      .passage = {*form == 'r' ? PASSAGE_READ : PASSAGE_STORED, transfer_describe, &transfer}};
  const struct hdf5 *library =
      memcpy(&transfer.library, route_of(call)->provider->helpers, sizeof transfer.library);
  const handle type = (handle)call->integers[1];
  const handle in_memory = transfer.is_attribute ? SPACE_ALL : (handle)call->integers[2];
  const handle in_file = transfer.is_attribute ? SPACE_ALL : (handle)call->integers[3];
  char *buffer = call_pointer(call, transfer.is_attribute ? 2 : 5);
  call_make_alone(call, 0);
  if ((int)call->result < 0 || !buffer || in_file == SPACE_IN_PROPERTIES)
    return;
  parts_find(&transfer, type);
  if (!transfer.part_count)
    return;
  const handle given = in_memory > SPACE_BLOCK ? in_memory : in_file;
  const handle space = given                   ? given
                       : transfer.is_attribute ? library->attribute_space(transfer.object)
                                               : library->dataset_space(transfer.object);
  const int64_t count = library->selected_count(space);
  if (count > 0 && (in_memory == SPACE_BLOCK || library->selection_kind(space) == SELECTION_ALL))
    run_finish(&(struct run){&transfer, buffer, (size_t)count});
  else if (count > 0)
    selection_take(&transfer, buffer, type, space);
  if (!given)
    library->space_close(space);
}

static const struct way ways[] = {{"H5Dread", transfer_serve, "r-"},
                                  {"H5Dwrite", transfer_serve, "w-"},
                                  {"H5Aread", transfer_serve, "ra"}};

// Earlier versions, which lack the mark, have shorter handles.
const struct family family_hdf5 = {
    .marks = "H5Sis_regular_hyperslab",
    .helpers = "H5Fget_name H5Iget_name H5Aget_name H5Dget_space H5Aget_space H5Dget_type "
               "H5Aget_type H5Diterate H5Sget_select_npoints H5Sget_select_type "
               "H5Sget_select_bounds H5Sis_regular_hyperslab H5Sget_simple_extent_dims H5Sclose "
               "H5Tget_class H5Tget_size "
               "H5Tget_precision H5Tget_ebias H5Tget_order H5Tget_super H5Tget_nmembers "
               "H5Tget_member_type H5Tget_member_offset H5Tget_member_name H5Tget_member_index "
               "H5Tclose H5free_memory",
    FAMILY_WAYS(ways)};
