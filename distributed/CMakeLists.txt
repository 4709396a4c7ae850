add_library(krylith_mpi STATIC)
add_library(krylith::mpi ALIAS krylith_mpi)
krylith_sources(krylith_mpi
  halo.cpp
  matrix.cpp
  partition.cpp
  preconditioners.cpp
  ranks.cpp
  scatter.cpp)
target_include_directories(krylith_mpi PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_mpi PUBLIC krylith MPI::MPI_CXX)
set_target_properties(krylith_mpi PROPERTIES EXPORT_NAME mpi POSITION_INDEPENDENT_CODE ON)
install(TARGETS krylith_mpi EXPORT krylithMpi)
install(EXPORT krylithMpi NAMESPACE krylith:: DESTINATION ${package_dir})
