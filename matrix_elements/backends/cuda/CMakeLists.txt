# The back end needs no CUDA to build: the driver and NVRTC are found when it runs.

# Kernel sources, in the order in which they are pasted together.
set(common libfpe/include/fpe/robust.h matrix_elements/plan/operations.h matrix_elements/backends/kernels/term.h
           matrix_elements/backends/cuda/device/arguments.h matrix_elements/backends/kernels/precision.h
           matrix_elements/backends/cuda/device/platform.h matrix_elements/backends/kernels/vertices.h
           matrix_elements/backends/kernels/rows.h
           matrix_elements/backends/kernels/states.h matrix_elements/backends/kernels/scaling.h
           matrix_elements/backends/kernels/choice.h
           matrix_elements/backends/cuda/device/items.h matrix_elements/backends/cuda/device/events.h)
set(tiled matrix_elements/backends/cuda/device/routines.h matrix_elements/backends/cuda/device/tiled.h)
set(prelude matrix_elements/backends/cuda/emulator/machine.h matrix_elements/backends/cuda/emulator/prelude.h)
set(embedded ${common} ${tiled} ${prelude})
list(TRANSFORM embedded PREPEND "${PROJECT_SOURCE_DIR}/")
string(REPLACE ";" "," common "${common}")
string(REPLACE ";" "," tiled "${tiled}")
string(REPLACE ";" "," prelude "${prelude}")
add_custom_command(OUTPUT embedded.h
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -DOUTPUT=embedded.h -DCOMMON=${common}
          -DTILED=${tiled} -DPRELUDE=${prelude} -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${embedded} VERBATIM)

set(cuda_sources cuda.c driver.c gpu.c layout.c nvrtc.c patches.c program.c routines.c runs.c source.c
                 staging.c statements.c)
file(GLOB emulator_sources CONFIGURE_DEPENDS emulator/*.c)
include_directories("${CMAKE_CURRENT_BINARY_DIR}")
add_compile_definitions(FPE_BUILD_COMPILER="${CMAKE_C_COMPILER}"
                        FPE_BUILD_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}"
                        FPE_EMULATOR_PATH="fpe/libfpeme_emulator.so")

add_library(fpeme_cuda STATIC ${cuda_sources} load_emulator.c embedded.h)
target_link_libraries(fpeme_cuda PUBLIC fpeme_core ${CMAKE_DL_LIBS})

add_library(fpeme_emulator MODULE ${emulator_sources})
add_dependencies(fpeme_emulator fpeme_cuda) # for embedded.h
target_link_libraries(fpeme_emulator PRIVATE fpeme_base Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fpeme_emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/fpe")
install(TARGETS fpeme_emulator DESTINATION "${CMAKE_INSTALL_LIBDIR}/fpe")

if(FPE_TESTS)
  add_subdirectory(tests)
endif()
