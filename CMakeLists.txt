cmake_minimum_required(VERSION 3.22)
file(STRINGS include/krylith/version.hpp version REGEX "define KRYLITH_VERSION_STRING")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(krylith VERSION ${version} LANGUAGES CXX)

set(KRYLITH_CUDA AUTO CACHE STRING "Use CUDA: ON, OFF, or AUTO for where it works")
set(KRYLITH_KOKKOS AUTO CACHE STRING "Use Kokkos: ON, OFF, or AUTO for where it has host threads")
set(KRYLITH_TBB AUTO CACHE STRING "Use oneTBB for threads on the host: ON, OFF, or AUTO for where it is found")
set(KRYLITH_MPI AUTO CACHE STRING "Build krylith::mpi: ON, OFF, or AUTO for where MPI is found")
set(KRYLITH_PETSC AUTO CACHE STRING "Build krylith::petsc: ON, OFF, or AUTO for where PETSc is found")
set(KRYLITH_MUMPS AUTO CACHE STRING "Factor on the host: ON, OFF, or AUTO for where sequential MUMPS is found")
option(KRYLITH_PROGRAM "Build the krylith program" ${PROJECT_IS_TOP_LEVEL})
option(KRYLITH_C "Build the library for C" ${PROJECT_IS_TOP_LEVEL})
set(KRYLITH_FORTRAN AUTO CACHE STRING "Build the Fortran module: ON, OFF, or AUTO for where C is built and a compiler is found")
option(KRYLITH_PYTHON "Build the Python package" OFF)
option(KRYLITH_TESTS "Build the tests and the examples" OFF)
option(KRYLITH_UNITY "Compile neighbouring sources as one, which makes a whole build faster" ON)
option(KRYLITH_SANITIZE "Check the host code with AddressSanitizer and UBSan" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
endif()
if(KRYLITH_SANITIZE)
  # nvcc would cut a list of sanitizers at its comma. AddressSanitizer reports a null pointer too,
  # and UBSan's checks for that and for the dynamic type are a third of the time to compile.
  foreach(flag -fsanitize=address -fsanitize=undefined -fno-sanitize=null -fno-sanitize=vptr
               -fno-sanitize-recover=all)
    add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>${flag})
    add_link_options(${flag})
  endforeach()
  # Optimising the checks takes longer than running them. A GPU does not run such a build.
  set(CMAKE_CXX_FLAGS_RELEASE -Og)
  set(CMAKE_CUDA_FLAGS_RELEASE -Xcompiler=-Og)
  add_compile_options(
    $<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<VERSION_GREATER_EQUAL:$<CUDA_COMPILER_VERSION>,13>>:--Ofast-compile=max>)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/optional.cmake)
include(cmake/cuda.cmake)
include(cmake/fortran.cmake)
include(cmake/kokkos.cmake)
include(cmake/tbb.cmake)
krylith_decide(TBB krylith_find_tbb)
include(cmake/mpi.cmake)
krylith_decide(MPI krylith_find_mpi)
krylith_decide(PETSC krylith_find_petsc)
include(cmake/blas.cmake)
include(cmake/mumps.cmake)
krylith_decide(MUMPS krylith_find_mumps)
include(cmake/sources.cmake)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
if(NOT TARGET Eigen3::Eigen)
  # Eigen 3 and 5 each reject a request for the other's version.
  find_package(Eigen3 QUIET NO_MODULE)
  if(TARGET Eigen3::Eigen)
    set_target_properties(Eigen3::Eigen PROPERTIES IMPORTED_GLOBAL ON)
  endif()
endif()
message(STATUS "Krylith: CUDA ${KRYLITH_WITH_CUDA}, Kokkos ${KRYLITH_WITH_KOKKOS}, "
               "Fortran ${KRYLITH_WITH_FORTRAN}, MPI ${KRYLITH_WITH_MPI}, PETSc ${KRYLITH_WITH_PETSC}, "
               "MUMPS ${KRYLITH_WITH_MUMPS}, TBB ${KRYLITH_WITH_TBB}")

add_library(krylith formats/sliced/host_product.cpp)
krylith_sources(krylith
  device/buffer.cpp
  device/device.cpp
  device/graph.cpp
  device/host/backend.cpp
  device/interruption.cpp
  device/names.cpp
  device/primitives.cpp
  device/recording.cpp
  device/space.cpp
  vectors/compose.cpp
  vectors/composite.cpp
  vectors/multivector.cpp
  vectors/operator.cpp
  vectors/view.cpp)
krylith_sources(krylith
  blas/batched_lu.cpp
  blas/factor.cpp
  blas/host_lapack.cpp
  blas/lapack.cpp
  blas/matrices.cpp
  blas/shapes.cpp
  blas/small_matrix.cpp
  blas/vectors.cpp)
