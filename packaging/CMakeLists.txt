# What an installation has besides programs and libraries, and the packages. Every path in these
# files is relative to the file itself, so that the prefix can move.

include(CMakePackageConfigHelpers)
set(config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/libfpe")
write_basic_package_version_file(libfpe-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT libfpe NAMESPACE libfpe:: FILE libfpe-targets.cmake DESTINATION "${config_folder}")
install(FILES libfpe-config.cmake "${CMAKE_CURRENT_BINARY_DIR}/libfpe-config-version.cmake"
        DESTINATION "${config_folder}")

file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
function(fpe_install_pkg_config name description libraries)
  configure_file(pkg-config.pc.in ${name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.pc"
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

# A command's manual page and completion both come from its --help.
function(fpe_install_command name)
  install(FILES completion.bash RENAME ${name}
          DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  add_custom_command(OUTPUT ${name}.1 DEPENDS ${name} ${name}.1.in write-man-page.cmake VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:${name}>" "-DVERSION=${PROJECT_VERSION}"
            "-DTEMPLATE=${CMAKE_CURRENT_SOURCE_DIR}/${name}.1.in" "-DOUTPUT=${name}.1"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/write-man-page.cmake")
  add_custom_target(${name}_man_page ALL DEPENDS ${name}.1)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endfunction()

fpe_install_pkg_config(libfpe "fpe/robust.h and fpe/fpe.h, which need no library" "")
if(FPE_TOOLKIT)
  fpe_install_command(fpe)
  install(PROGRAMS fpe-ci TYPE BIN)
endif()
if(FPE_ENGINE)
  fpe_install_pkg_config(libfpeme "Tree-level matrix elements"
                         "-L\${libdir} -Wl,-rpath,\${libdir} -lfpeme")
  fpe_install_command(fpe-me)
endif()
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC PATTERN __pycache__ EXCLUDE)

if(FPE_ENGINE)
  add_library(fpeme_openmp STATIC EXCLUDE_FROM_ALL bundle/openmp.c)
  target_link_libraries(fpeme_openmp PRIVATE pthread ${CMAKE_DL_LIBS})
endif()
if(FPE_BUNDLE)
  set_target_properties(OpenMP::OpenMP_C PROPERTIES INTERFACE_LINK_LIBRARIES fpeme_openmp)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The libfpe authors")
set(CPACK_PACKAGE_VENDOR "The libfpe authors")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(FPE_TOOLKIT)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc, g++, gfortran, clang") # for `fpe cases run`
endif()
set(CPACK_OUTPUT_CONFIG_FILE "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
include(CPack)

if(FPE_TOOLKIT AND FPE_ENGINE AND NOT FPE_SANITIZE)
  fpe_add_command_test(installed tests/test_installed.py)
  fpe_add_command_test(scripts tests/test_scripts.py)
  fpe_add_command_test(manual tests/test_manual.py)
endif()
