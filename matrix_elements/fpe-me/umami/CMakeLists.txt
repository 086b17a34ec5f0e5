target_sources(fpe-me PRIVATE description.c topology.c umami.c)
target_link_libraries(fpe-me PRIVATE fpeme_family)
add_dependencies(fpe-me fpeme_umami)
