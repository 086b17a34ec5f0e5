# find_package(libfpe) gives:
#
#   libfpe::headers   fpe/robust.h and fpe/fpe.h, which need no library
#   libfpe::fpeme     the matrix-element engine
#   libfpe::fpe       the fpe command
#
#   fpe_add_test(NAME name COMMAND command... [OPTIONS option...] [WORKING_DIRECTORY folder])
#
# adds a test that runs under `fpe run OPTIONS`, and fails on any finding. The command may name an
# executable target. Records go to fpe-records in the build tree, for `fpe report`.

include("${CMAKE_CURRENT_LIST_DIR}/libfpe-targets.cmake")

function(fpe_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT arg_NAME OR NOT DEFINED arg_COMMAND OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: fpe_add_test(NAME name COMMAND command... [OPTIONS option...])")
  endif()
  if(NOT TARGET libfpe::fpe)
    message(FATAL_ERROR "fpe_add_test needs the fpe command, and this libfpe is the engine alone")
  endif()
  if(NOT arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  list(GET arg_COMMAND 0 program)
  if(TARGET "${program}")
    string(REGEX REPLACE "^[^;]+(.*)" "$<TARGET_FILE:${program}>\\1" arg_COMMAND "${arg_COMMAND}")
  endif()
  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
           COMMAND libfpe::fpe run --out "${CMAKE_BINARY_DIR}/fpe-records" ${arg_OPTIONS}
                   -- ${arg_COMMAND})
endfunction()
