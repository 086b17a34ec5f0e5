// netCDF's C library, through which its Fortran, C++ and Python interfaces go too.
#include "libfpe/origins/ways/passage.h"
#include "libfpe/origins/ways/ways.h"

#include <string.h>

enum { NC_FLOAT = 5, NC_DOUBLE = 6, NC_ERANGE = -60, NC_GLOBAL = -1, NC_MAX_NAME = 256 };

struct netcdf {
  int (*inq_path)(int file, size_t *length, char *path);
  int (*inq_varname)(int file, int variable, char *name);
  int (*inq_vartype)(int file, int variable, int *type);
  int (*inq_varndims)(int file, int variable, int *rank);
  int (*inq_vardimid)(int file, int variable, int *dimensions);
  int (*inq_dimlen)(int file, int dimension, size_t *length);
  int (*inq_att)(int file, int variable, const char *name, int *type, size_t *length);
};

struct access {
  struct netcdf library;
  int file, variable;
  const char *attribute;
};

static struct access access_of(struct call *call) {
  struct access access = {.file = call_int(call, 0), .variable = call_int(call, 1)};
  memcpy(&access.library, route_of(call)->provider->helpers, sizeof access.library);
  return access;
}

static void access_describe(const void *data, struct description *description) {
  const struct access *access = data;
  char path[PATH_MAX], name[NC_MAX_NAME + 1];
  size_t length;
  if (!access->library.inq_path(access->file, &length, NULL) && length < sizeof path &&
      !access->library.inq_path(access->file, NULL, path))
    text_add(&description->file, path);
  if (access->variable != NC_GLOBAL &&
      !access->library.inq_varname(access->file, access->variable, name))
    text_add(&description->variable, name);
  if (access->attribute)
    text_add(&description->variable, ":", access->attribute);
}

// A function with no type in its name moves the values as the file has them.
static enum fpe_float_type type_choose(char letter, int stored) {
  return letter != '-'         ? float_type_of(letter)
         : stored == NC_FLOAT  ? FPE_TYPE_FLOAT
         : stored == NC_DOUBLE ? FPE_TYPE_DOUBLE
                               : NO_FLOAT_TYPE;
}

static bool has_moved_values(const struct call *call) {
  return (int)call->result == 0 || (int)call->result == NC_ERANGE;
}

// With no counts, the call took all from `starts` on. `map` has the strides in memory.
static bool axes_find(const struct access *access, const size_t *starts, const size_t *counts,
                      const ptrdiff_t *map, struct grid *grid) {
  int rank, dimensions[MOST_AXES];
  if (access->library.inq_varndims(access->file, access->variable, &rank) || rank > MOST_AXES ||
      (!counts && access->library.inq_vardimid(access->file, access->variable, dimensions)))
    return false;
  const ptrdiff_t size = (ptrdiff_t)fpe_float_size(grid->element.type);
  ptrdiff_t dense = size;
  for (int i = rank - 1; i >= 0; i--) {
    size_t count = counts ? counts[i] : 0;
    if (!counts && access->library.inq_dimlen(access->file, dimensions[i], &count))
      return false;
    count -= !counts && starts ? starts[i] : 0;
    grid->axes[grid->rank++] = (struct axis){count, map ? map[i] * size : dense};
    dense *= (ptrdiff_t)count;
  }
  return true;
}

// The form: 'g' to get or 'p' to put; the index of the values; and the letter of their type.
static void variable_serve(struct call *call) {
  enum { STARTS = 2, COUNTS, STRIDES, MAP };
  const char *form = form_of(call);
  const size_t values = (size_t)(form[1] - '0');
  const struct access access = access_of(call);
  call_make_alone(call, call_stack_words(values + 1));
  int stored = 0;
  if (!has_moved_values(call) ||
      (form[2] == '-' && access.library.inq_vartype(access.file, access.variable, &stored)))
    return;
  struct grid grid;
  grid.element = numbers_at(call_pointer(call, values), type_choose(form[2], stored), 1);
  grid.rank = 0;
  const bool is_single = values == STARTS + 1;
  const size_t *counts = values > COUNTS ? call_pointer(call, COUNTS) : NULL;
  if (grid.element.type == NO_FLOAT_TYPE || !grid.element.first ||
      (!counts && values > STRIDES && call_pointer(call, STRIDES)))
    return;
  if (is_single || axes_find(&access, values > STARTS ? call_pointer(call, STARTS) : NULL, counts,
                             values > MAP ? call_pointer(call, MAP) : NULL, &grid))
    grid_each(
        &grid, passage_take,
        &(struct passage){*form == 'g' ? PASSAGE_READ : PASSAGE_STORED, access_describe, &access});
}

static void attribute_serve(struct call *call) {
  struct access access = access_of(call);
  access.attribute = call_pointer(call, 2);
  call_make_alone(call, 0);
  int stored;
  size_t count;
  if (!has_moved_values(call) || !call_pointer(call, 3) ||
      access.library.inq_att(access.file, access.variable, access.attribute, &stored, &count))
    return;
  const struct numbers values =
      numbers_at(call_pointer(call, 3), type_choose(*form_of(call), stored), count);
  passage_take(&values, &(struct passage){PASSAGE_READ, access_describe, &access});
}

#define TYPED(name, serve, form)                                                                   \
  {name, serve, form "-"}, {name "_float", serve, form "f"}, {                                     \
    name "_double", serve, form "d"                                                                \
  }
#define BOTH_WAYS(name, index)                                                                     \
  TYPED("get_" name, variable_serve, "g" index), TYPED("put_" name, variable_serve, "p" index)

static const struct way ways[] = {BOTH_WAYS("var", "2"),  BOTH_WAYS("var1", "3"),
                                  BOTH_WAYS("vara", "4"), BOTH_WAYS("vars", "5"),
                                  BOTH_WAYS("varm", "6"), TYPED("get_att", attribute_serve, "")};

const struct family family_netcdf = {
    .marks = "nc_inq_libvers",
    .prefixes = "nc_",
    .helpers = "nc_inq_path nc_inq_varname nc_inq_vartype nc_inq_varndims nc_inq_vardimid "
               "nc_inq_dimlen nc_inq_att",
    FAMILY_WAYS(ways)};
