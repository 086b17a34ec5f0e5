add_executable(fpe
  explain.c
  main.c
  report.c
  symbolize.c
)
target_link_libraries(fpe PRIVATE fpe_report)
install(TARGETS fpe RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
