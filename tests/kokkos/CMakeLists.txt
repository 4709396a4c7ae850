# The Kokkos tests and the example as a user's project, for a Kokkos with CUDA, which brings its own
# way to compile. Configure it with CMAKE_PREFIX_PATH set to that Kokkos and an installed Krylith.
cmake_minimum_required(VERSION 3.22)
project(krylith_kokkos_tests LANGUAGES CXX)
find_package(Kokkos 4.6 REQUIRED)
find_package(krylith REQUIRED)
find_package(Catch2 REQUIRED)
enable_testing()

add_executable(kokkos_tests main.cpp operator_test.cpp views_test.cpp)
target_include_directories(kokkos_tests PRIVATE ../..)
target_compile_definitions(kokkos_tests PRIVATE KRYLITH_CATCH_VERSION=${Catch2_VERSION_MAJOR})
target_link_libraries(kokkos_tests PRIVATE Catch2::Catch2)
add_executable(example_kokkos ../../examples/kokkos.cpp)
foreach(target kokkos_tests example_kokkos)
  target_link_libraries(${target} PRIVATE krylith::krylith Kokkos::kokkos)
  add_test(NAME ${target} COMMAND ${target})
endforeach()