krylith_sources(krylith
  formats/matrix.cpp
  formats/analysis/fill.cpp
  formats/ordering/metis.cpp
  formats/sparse/assembled.cpp
  formats/csr/host_rows.cpp
  formats/dense/host_product.cpp
  formats/sparse/host_spgemm.cpp
  formats/automatic.cpp
  formats/sliced/slices.cpp
  formats/vendor/vendor_matrix.cpp
  io/pictures/page.cpp
  io/pictures/plots.cpp
  io/pictures/svg.cpp)
krylith_sources(krylith
  io/files/archive.cpp
  io/files/boeing.cpp
  io/files/bytes.cpp
  io/files/contents.cpp
  io/files/kinds.cpp
  io/files/lines.cpp
  io/files/market.cpp
  io/files/members.cpp
  io/files/npy.cpp
  io/files/npz.cpp
  io/files/output_file.cpp
  io/files/petsc.cpp
  io/files/petsc_scalars.cpp
  io/files/read.cpp
  io/files/write.cpp)
krylith_sources(krylith
  formats/distributed/halo.cpp
  formats/distributed/network.cpp
  formats/offered.cpp
  formats/system_matrix.cpp
  formats/distributed/distributed_csr.cpp
  formats/distributed/distributed_matrix.cpp
  formats/distributed/graph_partition.cpp
  solvers/transform/on_blocks.cpp
  formats/distributed/redistribution.cpp)
krylith_sources(krylith
  solvers/spectrum/eigenpairs.cpp
  solvers/spectrum/end_focus.cpp
  solvers/spectrum/lobpcg.cpp
  solvers/spectrum/pencil.cpp
  solvers/spectrum/search_space.cpp
  solvers/spectrum/shift_focus.cpp)
krylith_sources(krylith
  solvers/transform/inputs.cpp
  solvers/transform/transformed.cpp)
krylith_sources(krylith PORTABLE
  formats/distributed/off_process.cpp
  formats/distributed/overlap.cpp
  formats/distributed/selection.cpp
  formats/distributed/repartition.cpp)
krylith_sources(krylith
  solvers/batch/layout.cpp
  solvers/batch/solver.cpp
  solvers/krylov/driver.cpp
  solvers/krylov/null_vectors.cpp
  solvers/krylov/outcome.cpp
  solvers/krylov/replay_check.cpp
  solvers/krylov/solver.cpp
  solvers/krylov/solver_impl.cpp
  solvers/precond/chebyshev.cpp
  solvers/precond/coverage.cpp)
krylith_sources(krylith
  solvers/fields/hiptmair_xu.cpp
  solvers/fields/interleave.cpp
  solvers/fields/projection.cpp
  solvers/fields/schur.cpp
  solvers/fields/split.cpp)
krylith_sources(krylith PORTABLE
  formats/analysis/constraints.cpp
  formats/analysis/level_sets.cpp
  formats/analysis/nodes.cpp
  formats/ordering/colouring.cpp)
krylith_sources(krylith PORTABLE
  solvers/fields/cpr.cpp
  solvers/fields/pad.cpp
  solvers/fields/waves.cpp
  solvers/multigrid/adaptive.cpp
  solvers/multigrid/affinity.cpp
  solvers/multigrid/unlike_fields.cpp
  solvers/precond/block_ilu.cpp
  solvers/precond/block_triangles.cpp
  solvers/precond/row_units.cpp)
krylith_sources(krylith
  solvers/direct/determinant.cpp
  solvers/direct/direct.cpp
  solvers/direct/least_squares.cpp
  solvers/direct/sparse_direct.cpp
  solvers/direct/sparse_inverse.cpp)
krylith_sources(krylith PORTABLE
  formats/ordering/dissection.cpp
  formats/ordering/graph.cpp
  formats/ordering/leaves.cpp
  formats/ordering/matching.cpp
  formats/ordering/reduction.cpp
  formats/ordering/separators.cpp
  solvers/direct/factor_input.cpp)
krylith_sources(krylith
  solvers/multigrid/amg.cpp
  solvers/multigrid/coarseners.cpp
  solvers/multigrid/cycle.cpp
  solvers/multigrid/gathering.cpp
  solvers/multigrid/hierarchy.cpp
  solvers/multigrid/smoothers.cpp
  solvers/multigrid/walk.cpp)
krylith_sources(krylith
  solvers/config/building.cpp
  solvers/config/config.cpp
  solvers/config/help.cpp
  solvers/config/inputs.cpp
  solvers/config/kinds.cpp
  solvers/config/parser.cpp
  solvers/config/repartitioned.cpp
  solvers/config/table.cpp)
