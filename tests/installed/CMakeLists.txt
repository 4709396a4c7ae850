# A user's project with no C++, which finds the installed package.
cmake_minimum_required(VERSION 3.22)
project(installed LANGUAGES C)
find_package(krylith 0.1 REQUIRED)
find_package(Threads REQUIRED)
enable_testing()
add_compile_options(-Wall -Werror "$<$<COMPILE_LANGUAGE:C>:-std=c99;-Wextra;-pedantic>"
                    "$<$<COMPILE_LANGUAGE:Fortran>:-std=f2018;-fcheck=all;-Wno-conversion>")

function(program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library} Threads::Threads m)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

program(c_example krylith::c ../../examples/quick_start.c)
program(c_tests krylith::c c_main.c c_dense.c c_sparse.c)
if(TARGET krylith::fortran)
  enable_language(Fortran)
  program(fortran_example krylith::fortran ../../examples/quick_start.f90)
  program(fortran_tests krylith::fortran fortran_tests.F90)
endif()
