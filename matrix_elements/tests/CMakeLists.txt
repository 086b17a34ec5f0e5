if(NOT FPE_TESTS)
  return()
endif()

add_library(fpeme_oracle STATIC oracle/colour.c oracle/forest.c oracle/oracle.c oracle/rules.c)
target_include_directories(fpeme_oracle PUBLIC ../include)
target_compile_options(fpeme_oracle PRIVATE $<$<C_COMPILER_ID:GNU>:-fcx-limited-range>)
target_link_libraries(fpeme_oracle PUBLIC m)

add_library(fpeme_test_support STATIC support.c)
target_link_libraries(fpeme_test_support PUBLIC fpeme_oracle fpeme_command PkgConfig::CMOCKA)

foreach(name closed_forms diagrams extras kinematics planner reference robustness subprocesses syntax)
  fpe_add_unit_test(me_${name} SOURCES test_${name}.c LIBRARIES fpeme_test_support Threads::Threads)
endforeach()
fpe_add_unit_test(me_text SOURCES test_text.c LIBRARIES fpeme_test_support fpeme_core)
fpe_add_unit_test(me_strategies SOURCES test_strategies.c LIBRARIES fpeme_command fpeme_core)
target_compile_definitions(test_me_strategies PRIVATE TOY_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/ufo/toy")

foreach(form flavours igraph plain)
  add_library(stand_in_${form} SHARED madevent/stand_in.c)
  target_link_libraries(stand_in_${form} PRIVATE fpeme_oracle)
  set_target_properties(stand_in_${form} PROPERTIES NO_SONAME ON # like cudacpp's
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endforeach()
target_compile_definitions(stand_in_igraph PRIVATE HAS_IGRAPH)
target_compile_definitions(stand_in_flavours PRIVATE HAS_FLAVOURS)

foreach(name aarch64 attach bridge bridge_physics bridge_processes command compilers fortran madevent processes
        stock_madgraph ufo)
  fpe_add_command_test(me_${name} test_${name}.py)
endforeach()

fpe_add_fuzz_test(process SOURCES fuzz_process.c LIBRARIES fpeme_core
                  ROUNDS 5000 SEEDS seeds/bosons.process seeds/chain.process seeds/many.process
                  seeds/orders.process seeds/script.process seeds/squared.process seeds/weighted.process)
fpe_add_fuzz_test(card SOURCES fuzz_card.c LIBRARIES fpeme fpeme_core
                  ROUNDS 3000 SEEDS seeds/card.dat)
fpe_add_fuzz_test(events SOURCES fuzz_events.c LIBRARIES fpeme_command
                  ROUNDS 10000 SEEDS seeds/events.txt seeds/events.lhe)
set(sample "${CMAKE_CURRENT_SOURCE_DIR}/madevent/SubProcesses/P1_uux_ttxg")
file(GLOB sample_files "${sample}/*" "${sample}/../*.inc")
fpe_add_fuzz_test(subprocess SOURCES fuzz_subprocess.c LIBRARIES fpeme_hosts
                  ROUNDS 200 SEEDS ${sample_files})
target_compile_definitions(fuzz_subprocess PRIVATE SAMPLE_DIRECTORY="${sample}")
