include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/krylith)

if(KRYLITH_SANITIZE)
  target_link_options(krylith INTERFACE -fsanitize=address -fsanitize=undefined)
endif()
install(TARGETS krylith EXPORT krylithTargets)
install(DIRECTORY include/krylith TYPE INCLUDE)
install(EXPORT krylithTargets NAMESPACE krylith:: DESTINATION ${package_dir})

configure_package_config_file(cmake/krylithConfig.cmake.in krylithConfig.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(krylithConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/krylithConfig.cmake
              ${PROJECT_BINARY_DIR}/krylithConfigVersion.cmake cmake/kokkos.cmake cmake/mpi.cmake
        DESTINATION ${package_dir})
