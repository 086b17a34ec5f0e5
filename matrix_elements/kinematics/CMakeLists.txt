target_sources(fpeme PRIVATE lorentz.c momenta.c rambo.c random.c)

# Ways of drawing events that only fpe-me and the tests use.
add_library(fpeme_sampling STATIC channel_map.c extreme.c momenta.c)
target_link_libraries(fpeme_sampling PUBLIC fpeme fpe_headers m)
