# Language, warnings and the layout of the build tree.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

add_compile_definitions(_GNU_SOURCE FPE_VERSION="${PROJECT_VERSION}")
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes>"
  "$<$<BOOL:${FPE_WERROR}>:-Werror>")

# Linkers differ in whether LD_LIBRARY_PATH comes before our own search path. It does.
add_link_options(LINKER:--enable-new-dtags)

if(FPE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(FPE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Private headers are included by their path from the root: "common/record.h".
include_directories("${PROJECT_SOURCE_DIR}")

# Copies a folder's public headers to build/include/fpe, and installs them.
function(fpe_publish_headers folder)
  file(GLOB headers CONFIGURE_DEPENDS "${folder}/*")
  foreach(header IN LISTS headers)
    get_filename_component(name "${header}" NAME)
    configure_file("${header}" "${PROJECT_BINARY_DIR}/include/fpe/${name}" COPYONLY)
  endforeach()
  install(FILES ${headers} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/fpe")
endfunction()
