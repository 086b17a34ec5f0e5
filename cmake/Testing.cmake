# Registers tests with CTest. These functions do nothing unless FPE_TESTS is on.

if(FPE_TESTS)
  enable_testing()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  # cmocka 2 deprecates assertions whose successors cmocka 1 lacks.
  target_compile_options(PkgConfig::CMOCKA INTERFACE -Wno-deprecated-declarations)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  # What was found may be a wrapper, such as pyenv's, that takes ten times as long to start.
  execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import sys; print(sys.executable, end='')"
                  OUTPUT_VARIABLE test_python)
endif()

function(fpe_set_test_environment name)
  set(environment
      "FPE_SOURCE_DIR=${PROJECT_SOURCE_DIR}" "FPE_BUILD_DIR=${PROJECT_BINARY_DIR}"
      "PYTHONPATH=${PROJECT_SOURCE_DIR}/scripts/lib" PYTHONDONTWRITEBYTECODE=1
      "FPE_ME_CACHE=${PROJECT_BINARY_DIR}/tests/kernels")
  if(FPE_SANITIZE) # A preloaded bridge comes before the sanitizer's runtime.
    list(APPEND environment ASAN_OPTIONS=verify_asan_link_order=0
         "FPE_ENGINE_FLAGS=-fsanitize=address,undefined")
  endif()
  set_tests_properties(${name} PROPERTIES
                       ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# fpe_add_unit_test(NAME SOURCES file... [LIBRARIES target...]): a cmocka program.
function(fpe_add_unit_test name)
  if(NOT FPE_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CMOCKA m)
  set_target_properties(test_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND test_${name})
  fpe_set_test_environment(${name})
endfunction()

# fpe_add_command_test(NAME FILE): a Python unittest file that drives the built commands.
function(fpe_add_command_test name file)
  if(NOT FPE_TESTS)
    return()
  endif()
  add_test(NAME ${name} COMMAND "${test_python}" "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  fpe_set_test_environment(${name})
endfunction()

# fpe_add_fuzz_test(NAME SOURCES file... LIBRARIES target... ROUNDS count SEEDS file...): a fuzz
# target, which CTest runs on so many fixed mutations of each seed. With FPE_FUZZ, libFuzzer drives it.
function(fpe_add_fuzz_test name)
  if(NOT FPE_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ROUNDS" "SOURCES;LIBRARIES;SEEDS")
  add_executable(fuzz_${name} ${arg_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(fuzz_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  if(FPE_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    file(COPY ${arg_SEEDS} DESTINATION "${PROJECT_BINARY_DIR}/corpus/${name}")
  else()
    target_sources(fuzz_${name} PRIVATE "${PROJECT_SOURCE_DIR}/scripts/lib/mutate.c")
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${arg_ROUNDS} ${arg_SEEDS}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    fpe_set_test_environment(fuzz_${name})
  endif()
endfunction()
