add_subdirectory(tests/differential)
add_subdirectory(tests/robust)

# All that is loaded into the user's process. It needs libc only.
add_library(fpe_preload OBJECT
  ${FPE_SIGNAL_SAFE_SOURCES}
  bindings.c
  lock.c
  mappings.c
  memory.c
  modules.c
  process.c
  defaults/classes.c
  defaults/excuses.c
  defaults/java.c
  defaults/rest.c
  symbols.c
  fault/activity.c
  fault/capture.c
  fault/fallback.c
  fault/handler.c
  fault/hot.c
  fault/later_hits.c
  fault/passed.c
  fault/precedents.c
  fault/python.c
  fault/reporter.c
  fault/shortcuts.c
  fault/sites.c
  fault/snapshot.c
  fault/store.c
  fault/tally.c
  fault/unwind.c
  interpose/arrivals.c
  interpose/deep.c
  interpose/exec.c
  interpose/flags.c
  interpose/fortran.c
  interpose/halting.c
  interpose/holds.c
  interpose/interface.c
  interpose/jumps.c
  interpose/loader.c
  interpose/masks.c
  interpose/next.c
  interpose/signals.c
  interpose/thread.c
  interpose/timer.c
  interpose/watch.c
  origins/ledger.c
  origins/made.c
  origins/names.c
  origins/origin.c
  origins/ways/cxx.c
  origins/ways/formats.c
  origins/ways/fortran/flang.c
  origins/ways/fortran/gfortran.c
  origins/ways/fortran/transfers.c
  origins/ways/hdf5.c
  origins/ways/mpi/datatypes.c
  origins/ways/mpi/receives.c
  origins/ways/mpi/requests.c
  origins/ways/netcdf.c
  origins/ways/numbers.c
  origins/ways/parsing.c
  origins/ways/passage.c
  origins/ways/printing.c
  origins/ways/program.c
  origins/ways/python.c
  origins/ways/texts.c
  origins/ways/ways.c
  origins/ways/words.c
  x86_64/gates.c
  x86_64/hot_stub.c
  patch/executable.c
  patch/patch.c
  patch/search.c
  x86_64/calls.c
  x86_64/context.c
  x86_64/origins/detour.c
  x86_64/origins/tagging.c
  x86_64/detours.c
  x86_64/frames.c
  x86_64/modes.c
  x86_64/replay.c
  x86_64/resume.c
  x86_64/state.c
  x86_64/stubs.c
  x86_64/x87/check.c
  x86_64/x87/encoding.c
  x86_64/x87/fault.c
  x86_64/x87/redo.c
  x86_64/x87/soft.c
  x86_64/x87/tripwire.c
  x86_64/x87/unmask.c
)
# Stubs call into these with the program's vector registers live.
set_source_files_properties(fault/hot.c fault/shortcuts.c x86_64/hot_stub.c x86_64/modes.c
                            ../common/origin.c fault/python.c origins/made.c origins/names.c
                            x86_64/origins/detour.c x86_64/origins/tagging.c
                            PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
file(RELATIVE_PATH library_to_commands "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_BINDIR}")
target_compile_definitions(fpe_preload PRIVATE FPE_LIBRARY_TO_COMMAND="${library_to_commands}/fpe")
# It starts before any sanitizer's runtime, and its thread-local storage is read in signal handlers.
# It stays optimised in a debug build: some of its wrappers must leave no frame.
target_compile_options(fpe_preload PUBLIC -O2 -fno-sanitize=all -ftls-model=initial-exec)
target_link_options(fpe_preload PUBLIC -fno-sanitize=all "LINKER:-z,initfirst,-z,now,-z,nodelete,-z,defs"
                    LINKER:-Bsymbolic "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hidden.map")
# A private copy of gcc's unwinder: no node can lack it, and the program holds none of its locks.
target_link_options(fpe_preload PUBLIC -static-libgcc LINKER:--wrap=dl_iterate_phdr,--wrap=abort)
target_link_libraries(fpe_preload PUBLIC ${CMAKE_DL_LIBS} pthread)

add_library(fpe_library SHARED)
target_link_libraries(fpe_library PRIVATE fpe_preload)
set_target_properties(fpe_library PROPERTIES OUTPUT_NAME fpe SOVERSION 0)
install(TARGETS fpe_library LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")

add_subdirectory(poison)
fpe_add_command_test(preload_deliberate tests/test_deliberate.py)
fpe_add_command_test(preload_hot tests/test_hot.py)
fpe_add_command_test(preload_x87 tests/test_x87.py)

fpe_add_command_test(preload_imports tests/test_imports.py)
foreach(name costs crashes defaults jobs keep_going losses modes no_reporter origins origins_generated poison poison_job run stopping surroundings unchanged)
  fpe_add_command_test(preload_${name} tests/test_${name}.py)
endforeach()
fpe_add_command_test(preload_ways tests/test_ways.py)
