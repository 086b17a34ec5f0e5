# What both sides share. These are async-signal-safe, and the preload compiles them too.
set(signal_safe channel.c folder.c libraries.c options.c origin.c program.c provenance.c)
list(APPEND signal_safe poison.c presence.c record.c text.c follow/overlay.c
     x86_64/emulation.c x86_64/follower.c x86_64/influence.c x86_64/registers.c)
list(TRANSFORM signal_safe PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(FPE_SIGNAL_SAFE_SOURCES ${signal_safe} PARENT_SCOPE)

add_library(fpe_common STATIC ${signal_safe} arena.c installed.c number.c path.c)
target_link_libraries(fpe_common PUBLIC m)

fpe_add_unit_test(common_parsers SOURCES tests/test_parsers.c LIBRARIES fpe_common)
fpe_add_fuzz_test(options SOURCES tests/fuzz_options.c LIBRARIES fpe_common
                  ROUNDS 20000 SEEDS tests/seeds/options)
