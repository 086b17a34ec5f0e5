# Gives Zydis::Zydis. Few systems have Zydis 4, so it may be built here, from Debian's source
# package, and linked in with none of its symbols exported.

option(FPE_SYSTEM_ZYDIS "Use the system's Zydis, if it has version 4" ON)
if(FPE_SYSTEM_ZYDIS)
  find_package(zydis 4 QUIET CONFIG)
endif()
if(TARGET Zydis::Zydis)
  return()
endif()

function(fpe_get_debian_source folder pool_path checksum)
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/lib/debian-source" ${pool_path} ${checksum}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE why
                  RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Zydis 4 is not installed, and its source is out of reach. ${why}")
  endif()
  set(${folder} "${path}" PARENT_SCOPE)
endfunction()

set(pins "${PROJECT_SOURCE_DIR}/packaging/bundle/debian.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${pins}")
foreach(name zydis zycore)
  file(STRINGS "${pins}" pin REGEX "^pool/.*/${name}")
  separate_arguments(pin)
  fpe_get_debian_source(${name}_source ${pin})
endforeach()

file(GLOB zydis_files "${zydis_source}/src/*.c")
foreach(name Allocator String Vector) # all that it uses of Zycore
  list(APPEND zydis_files "${zycore_source}/src/${name}.c")
endforeach()
add_library(zydis STATIC ${zydis_files})
add_library(Zydis::Zydis ALIAS zydis)
target_include_directories(zydis SYSTEM PUBLIC "${zydis_source}/include" "${zycore_source}/include")
target_include_directories(zydis PRIVATE "${zydis_source}/src")
target_compile_definitions(zydis PUBLIC ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD)
target_compile_options(zydis PRIVATE -w -fno-sanitize=all)
