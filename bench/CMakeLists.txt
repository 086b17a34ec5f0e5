add_executable(robust-cost EXCLUDE_FROM_ALL robust_cost.c)
target_link_libraries(robust-cost PRIVATE fpe_headers m)
