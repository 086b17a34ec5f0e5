pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(LIBZSTD REQUIRED IMPORTED_TARGET libzstd)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} REQUIRED) # to demangle

add_library(fpe_symbolize STATIC
  debugfile.c
  describe.c
  values/eigen.c
  values/element.c
  generated.c
  values/location.c
  log.c
  module.c
  names.c
  ownership.c
  placement.c
  scope.c
  values/specials.c
  values/storage.c
  symbolizer.c
  values/types.c
  unpacked.c
  values/variables.c
  values/visible.c
  zstd.c
  x86_64/calls.c
  x86_64/decode.c
)
target_link_libraries(fpe_symbolize
  PUBLIC PkgConfig::LIBDW Zydis::Zydis fpe_common
  PRIVATE ZLIB::ZLIB PkgConfig::LIBZSTD "${IBERTY_LIBRARY}" ${CMAKE_DL_LIBS})

fpe_add_command_test(symbolize_cells tests/test_cells.py)
fpe_add_command_test(symbolize_cells_generated tests/test_cells_generated.py)
fpe_add_command_test(symbolize_frames tests/test_frames.py)
fpe_add_command_test(symbolize_log tests/test_log.py)
fpe_add_command_test(symbolize_unpacked tests/test_unpacked.py)
fpe_add_fuzz_test(logs SOURCES tests/fuzz_logs.c LIBRARIES fpe_symbolize
                  ROUNDS 300 SEEDS tests/seeds/backtrace.log)
