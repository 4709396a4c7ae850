find_package(Eigen3 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# The tests start Kokkos the same way.
add_library(krylith_host_runtime OBJECT host_runtime.cpp)
target_include_directories(krylith_host_runtime PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_host_runtime PUBLIC krylith)
if(KRYLITH_WITH_KOKKOS)
  target_link_libraries(krylith_host_runtime PRIVATE krylith::kokkos)
endif()

add_executable(krylith_program main.cpp)
krylith_sources(krylith_program
  choice.cpp
  generate.cpp
  info.cpp
  input.cpp
  models.cpp
  multiply.cpp
  output.cpp
  patterns.cpp
  plot/plots.cpp
  plot/svg.cpp
  solve.cpp
  solvers.cpp)
krylith_sources(krylith_program
  bench/dense.cpp
  bench/dense_data.cpp
  bench/eigen_baseline.cpp
  bench/results.cpp
  bench/solve.cpp
  bench/spmv.cpp
  bench/textbook.cpp
  bench/workload.cpp)
if(KRYLITH_WITH_CUDA)
  krylith_sources(krylith_program bench/cusparse.cpp bench/dense_vendor.cpp bench/vendor.cpp)
  target_sources(krylith_program PRIVATE bench/textbook_cuda.cu)
endif()
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS KRYLITH_VERSION="${PROJECT_VERSION}")
set_target_properties(krylith_program PROPERTIES
  OUTPUT_NAME krylith
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)
# Header-only fmt, so that the program needs nothing but CUDA, BLAS and zlib where it is copied to.
target_link_libraries(krylith_program PRIVATE
  krylith_host_runtime krylith_recipes CLI11::CLI11 Eigen3::Eigen fmt::fmt-header-only
  nlohmann_json::nlohmann_json Threads::Threads)
install(TARGETS krylith_program)
