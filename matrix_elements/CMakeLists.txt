fpe_publish_headers(include/fpe)

find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS C)

add_library(fpeme_base STATIC base/cache.c base/decimal.c base/error.c base/lines.c base/pool.c)
target_include_directories(fpeme_base PUBLIC include)
target_link_libraries(fpeme_base PUBLIC fpe_headers m)

# Compiles files into `source`, as the texts of a header.
function(fpe_embed source header)
  string(REPLACE ";" "," files "${ARGN}")
  add_custom_command(OUTPUT ${header}
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" -DOUTPUT=${header}
            -P "${CMAKE_CURRENT_SOURCE_DIR}/model/embed.cmake"
    DEPENDS model/embed.cmake ${ARGN} VERBATIM)
  set_property(SOURCE ${source} PROPERTY INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# The reader of UFO models is part of the library, so it is found wherever that is.
set(reader ufo_tensor ufo_colour ufo_lorentz ufo_objects ufo_formulas ufo_reader)
list(TRANSFORM reader REPLACE ".+" "${PROJECT_SOURCE_DIR}/python/ufo/\\0.py")
fpe_embed(model/ufo/folder.c ufo_reader.h ${reader})
fpe_embed(model/standard_model.c standard_model_text.h "${CMAKE_CURRENT_SOURCE_DIR}/model/standard.model")

# The planner and the CPU back end. Tests of their insides link this too.
add_library(fpeme_core STATIC
  backends/batch.c backends/cpu/blocks.c backends/cpu/bundles.c
  backends/cpu/cpu.c backends/cpu/dispatch.c
  backends/cpu/followers.c backends/cpu/ladder.c backends/cpu/slots.c backends/cpu/steps.c
  backends/tasks.c colour/flow.c colour/matrix.c
  interface/veto.c model/model.c model/slha.c model/standard_model.c
  model/card.c model/load.c model/ufo/complex_masses.c model/ufo/folder.c model/ufo/formula.c
  model/ufo/parse.c model/ufo/restriction.c model/ufo/values.c standard_model_text.h ufo_reader.h
  plan/amplitudes.c plan/columns.c plan/currents.c plan/densities.c plan/diagrams.c plan/factors.c
  plan/feynman.c plan/graph.c plan/images.c plan/mirror.c plan/monomials.c plan/numbering.c
  plan/plan.c plan/polarised.c plan/range.c plan/rows.c plan/schedule.c plan/strategy.c
  plan/structures.c plan/windows.c plan/zeros.c
  process/balance.c process/chain.c process/charges.c process/commands.c process/constraints.c
  process/default_orders.c process/multiparticles.c process/orders.c process/skeleton.c
  process/squares.c process/survey.c process/syntax.c process/tokens.c process/variants.c)
target_link_libraries(fpeme_core PUBLIC fpeme_base Threads::Threads
                      $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C>)

# Builds backends/cpu/kernel.c for one instruction set, whose registers have `bytes`.
function(fpe_add_kernels isa bytes)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "FLAGS;PRECISIONS")
  foreach(precision double mixed float ${arg_PRECISIONS})
    set(name kernel_${isa}_${precision})
    string(TOUPPER ${precision} upper)
    add_library(${name} OBJECT backends/cpu/kernel.c)
    target_include_directories(${name} PRIVATE include)
    target_link_libraries(${name} PRIVATE fpe_headers)
    target_compile_definitions(${name} PRIVATE KERNEL_NAME=${name} KERNEL_BYTES=${bytes}
                               KERNEL_${upper} KERNEL_PRECISION=FPE_ME_${upper})
    # The vectors are explicit. A vectoriser could only add lanes that hold no event.
    # Sums keep their order, or an unrolled loop could round one tile otherwise than the next.
    target_compile_options(${name} PRIVATE ${arg_FLAGS} -ffp-contract=fast -fno-math-errno
                           -fno-tree-vectorize -fno-tree-slp-vectorize -fno-associative-math)
    # Lines only: following the variables through the unrolled loops takes over a third of the build.
    target_compile_options(${name} PRIVATE $<$<CONFIG:RelWithDebInfo>:-g1>)
    target_sources(fpeme_core PRIVATE $<TARGET_OBJECTS:${name}>)
  endforeach()
endfunction()

fpe_add_kernels(scalar 0 PRECISIONS extended)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  fpe_add_kernels(sse4 16 FLAGS -msse4.2)
  fpe_add_kernels(avx2 32 FLAGS -mavx2 -mfma)
  # Without AVX512BW, which every such processor has, gcc 8 emits a move that does not exist.
  fpe_add_kernels(avx512 64 FLAGS -mavx512f -mavx512dq -mavx512vl -mfma
                  $<$<VERSION_LESS:$<C_COMPILER_VERSION>,9>:-mavx512bw>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  fpe_add_kernels(neon 16)
endif()

add_library(fpeme SHARED interface/matching.c interface/process.c interface/subprocesses.c model/load.c)
target_include_directories(fpeme PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(fpeme PRIVATE fpeme_cuda)
set_target_properties(fpeme PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS fpeme EXPORT libfpe)

add_subdirectory(kinematics)
add_subdirectory(hosts)
add_subdirectory(fpe-me)
add_subdirectory(tests)
add_subdirectory(backends/cuda)
