add_executable(fpe
  main.c
)
target_link_libraries(fpe PRIVATE fpe_symbolize)
install(TARGETS fpe RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
