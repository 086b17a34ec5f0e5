// The ways by which numbers enter and leave a process: calls of other libraries that we follow,
// with the origins option only.
//
// We define none of their names. A program that looks for MPI_Recv would take MPI to be there, and
// two copies of HDF5 in one process would get each other's calls. The library's own symbol is made
// to lead to us, so each caller reaches the function that it would have, however it looks it up.
#ifndef LIBFPE_ORIGINS_WAYS_WAYS_H
#define LIBFPE_ORIGINS_WAYS_WAYS_H

#include "libfpe/x86_64/calls.h"

#include <link.h>

enum { MOST_HELPERS = 32 };

struct way {
  const char *names; // with spaces between
  void (*serve)(struct call *call);
  const char *form; // what `serve` must know of the signature
};

struct provider;

struct family {
  const char *marks;    // a module is of the family if it defines one of these
  const char *prefixes; // each name is followed with each of these before it; NULL for none
  const char *suffix;   // and also with this after it, unless NULL
  const char *helpers;  // what the ways use of the module, which must have those that lack a '?'
  bool (*is_known)(const struct provider *); // whether this build can be followed; or NULL
  void (*start)(const struct provider *);    // once its symbols lead to us; or NULL
  bool may_be_linked_in; // a Fortran runtime, which is looked for in the executable too
  const struct way *ways;
  size_t way_count;
};

#define FAMILY_WAYS(array) .ways = (array), .way_count = sizeof(array) / sizeof *(array)

// A sanitizer has found the C library's functions before us, so its own are followed.
#define C_LIBRARY_MARKS "gnu_get_libc_version strtoflt128 __interceptor_printf"

extern const struct family family_parsing, family_printing, family_cxx, family_gfortran,
    family_flang, family_python, family_netcdf, family_hdf5, family_mpi;

// One loaded library of a family.
struct provider {
  const struct family *family;
  struct dl_phdr_info module;
  uint64_t start, end;
  size_t first_entry, entry_count;
  void *helpers[MOST_HELPERS]; // in the family's order
};

struct route {
  void *function;
  const struct way *way;
  const struct provider *provider;
  bool has_suffix;
};

static inline const struct route *route_of(const struct call *call) {
  return call->context;
}

static inline const char *form_of(const struct call *call) {
  return route_of(call)->way->form;
}

// Follows the module's ways, if it has any. Needs the loader's lock, once the module is relocated.
void ways_meet(const struct dl_phdr_info *module);

// Whether this code belongs to a module that has a Fortran runtime which is followed.
bool fortran_runtime_has(uint64_t address);

// As call_make(), but the ways that this call itself takes are not followed: it knows more than
// they do. Only for functions that always return.
void call_make_alone(struct call *call, size_t stack_words);

// Serves a function that returns a number from text. The form is the letter of its type.
void conversion_serve(struct call *call);

// An entry for a function that has no symbol; or the function itself, if none is left.
void *way_enter(const struct way *way, const struct provider *provider, void *function);

#endif
