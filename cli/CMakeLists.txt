if(NOT TARGET Eigen3::Eigen)
  message(FATAL_ERROR "The krylith program needs Eigen; install libeigen3-dev, or set KRYLITH_PROGRAM to OFF")
endif()
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
add_subdirectory(../bench ${PROJECT_BINARY_DIR}/bench)

# The tests start Kokkos and MPI the same way.
add_library(krylith_host_runtime OBJECT host_runtime.cpp world.cpp)
target_compile_definitions(krylith_host_runtime PUBLIC KRYLITH_WITH_MPI=$<BOOL:${KRYLITH_WITH_MPI}>)
target_include_directories(krylith_host_runtime PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_host_runtime PUBLIC krylith)
if(KRYLITH_WITH_KOKKOS)
  target_link_libraries(krylith_host_runtime PRIVATE krylith::kokkos)
endif()

if(KRYLITH_WITH_MPI)
  target_link_libraries(krylith_host_runtime PUBLIC krylith_mpi)
endif()

add_library(krylith_generators STATIC)
krylith_sources(krylith_generators cloud.cpp generate.cpp models.cpp patterns.cpp)
target_include_directories(krylith_generators PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_generators PUBLIC krylith Eigen3::Eigen Threads::Threads)

add_library(krylith_commands STATIC)
krylith_sources(krylith_commands COLD program.cpp)
krylith_sources(krylith_commands COLD
  eigenpairs.cpp
  info.cpp
  input.cpp
  multiply.cpp
  own_files.cpp
  plots.cpp
  shares.cpp
  solve.cpp
  solver_flags.cpp)
if(KRYLITH_WITH_MPI)
  set(bench_on_ranks bench/ranks.cpp)
endif()
krylith_sources(krylith_commands HOT bench/batch_data.cpp bench/dense_data.cpp bench/textbook.cpp)
krylith_sources(krylith_commands COLD
  bench/batch.cpp
  bench/dense.cpp
  bench/solve.cpp
  bench/spmv.cpp
  ${bench_on_ranks})
if(KRYLITH_WITH_CUDA)
  krylith_sources(krylith_commands bench/dense_vendor.cpp)
  target_sources(krylith_commands PRIVATE bench/textbook_cuda.cu)
endif()
if(KRYLITH_SANITIZE)
  # Its time goes to the library's work, and to compiling it.
  target_compile_options(krylith_commands PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endif()
# Header-only fmt, so that the program needs no more than the library does where it is copied to.
target_link_libraries(krylith_commands PRIVATE
  krylith_bench krylith_host_runtime krylith_generators CLI11::CLI11 Eigen3::Eigen fmt::fmt-header-only
  nlohmann_json::nlohmann_json Threads::Threads)

add_executable(krylith_program main.cpp)
target_include_directories(krylith_program PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_program PRIVATE krylith_commands)
if(NOT KRYLITH_SANITIZE)
  target_link_options(krylith_program PRIVATE $<$<CONFIG:Release>:LINKER:--gc-sections,--strip-all>)
endif()
set_target_properties(krylith_program PROPERTIES
  OUTPUT_NAME krylith
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
krylith_find_libraries_from(${CMAKE_INSTALL_BINDIR} krylith_program)
install(TARGETS krylith_program)

if(KRYLITH_WITH_PETSC)
  add_executable(krylith-bench-petsc bench/petsc_main.cpp)
  target_link_libraries(krylith-bench-petsc PRIVATE krylith_generators krylith_petsc fmt::fmt-header-only)
  set_target_properties(krylith-bench-petsc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
