add_library(fpeme_family STATIC family.c)
target_link_libraries(fpeme_family PUBLIC fpeme_hosts)

# `fpe-me umami` copies it, with the engine beside it. The copies must not share a soname.
add_library(fpeme_umami MODULE plans.c request.c resident.c symbols.c ../../backends/cuda/driver.c)
target_link_libraries(fpeme_umami PRIVATE fpeme_family Threads::Threads)
set_target_properties(fpeme_umami PROPERTIES INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS fpeme_umami DESTINATION "${CMAKE_INSTALL_LIBDIR}")

if(NOT FPE_SANITIZE) # whose runtime must be the first library of a program
  fpe_add_command_test(umami tests/test_umami.py)
  fpe_add_command_test(umami_card tests/test_umami_card.py)
  fpe_add_command_test(madspace tests/test_madspace.py)
endif()
