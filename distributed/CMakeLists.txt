add_library(krylith_mpi)
add_library(krylith::mpi ALIAS krylith_mpi)
krylith_sources(krylith_mpi
  matrix.cpp
  partition.cpp
  preconditioners.cpp
  ranks.cpp
  scatter.cpp)
target_include_directories(krylith_mpi PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_mpi PUBLIC krylith MPI::MPI_CXX)
set_target_properties(krylith_mpi PROPERTIES EXPORT_NAME mpi)
krylith_install_library(krylith_mpi krylithMpi)
