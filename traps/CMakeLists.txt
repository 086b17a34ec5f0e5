find_package(zydis 4 REQUIRED CONFIG)
add_subdirectory(scan)

# What the reporter knows of instructions. None of it is loaded into the user's process.
add_library(fpe_decode STATIC
  execute.c follow.c follower.c influence.c lanes.c machine.c number.c operation.c overlay.c
  poison.c
  verdict.c)
target_link_libraries(fpe_decode PUBLIC Zydis::Zydis m)

foreach(name causes follow lanes)
  fpe_add_unit_test(${name} SOURCES tests/test_${name}.c tests/stopped.c LIBRARIES fpe_decode)
endforeach()
foreach(name advice generated verdicts)
  fpe_add_command_test(${name} tests/test_${name}.py)
endforeach()
