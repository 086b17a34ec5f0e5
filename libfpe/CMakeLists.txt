# The record and the exchange, shared by the preload and the fpe command.
add_library(fpe_record STATIC record.c channel.c)
add_subdirectory(tests/robust)

# What `fpe run` shares with the preload.
set(shared_sources folder.c options.c program.c text.c)
add_library(fpe_options STATIC ${shared_sources})

# All that is loaded into the user's process. It needs libc only; stack.c opens libunwind.
add_library(fpe_preload OBJECT
  ${shared_sources} channel.c record.c
  capture.c defaults.c exec.c fallback.c fortran.c handler.c interface.c loader.c memory.c next.c
  process.c reporter.c shortcuts.c signals.c sites.c stack.c store.c thread.c timer.c watch.c
  ../traps/replay.c ../traps/resume.c ../traps/resume_x87.c ../traps/state.c
)
pkg_check_modules(LIBUNWIND REQUIRED libunwind)
file(RELATIVE_PATH library_to_commands "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_BINDIR}")
target_include_directories(fpe_preload PRIVATE ${LIBUNWIND_INCLUDE_DIRS})
target_compile_definitions(fpe_preload PRIVATE FPE_LIBRARY_TO_COMMAND="${library_to_commands}/fpe")
# It starts before any sanitizer's runtime, and its thread-local storage is read in signal handlers.
# It stays optimised in a debug build: some of its wrappers must leave no frame.
target_compile_options(fpe_preload PUBLIC -O2 -fno-sanitize=all -ftls-model=initial-exec)
target_link_options(fpe_preload PUBLIC -fno-sanitize=all "LINKER:-z,initfirst,-z,now,-z,nodelete,-z,defs"
                    LINKER:-Bsymbolic "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hidden.map")
target_link_libraries(fpe_preload PUBLIC ${CMAKE_DL_LIBS} pthread)

add_library(fpe_library SHARED)
target_link_libraries(fpe_library PRIVATE fpe_preload)
set_target_properties(fpe_library PROPERTIES OUTPUT_NAME fpe SOVERSION 0)
install(TARGETS fpe_library LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")

add_subdirectory(poison)

fpe_add_unit_test(preload_parsers SOURCES tests/test_parsers.c LIBRARIES fpe_options fpe_record)
foreach(name crashes jobs keep_going poison run unchanged)
  fpe_add_command_test(preload_${name} tests/test_${name}.py)
endforeach()
fpe_add_fuzz_test(options SOURCES tests/fuzz_options.c LIBRARIES fpe_options
                  ROUNDS 20000 SEEDS tests/seeds/options)
