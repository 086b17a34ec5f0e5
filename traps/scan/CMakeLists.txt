pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

add_library(fpe_scan STATIC
  scan.c value.c x86_64/deliberate.c x86_64/flush.c x86_64/function.c x86_64/hoisted.c
  x86_64/image.c x86_64/interpret.c x86_64/stale.c)
target_link_libraries(fpe_scan PUBLIC fpe_decode Zydis::Zydis PkgConfig::LIBELF)

fpe_add_command_test(scan tests/test_scan.py)
