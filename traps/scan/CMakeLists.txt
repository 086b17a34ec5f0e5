pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

add_library(fpe_scan STATIC
  scan.c value.c x86_64/deliberate.c x86_64/flush.c x86_64/function.c x86_64/hoisted.c
  x86_64/image.c x86_64/interpret.c x86_64/stale.c)
target_link_libraries(fpe_scan PUBLIC fpe_decode Zydis::Zydis PkgConfig::LIBELF)

# What the reporter reads from the code around a fault.
target_sources(fpe_scan PRIVATE routine.c x86_64/concrete.c x86_64/opened.c x86_64/retrace.c)
target_link_libraries(fpe_scan PRIVATE ${CMAKE_DL_LIBS})

fpe_add_command_test(scan tests/test_scan.py)
