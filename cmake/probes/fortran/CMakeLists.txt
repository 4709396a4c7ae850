cmake_minimum_required(VERSION 3.22)
project(probe LANGUAGES Fortran)
add_executable(probe probe.f90)
