add_executable(fpe
  cases.c
  explain.c
  main.c
  report.c
  symbolize.c
  scan.c
)
target_link_libraries(fpe PRIVATE fpe_catalog fpe_report fpe_scan)
install(TARGETS fpe RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
