add_subdirectory(scan)

# What the reporter knows of instructions. None of it is loaded into the user's process.
add_library(fpe_decode STATIC
  verdict/verdict.c
  x86_64/classes.c
  x86_64/code.c
  x86_64/dummy.c
  x86_64/execute.c
  x86_64/follow.c
  x86_64/guard.c
  x86_64/lanes.c
  x86_64/lowering.c
  x86_64/late.c
  x86_64/machine.c
  x86_64/maker.c
  x86_64/meaning.c
  x86_64/operation.c
  x86_64/trace/graph.c
  x86_64/trace/history.c
  x86_64/trace/moves.c
  x86_64/trace/past.c
  x86_64/trace/terms.c
  x86_64/trace/trace.c
)
target_link_libraries(fpe_decode PUBLIC fpe_symbolize)

foreach(name causes follow lanes rules)
  fpe_add_unit_test(${name} SOURCES tests/test_${name}.c tests/stopped.c LIBRARIES fpe_decode)
endforeach()
foreach(name advice generated later_hits verdicts)
  fpe_add_command_test(${name} tests/test_${name}.py)
endforeach()
