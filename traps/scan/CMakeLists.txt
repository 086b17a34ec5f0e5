pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

add_library(fpe_scan STATIC
  deliberate.c flush.c function.c hoisted.c image.c interpret.c scan.c stale.c value.c)
target_link_libraries(fpe_scan PUBLIC fpe_decode Zydis::Zydis PkgConfig::LIBELF)

fpe_add_command_test(scan tests/test_scan.py)
