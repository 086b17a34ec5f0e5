pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

add_library(fpe_symbolize STATIC arena.c)
target_link_libraries(fpe_symbolize PUBLIC PkgConfig::LIBDW)
