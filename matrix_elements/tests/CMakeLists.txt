if(NOT FPE_TESTS)
  return()
endif()

add_library(fpeme_oracle STATIC oracle/colour.c oracle/diagrams.c oracle/oracle.c oracle/rules.c)
target_include_directories(fpeme_oracle PUBLIC ../include)
target_compile_options(fpeme_oracle PRIVATE $<$<C_COMPILER_ID:GNU>:-fcx-limited-range>)
target_link_libraries(fpeme_oracle PUBLIC m)

add_library(fpeme_test_support STATIC support.c)
target_link_libraries(fpeme_test_support PUBLIC fpeme_oracle fpeme_command PkgConfig::CMOCKA)

foreach(name closed_forms diagrams kinematics planner reference robustness)
  fpe_add_unit_test(me_${name} SOURCES test_${name}.c LIBRARIES fpeme_test_support Threads::Threads)
endforeach()
fpe_add_unit_test(me_text SOURCES test_text.c ../model/card.c LIBRARIES fpeme_test_support)

foreach(form igraph plain)
  add_library(stand_in_${form} SHARED madevent/stand_in.c)
  target_link_libraries(stand_in_${form} PRIVATE fpeme_oracle)
  set_target_properties(stand_in_${form} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endforeach()
target_compile_definitions(stand_in_igraph PRIVATE HAS_IGRAPH)

foreach(name bridge command fortran madevent)
  fpe_add_command_test(me_${name} test_${name}.py)
endforeach()
fpe_add_command_test(me_aarch64 test_aarch64.py)