krylith_sources(krylith
  solvers/auto/attempts.cpp
  solvers/auto/build.cpp
  solvers/auto/choice.cpp
  solvers/auto/effort.cpp
  solvers/auto/inconsistency.cpp
  solvers/auto/blocks.cpp
  solvers/auto/ranking.cpp
  solvers/auto/standing.cpp
  solvers/auto/traits.cpp)
krylith_sources(krylith
  solvers/sequence/policy.cpp
  solvers/sequence/sequence.cpp)
krylith_sources(krylith
  tiled/crew.cpp
  tiled/engines.cpp
  tiled/factors.cpp
  tiled/job.cpp
  tiled/operand.cpp
  tiled/products.cpp
  tiled/scheduler.cpp
  tiled/timeline.cpp
  tiled/triangular.cpp)
krylith_sources(krylith PORTABLE
  vectors/algebra.cpp
  vectors/reductions.cpp
  formats/sparse/assemble.cpp
  formats/sparse/assemble_blocks.cpp
  formats/sparse/block_pattern.cpp
  formats/csr/csr.cpp
  formats/dense/dense.cpp
  formats/sparse/derived.cpp
  formats/ell/ell.cpp
  formats/sparse/pattern.cpp
  formats/sparse/rounding.cpp)
krylith_sources(krylith PORTABLE
  formats/sparse/block_spgemm.cpp
  formats/sparse/spgemm.cpp
  formats/sparse/triple_product.cpp)
krylith_sources(krylith PORTABLE
  formats/sliced/decode.cpp
  formats/sliced/encode.cpp
  formats/sliced/fold.cpp
  formats/sliced/measure.cpp
  formats/sliced/popularity.cpp
  formats/sliced/residual.cpp
  formats/sliced/share.cpp
  formats/sliced/values.cpp)
krylith_sources(krylith PORTABLE
  formats/sparse/cells.cpp
  formats/stencils/product.cpp
  formats/stencils/stencils.cpp
  formats/tiles/encode.cpp
  formats/tiles/packing.cpp
  formats/tiles/rows.cpp
  formats/tiles/tiles.cpp
  formats/tiles/value_table.cpp)
krylith_sources(krylith PORTABLE
  formats/tiles/column_product.cpp
  formats/tiles/panel_product.cpp)
krylith_sources(krylith PORTABLE
  solvers/krylov/bicgstab.cpp
  solvers/krylov/block_cg.cpp
  solvers/krylov/cg.cpp
  solvers/krylov/drafts.cpp
  solvers/krylov/restarts.cpp
  solvers/krylov/flexible_cg.cpp
  solvers/krylov/gmres.cpp
  solvers/krylov/idr.cpp
  solvers/krylov/lsmr.cpp
  solvers/krylov/minres.cpp
  solvers/krylov/single_reduction_cg.cpp)
krylith_sources(krylith PORTABLE
  solvers/multigrid/aggregation.cpp
  solvers/multigrid/classical.cpp
  solvers/multigrid/conditioning.cpp
  solvers/multigrid/dense_inverse.cpp
  solvers/multigrid/diagonal_scalings.cpp
  solvers/multigrid/galerkin.cpp
  solvers/multigrid/hubs.cpp
  formats/sparse/node_graph.cpp
  solvers/multigrid/prolongator.cpp
  solvers/multigrid/symmetrizer.cpp
  solvers/multigrid/equilibration.cpp)
krylith_sources(krylith PORTABLE
  solvers/precond/block_jacobi.cpp
  solvers/precond/entries.cpp
  solvers/precond/fsai.cpp
  solvers/precond/incomplete.cpp
  solvers/precond/jacobi.cpp
  solvers/precond/smoother.cpp
  solvers/precond/triangle.cpp)
krylith_sources(krylith PORTABLE
  solvers/direct/augmented_system.cpp
  solvers/fields/geometry.cpp
  solvers/precond/column_scaling.cpp
  solvers/precond/directions.cpp
  solvers/precond/row_scaling.cpp
  solvers/sequence/drift.cpp
  solvers/sequence/guesses.cpp)
krylith_sources(krylith PORTABLE
  formats/analysis/block_size.cpp
  formats/analysis/row_statistics.cpp
  formats/analysis/symmetry.cpp
  solvers/transform/equilibration.cpp
  solvers/transform/precision.cpp
  solvers/transform/regularization.cpp
  solvers/transform/reordering.cpp
  solvers/transform/vector_maps.cpp)
krylith_sources(krylith PORTABLE
  solvers/batch/factors.cpp
  solvers/batch/iteration.cpp
  vectors/snapshot.cpp)
add_library(krylith::krylith ALIAS krylith)

