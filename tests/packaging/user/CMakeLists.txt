# A user's project, which has Eigen already, and gets Krylith in the way that WAY names.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)
find_package(Eigen3 REQUIRED NO_MODULE)

if(WAY STREQUAL "find_package")
  find_package(krylith 0.3 REQUIRED COMPONENTS mpi petsc)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${CHECKOUT} krylith)
else()
  include(FetchContent)
  FetchContent_Declare(krylith GIT_REPOSITORY file://${CHECKOUT} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(krylith)
endif()

add_executable(user solve_file.cpp)
target_link_libraries(user PRIVATE krylith::krylith Eigen3::Eigen)

foreach(library mpi petsc)
  add_executable(user_${library} ${CHECKOUT}/examples/${library}.cpp)
  target_link_libraries(user_${library} PRIVATE krylith::${library})
endforeach()
