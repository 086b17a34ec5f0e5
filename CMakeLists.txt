cmake_minimum_required(VERSION 3.18)
project(libfpe VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Floating-point exception diagnostics and a trap-free matrix-element engine")

set(on_x86_64 OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(on_x86_64 ON)
endif()
option(FPE_TOOLKIT "Build libfpe.so and fpe (x86-64 Linux)" ${on_x86_64})
option(FPE_ENGINE "Build the matrix-element engine" ON)
option(FPE_TESTS "Build the tests (needs cmocka and Python 3)" OFF)
option(FPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FPE_FUZZ "Link the fuzz targets with libFuzzer (needs clang, FPE_TESTS and FPE_SANITIZE)" OFF)
option(FPE_WERROR "Treat compiler warnings as errors" OFF)
option(FPE_BUNDLE "Build for scripts/package, which adds the libraries" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Testing.cmake)

# fpe/robust.h is all that the engine takes from the toolkit.
add_library(fpe_headers INTERFACE)
target_include_directories(fpe_headers INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libfpe/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(fpe_headers PROPERTIES EXPORT_NAME headers)
install(TARGETS fpe_headers EXPORT libfpe)
fpe_publish_headers(libfpe/include/fpe)

if(FPE_TOOLKIT)
  find_package(PkgConfig REQUIRED)
  include(cmake/Zydis.cmake)
  add_subdirectory(common)
  add_subdirectory(libfpe)
  add_subdirectory(symbolize)
  add_subdirectory(traps)
  add_subdirectory(report)
  add_subdirectory(cli)
  add_subdirectory(cases)
  add_subdirectory(bench)
endif()
if(FPE_ENGINE)
  find_package(OpenMP COMPONENTS C) # here, so that packaging/ can change what it links
  add_subdirectory(matrix_elements)
  add_subdirectory(python)
endif()
add_subdirectory(packaging)
fpe_add_command_test(layers scripts/tests/test_layers.py)
