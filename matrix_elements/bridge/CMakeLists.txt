# What the bridge shares with `fpe-me bench`.
add_library(fpeme_madevent STATIC
            agreement.c fortran.c library.c physics.c proc_card.c subprocess_plan.c
            subprocess_read.c)
target_link_libraries(fpeme_madevent PUBLIC fpeme_text fpeme m ${CMAKE_DL_LIBS})

add_library(fpeme_bridge SHARED bridge.c check.c symbols.c)
target_link_libraries(fpeme_bridge PRIVATE fpeme_madevent Threads::Threads)
# A tail call would write the last arguments back, into slots that the caller does not have.
target_compile_options(fpeme_bridge PRIVATE -fno-optimize-sibling-calls)
target_link_options(fpeme_bridge PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(fpeme_bridge PROPERTIES SOVERSION 0 INSTALL_RPATH "$ORIGIN")
install(TARGETS fpeme_bridge)
