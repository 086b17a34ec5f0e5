find_package(zydis 4 REQUIRED CONFIG)

# What the reporter knows of instructions. None of it is loaded into the user's process.
add_library(fpe_decode STATIC machine.c)
target_link_libraries(fpe_decode PUBLIC Zydis::Zydis m)
