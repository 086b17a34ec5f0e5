# The binding is in lib/python, in the build and in an installation. The wheel moves it to pip's place.
file(GLOB binding CONFIGURE_DEPENDS libfpe/*.py libfpe/py.typed)
foreach(file IN LISTS binding)
  get_filename_component(name "${file}" NAME)
  configure_file("${file}" "${PROJECT_BINARY_DIR}/lib/python/libfpe/${name}" COPYONLY)
endforeach()
install(FILES ${binding} DESTINATION "${CMAKE_INSTALL_LIBDIR}/python/libfpe")

if(NOT FPE_SANITIZE) # whose runtime must be the first library of a program
  fpe_add_command_test(python tests/test_binding.py)
endif()
