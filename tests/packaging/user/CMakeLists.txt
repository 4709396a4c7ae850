# A user's project, which gets Krylith in the way that WAY names, and builds the quick start
# and the examples for MPI and PETSc.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(WAY STREQUAL "find_package")
  find_package(krylith 0.1 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${CHECKOUT} krylith)
else()
  include(FetchContent)
  FetchContent_Declare(krylith GIT_REPOSITORY file://${CHECKOUT} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(krylith)
endif()

add_executable(user main.cpp)
target_link_libraries(user PRIVATE krylith::krylith)

foreach(library mpi petsc)
  add_executable(user_${library} ${CHECKOUT}/examples/${library}.cpp)
  target_link_libraries(user_${library} PRIVATE krylith::${library})
endforeach()
