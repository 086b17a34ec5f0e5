# What the hosts share with each other, and with fpe-me.
add_library(fpeme_hosts STATIC agreement.c bad_events.c option_words.c fbridge/library.c
            attached/routine.c madevent/compiled.c madevent/job.c madevent/matrix_file.c
            madevent/flavours.c madevent/likeness.c
            madevent/fortran.c madevent/physics.c madevent/proc_card.c madevent/subprocess_plan.c
            madevent/subprocess_read.c)
target_link_libraries(fpeme_hosts PUBLIC fpeme_base fpeme ${CMAKE_DL_LIBS})

add_library(fpeme_bridge SHARED fbridge/bridge.c fbridge/check.c fbridge/symbols.c
            attached/entry.c attached/events.c)
target_link_libraries(fpeme_bridge PRIVATE fpeme_hosts Threads::Threads)
# A tail call would write the last arguments back, into slots that the caller does not have.
target_compile_options(fpeme_bridge PRIVATE -fno-optimize-sibling-calls)
target_link_options(fpeme_bridge PRIVATE LINKER:-Bsymbolic-functions)
# An attached directory has copies of this and of the engine, which must find each other.
set_target_properties(fpeme_bridge PROPERTIES SOVERSION 0 INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS fpeme_bridge)

# Users' builds compile the hook. This is for its warnings.
add_library(fpeme_hook OBJECT attached/planted/hook.c)
target_compile_definitions(fpeme_hook PRIVATE LEGS=4 IS_VECTOR=1 LISTS=1 HELICITIES=16
                           "ROUTINES=X(1,__FILE__,__FILE__)")

add_subdirectory(umami)
