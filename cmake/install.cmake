include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/krylith)

# Lets an installed target find Krylith's shared libraries from its own `folder`, wherever the
# prefix moves to, and the others where they were at the link.
function(krylith_find_libraries_from folder target)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH way ${folder} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(BUILD_SHARED_LIBS)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${way})
  endif()
endfunction()

# A C++ library, static or shared. Its binary interface changes with each minor release.
function(krylith_install_library target exports)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  krylith_find_libraries_from(${CMAKE_INSTALL_LIBDIR} ${target})
  install(TARGETS ${target} EXPORT ${exports})
  install(EXPORT ${exports} NAMESPACE krylith:: DESTINATION ${package_dir})
endfunction()

if(KRYLITH_SANITIZE)
  target_link_options(krylith INTERFACE -fsanitize=address -fsanitize=undefined)
endif()
krylith_install_library(krylith krylithTargets)
install(DIRECTORY include/krylith TYPE INCLUDE)

configure_package_config_file(cmake/krylithConfig.cmake.in krylithConfig.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(krylithConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/krylithConfig.cmake
              ${PROJECT_BINARY_DIR}/krylithConfigVersion.cmake cmake/lapack_width.cmake cmake/optional.cmake cmake/mpi.cmake cmake/tbb.cmake
        DESTINATION ${package_dir})
