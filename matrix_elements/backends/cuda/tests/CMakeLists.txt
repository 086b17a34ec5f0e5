fpe_add_unit_test(cuda_nvrtc SOURCES test_nvrtc.c LIBRARIES fpeme_cuda)

find_path(FPE_CUDA_INCLUDE nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
fpe_add_unit_test(cuda_toolkit SOURCES toolkit_check.c LIBRARIES fpeme_cuda)
if(FPE_CUDA_INCLUDE)
  target_include_directories(test_cuda_toolkit SYSTEM PRIVATE "${FPE_CUDA_INCLUDE}")
endif()

# ---- The host's code, against stand-ins that have the real libraries' names ----

add_library(fpeme_emulator_linked STATIC ${emulator_sources})
add_dependencies(fpeme_emulator_linked fpeme_cuda)
target_link_libraries(fpeme_emulator_linked PUBLIC fpeme_base Threads::Threads ${CMAKE_DL_LIBS})

function(fpe_add_stand_in name library version)
  add_library(stand_in_${name} SHARED stand_in_${name}.c)
  target_link_libraries(stand_in_${name} PRIVATE fpeme_emulator_linked ${ARGN})
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/stand-in")
endfunction()
fpe_add_stand_in(driver cuda 1)
fpe_add_stand_in(nvrtc nvrtc 13 stand_in_driver)
set(stand_ins -Wl,--no-as-needed stand_in_nvrtc stand_in_driver)

fpe_add_unit_test(cuda_host SOURCES test_host.c compare.c LIBRARIES fpeme_test_support ${stand_ins})

add_executable(overflowing_plan overflowing_plan.c)
target_link_libraries(overflowing_plan PRIVATE fpeme_command ${stand_ins})
set_target_properties(overflowing_plan PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
fpe_add_command_test(cuda_commands test_commands.py)

# ---- The kernels, on a copy of the back end that has AddressSanitizer if the compiler does ----

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address)
check_c_source_compiles("#include <sanitizer/common_interface_defs.h>\nint main(void) { return 0; }"
                        FPE_HAS_ASAN)

list(TRANSFORM cuda_sources PREPEND ../)
add_library(fpeme_cuda_checked OBJECT ${cuda_sources} ${emulator_sources} linked_emulator.c
            ../../batch.c ../../cpu/cpu.c ../../../interface/process.c)
add_dependencies(fpeme_cuda_checked fpeme_cuda)
target_link_libraries(fpeme_cuda_checked PUBLIC fpeme_core ${CMAKE_DL_LIBS})
if(FPE_HAS_ASAN)
  target_compile_options(fpeme_cuda_checked PRIVATE -fsanitize=address -O1)
  target_link_options(fpeme_cuda_checked PUBLIC -fsanitize=address)
else()
  message(STATUS "No AddressSanitizer: the emulated device's tests run without it")
endif()

fpe_add_unit_test(cuda_emulator SOURCES test_emulator.c LIBRARIES fpeme_cuda_checked)
fpe_add_unit_test(cuda_emulated SOURCES test_emulated.c compare.c
                  LIBRARIES fpeme_cuda_checked fpeme_test_support)
fpe_add_unit_test(cuda_reference SOURCES ../../../tests/test_reference.c
                  LIBRARIES fpeme_cuda_checked fpeme_test_support)
target_compile_definitions(test_cuda_reference PRIVATE DEVICE=FPE_ME_CUDA_EMULATED)
