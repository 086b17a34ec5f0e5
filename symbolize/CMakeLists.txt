pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED) # the demangler of gcc and binutils

add_library(fpe_symbolize STATIC
  arena.c
  calls.c
  debugfile.c
  describe.c
  installed.c
  location.c
  log.c
  module.c
  names.c
  placement.c
  scope.c
  stack.c
  variables.c
)
target_link_libraries(fpe_symbolize
  PUBLIC PkgConfig::LIBDW fpe_record
  PRIVATE fpe_decode ZLIB::ZLIB "${IBERTY_LIBRARY}")

fpe_add_command_test(symbolize_frames tests/test_frames.py)
fpe_add_command_test(symbolize_log tests/test_log.py)
fpe_add_fuzz_test(logs SOURCES tests/fuzz_logs.c LIBRARIES fpe_symbolize
                  ROUNDS 300 SEEDS tests/seeds/backtrace.log)
