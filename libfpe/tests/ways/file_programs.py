"""Programs that write and read netCDF and HDF5. test_ways.py explains the marks."""

NETCDF = r"""
#include <math.h>
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(value) printf("%g\n", (double)(value))

int main(void) {
  int file, dimensions[2], u, v;
  float floats[6] = {1, 2, 3, 4, NAN, 6};
  double got[6];
  nc_create("wind.nc", NC_NETCDF4, &file);
  nc_def_dim(file, "y", 2, dimensions), nc_def_dim(file, "x", 3, dimensions + 1);
  nc_def_var(file, "u", NC_FLOAT, 2, dimensions, &u), nc_def_var(file, "v", NC_DOUBLE, 0, NULL, &v);
  nc_put_att_float(file, u, "_FillValue", NC_FLOAT, 1, floats + 4);
  nc_put_var_float(file, u, floats);
  *got = atof("nan"); // ORIGIN:first
  nc_put_var_double(file, v, got); // FROM:first
  nc_close(file);
  nc_open("wind.nc", NC_NOWRITE, &file);
  nc_get_var_double(file, v, got), SHOW(*got); // FROM:first
  nc_get_var_double(file, u, got), SHOW(got[4]); // BOTH:read:wind.nc:u
  nc_get_var(file, u, floats), SHOW(floats[4]); // BOTH:read:wind.nc:u
  nc_get_var1_double(file, u, (size_t[]){1, 1}, got), SHOW(*got); // BOTH:read:wind.nc:u
  nc_get_att_double(file, u, "_FillValue", got), SHOW(*got); // BOTH:read:wind.nc:u:_FillValue
  const size_t starts[] = {1, 0}, counts[] = {1, 2};
  got[2] = NAN;
  nc_get_vara_double(file, u, starts, counts, got), SHOW(got[1]); // BOTH:read:wind.nc:u
  SHOW(got[2]); // UNKNOWN
  nc_get_varm_double(file, u, starts, counts, NULL, (ptrdiff_t[]){1, 3}, got); // ORIGIN:map:wind.nc:u
  SHOW(got[3]); // FROM:map
  SHOW(got[2]); // UNKNOWN
}
"""

HDF5 = r"""
#include <hdf5.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(value) printf("%g\n", (double)(value))
#define ALL H5S_ALL, H5S_ALL, H5P_DEFAULT
#define DEFAULTS H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT

int main(void) {
  double values[6] = {1, NAN, 3, 4, NAN, 6}, got[6];
  float floats[6];
  const hid_t file = H5Fcreate("state.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(2, (hsize_t[]){2, 3}, NULL);
  const hid_t set = H5Dcreate2(file, "p", H5T_IEEE_F64LE, space, DEFAULTS);
  H5Dwrite(set, H5T_NATIVE_DOUBLE, ALL, values);
  H5Dread(set, H5T_NATIVE_DOUBLE, ALL, got), SHOW(got[4]); // BOTH:read:state.h5:/p
  H5Dread(set, H5T_NATIVE_FLOAT, ALL, floats), SHOW(floats[4]); // BOTH:read:state.h5:/p
  H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 1}, NULL, (hsize_t[]){2, 1}, NULL);
  got[2] = NAN;
  H5Dread(set, H5T_NATIVE_DOUBLE, space, space, H5P_DEFAULT, got); // ORIGIN:column:state.h5:/p
  SHOW(got[4]); // FROM:column
  SHOW(got[2]); // UNKNOWN
  const hid_t pair = H5Tcreate(H5T_COMPOUND, 16), triple = H5Tcreate(H5T_COMPOUND, 24);
  for (size_t i = 0; i < 3; i++) {
    H5Tinsert(triple, &"abc"[i], 8 * i, H5T_NATIVE_DOUBLE);
    if (i < 2)
      H5Tinsert(pair, &"abc"[i], 8 * i, H5T_NATIVE_DOUBLE);
  }
  const hid_t record = H5Dcreate2(file, "r", pair, H5Screate(H5S_SCALAR), DEFAULTS);
  *values = atof("nan"); // ORIGIN:first
  H5Dwrite(record, pair, ALL, values); // FROM:first
  H5Dread(record, triple, ALL, got); // ORIGIN:record:state.h5:/r
  SHOW(got[0]); // FROM:first
  SHOW(got[1]); // FROM:record
  SHOW(got[2]); // UNKNOWN
}
"""

# Python opens these libraries with RTLD_LOCAL.
PYTHON = r"""
import h5py
import netCDF4
import numpy as np

with h5py.File("state.h5", "w") as file:
    file["p"] = [1, np.nan]
    values = file["p"][:]  # ORIGIN:h5:state.h5:/p
print(values)  # FROM:h5
with netCDF4.Dataset("wind.nc", "w") as file:
    file.set_auto_mask(False)
    file.createDimension("x", 2)
    file.createVariable("u", "f4", "x")[:] = [1, np.nan]
    values = file["u"][:]  # ORIGIN:nc:wind.nc:u
print(values[1])  # FROM:nc
"""
