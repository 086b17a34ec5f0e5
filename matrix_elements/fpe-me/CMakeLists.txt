# What the subcommands share, with the tests too.
add_library(fpeme_command STATIC command.c event_reader.c sample.c)
target_link_libraries(fpeme_command PUBLIC fpeme_hosts fpeme_sampling)

add_executable(fpe-me
               main.c eval.c info.c stress.c bench.c bench_peer.c selftest.c input.c peak.c
               attach/attach.c attach/detach.c attach/files.c attach/originals.c
               xsec/xsec.c xsec/cuts.c xsec/poles.c xsec/vegas.c)
target_link_libraries(fpe-me PRIVATE fpeme_command)
add_subdirectory(umami)
fpe_add_command_test(me_xsec xsec/test_xsec.py)
add_dependencies(fpe-me fpeme_bridge fpeme_emulator)
set_source_files_properties(peak.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
set(planted "${PROJECT_SOURCE_DIR}/matrix_elements/hosts/attached/planted")
set_source_files_properties(attach/attach.c PROPERTIES COMPILE_DEFINITIONS PLANTED_SOURCES="${planted}"
                            OBJECT_DEPENDS "${planted}/hook.c;${planted}/hook.h;${planted}/hook.mk")

find_package(ZLIB)
if(ZLIB_FOUND)
  target_compile_definitions(fpe-me PRIVATE FPE_HAVE_ZLIB)
  target_link_libraries(fpe-me PRIVATE ZLIB::ZLIB)
endif()

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(fpe-me PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS fpe-me)
