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
option(KRYLITH_WHEEL "Build that package for any machine, as scripts/wheels does" OFF)
option(KRYLITH_TESTS "Build the tests and the examples" OFF)
option(KRYLITH_UNITY "Compile neighbouring sources as one, which makes a whole build faster" ON)
option(KRYLITH_SANITIZE "Check the host code with AddressSanitizer and UBSan" OFF)

if(KRYLITH_WHEEL)
  # No part may be left out in silence, and the module holds the program's objects too.
  foreach(part CUDA MUMPS TBB)
    set(KRYLITH_${part} ON)
  endforeach()
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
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
  # The passes are the slowest code to compile and to run. AddressSanitizer still checks their
  # bounds, and a GPU faults on a misaligned address by itself.
  foreach(check alignment object-size pointer-overflow)
    add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-sanitize=${check}>)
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

add_library(krylith)
krylith_host_level(level -O2)
# The linker may then drop the functions that a program never calls.
target_compile_options(krylith PRIVATE ${level} $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-ffunction-sections)
include(cmake/units.cmake)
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
  target_sources(krylith PRIVATE formats/ordering/minimum_degree.cpp)
  # Eigen's loops are too slow to test without the optimiser, and are not ours to check.
  set_source_files_properties(formats/ordering/minimum_degree.cpp PROPERTIES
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
    device/cuda/discovery.cpp
    device/cuda/exportable.cpp
    device/cuda/features.cpp
    device/cuda/launch.cpp
    device/cuda/libraries.cpp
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
  target_link_libraries(krylith PUBLIC ${KRYLITH_CUDA_LIBRARIES})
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
if(KRYLITH_PROGRAM OR KRYLITH_TESTS OR KRYLITH_WHEEL)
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
