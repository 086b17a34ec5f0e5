add_executable(fpe
  cases.c
  child.c
  env.c
  explain.c
  launch.c
  main.c
  proc.c
  repeated_input.c
  report.c
  run.c
  run_folder.c
  stragglers.c
  symbolize.c
  scan.c
  search.c
)
target_link_libraries(fpe PRIVATE fpe_catalog fpe_report fpe_scan)
target_compile_definitions(fpe PRIVATE FPE_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
add_dependencies(fpe fpe_library fpe_poison)
install(TARGETS fpe EXPORT libfpe RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")

fpe_add_command_test(env tests/test_env.py)
