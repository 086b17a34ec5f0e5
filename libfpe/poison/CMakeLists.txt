# libfpe.so and the poisoning, preloaded in its place.
add_library(fpe_poison SHARED allocators.c code.c entries.c heap.c large.c origins.c
                              stack.c ../x86_64/survey.c)
target_link_libraries(fpe_poison PRIVATE fpe_preload Zydis::Zydis)
set_target_properties(fpe_poison PROPERTIES SOVERSION 0)
install(TARGETS fpe_poison LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")

target_sources(fpe_library PRIVATE relaunch.c)
