find_package(Threads REQUIRED)
add_library(fpe_catalog STATIC catalog.c trial.c)
target_link_libraries(fpe_catalog PUBLIC fpe_report Threads::Threads)

file(GLOB case_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */case.*)
foreach(file IN LISTS case_files)
  configure_file("${file}" "${PROJECT_BINARY_DIR}/share/libfpe/cases/${file}" COPYONLY)
  get_filename_component(name "${file}" DIRECTORY)
  install(FILES "${file}" DESTINATION "share/libfpe/cases/${name}")
endforeach()

fpe_add_command_test(cases tests/test_cases.py)
