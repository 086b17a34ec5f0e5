fpe_add_unit_test(robust_ways SOURCES check.c ways.c LIBRARIES fpe_headers)
set_source_files_properties(check.c PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(ways.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)

fpe_add_unit_test(robust_all_floats SOURCES test_all_floats.c LIBRARIES fpe_headers)
set_source_files_properties(test_all_floats.c PROPERTIES
                            COMPILE_OPTIONS "-O3;-ffast-math;-fno-builtin")

fpe_add_command_test(robust test_robust.py)
