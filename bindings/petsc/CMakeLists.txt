add_library(krylith_petsc)
add_library(krylith::petsc ALIAS krylith_petsc)
krylith_sources(krylith_petsc engine.cpp knowledge.cpp ksp_solve.cpp mirror.cpp options.cpp plug.cpp shell.cpp)
target_include_directories(krylith_petsc PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_petsc PUBLIC krylith_mpi PkgConfig::KRYLITH_PETSC)
set_target_properties(krylith_petsc PROPERTIES EXPORT_NAME petsc)
krylith_install_library(krylith_petsc krylithPetsc)

add_library(krylith_pc MODULE plugin.cpp)
target_link_libraries(krylith_pc PRIVATE krylith_petsc)
# PETSc closes its plugins before the process ends, and CUDA's handlers at exit would outlive it.
target_link_options(krylith_pc PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(krylith_pc PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
krylith_find_libraries_from(${CMAKE_INSTALL_LIBDIR} krylith_pc)
install(TARGETS krylith_pc LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