target_include_directories(krylith
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_features(krylith PUBLIC cxx_std_20)
target_compile_definitions(krylith PUBLIC KRYLITH_WITH_CUDA=$<BOOL:${KRYLITH_WITH_CUDA}>
                                          KRYLITH_WITH_KOKKOS=$<BOOL:${KRYLITH_WITH_KOKKOS}>)
target_link_libraries(krylith PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ZLIB::ZLIB ${KRYLITH_CBLAS_LIBRARY} LAPACK::LAPACK)
target_include_directories(krylith SYSTEM PRIVATE ${KRYLITH_CBLAS_INCLUDE})
if(TARGET Eigen3::Eigen)
  target_link_libraries(krylith PUBLIC $<BUILD_INTERFACE:Eigen3::Eigen>)
  target_sources(krylith PRIVATE solvers/direct/eigen_factorizer.cpp)
  # Eigen's loops are too slow to test without the optimiser, and are not ours to check.
  set_source_files_properties(solvers/direct/eigen_factorizer.cpp PROPERTIES
    COMPILE_OPTIONS "-O2;-fno-sanitize=all" COMPILE_DEFINITIONS NDEBUG)
endif()
if(KRYLITH_WITH_MUMPS)
  krylith_sources(krylith solvers/direct/mumps_factorizer.cpp solvers/direct/mumps_library.cpp)
  krylith_add_mumps(krylith)
endif()
target_compile_definitions(krylith PRIVATE KRYLITH_WITH_MUMPS=$<BOOL:${KRYLITH_WITH_MUMPS}>
                                           KRYLITH_WITH_EIGEN=$<TARGET_EXISTS:Eigen3::Eigen>)

# The scripts and the wheel choose their cuDSS by this.
unset(KRYLITH_CUDA_MAJOR CACHE)
if(KRYLITH_WITH_CUDA)
  set(KRYLITH_CUDA_MAJOR ${CUDAToolkit_VERSION_MAJOR} CACHE INTERNAL "")
  krylith_sources(krylith
    device/cuda/backend.cpp
    device/cuda/check.cpp
    device/cuda/current.cpp
    device/cuda/exportable.cpp
    device/cuda/features.cpp
    device/cuda/launch.cpp
    device/cuda/recording_context.cpp
    device/cuda/staging.cpp
    blas/cusolver.cpp
    formats/vendor/cusparse_plans.cpp
    formats/dense/cublas_product.cpp
    solvers/direct/cudss_factorizer.cpp
    solvers/direct/cudss_library.cpp)
  target_sources(krylith PRIVATE device/cuda/primitives.cu formats/sliced/cuda_product.cu)
  # CMake before 3.25.2 does not know nvcc's flag for C++20.
  target_compile_options(krylith PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  target_link_libraries(krylith PUBLIC CUDA::cudart CUDA::cublas CUDA::cusolver CUDA::cusparse)
endif()

# An object library of its own keeps Kokkos' headers and flags away from nvcc.
add_library(krylith_chunks OBJECT device/host/chunks.cpp)
set_target_properties(krylith_chunks PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(krylith_chunks PRIVATE include .)
target_compile_features(krylith_chunks PRIVATE cxx_std_20)
target_compile_definitions(krylith_chunks PRIVATE KRYLITH_WITH_KOKKOS=$<BOOL:${KRYLITH_WITH_KOKKOS}>
                                                  KRYLITH_WITH_TBB=$<BOOL:${KRYLITH_WITH_TBB}>)
if(KRYLITH_WITH_TBB)
  target_sources(krylith PRIVATE device/host/threads.cpp)
  target_link_libraries(krylith PRIVATE TBB::tbb)
endif()
target_sources(krylith PRIVATE $<TARGET_OBJECTS:krylith_chunks>)
if(KRYLITH_WITH_KOKKOS)
  target_link_libraries(krylith_chunks PRIVATE krylith::kokkos)
  # Left to the program's link, so that a shared Krylith does not hold a second Kokkos.
  target_link_libraries(krylith INTERFACE $<LINK_ONLY:krylith::kokkos>)
endif()
include(cmake/install.cmake)
if(KRYLITH_WITH_MPI)
  add_subdirectory(distributed)
endif()

if(KRYLITH_WITH_PETSC)
  add_subdirectory(bindings/petsc)
endif()
if(KRYLITH_C OR KRYLITH_PYTHON)
  add_subdirectory(bindings)
endif()
if(KRYLITH_PROGRAM OR KRYLITH_TESTS)
  add_subdirectory(cli)
endif()
if(KRYLITH_TESTS)
  enable_testing()
  include(tests/mpi/launch.cmake)
  # The tests build the examples against the installed package, so only clang-tidy needs them here.
  if(KRYLITH_LINT)
    add_subdirectory(examples)
  endif()
  add_subdirectory(tests)
endif()
