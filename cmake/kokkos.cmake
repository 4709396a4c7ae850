# Sets KRYLITH_WITH_KOKKOS, and with it defines the target krylith::kokkos. Also installed, so that
# find_package(krylith) finds Kokkos the same way.
set(KRYLITH_WITH_KOKKOS OFF)
if(NOT KRYLITH_KOKKOS)
  return()
endif()

# Debian ships Kokkos inside Trilinos, with a CMake package that points to missing folders.
if(NOT TARGET Kokkos::kokkos AND NOT Kokkos_ROOT AND NOT Kokkos_DIR)
  find_library(KRYLITH_TRILINOS_KOKKOS trilinos_kokkoscore)
  find_path(KRYLITH_TRILINOS_INCLUDE Kokkos_Core.hpp PATH_SUFFIXES trilinos)
endif()

if(KRYLITH_TRILINOS_KOKKOS AND KRYLITH_TRILINOS_INCLUDE)
  set(kokkos_library ${KRYLITH_TRILINOS_KOKKOS})
  set(kokkos_include ${KRYLITH_TRILINOS_INCLUDE})
  file(STRINGS ${kokkos_include}/KokkosCore_config.h kokkos_threads
       REGEX "^#define KOKKOS_ENABLE_(OPENMP|THREADS)$")
else()
  if(NOT TARGET Kokkos::kokkos)
    find_package(Kokkos QUIET)
  endif()
  if(NOT TARGET Kokkos::kokkos)
    if(NOT KRYLITH_KOKKOS STREQUAL "AUTO")
      message(FATAL_ERROR "KRYLITH_KOKKOS is on, but Kokkos was not found; set Kokkos_ROOT")
    endif()
    return()
  endif()
  set(kokkos_library Kokkos::kokkos)
  set(kokkos_include "")
  string(REGEX MATCH "OPENMP|THREADS|PTHREAD" kokkos_threads "${Kokkos_DEVICES}")
endif()

# A Kokkos with the Serial space alone would add a library to carry around, and no speed.
if(KRYLITH_KOKKOS STREQUAL "AUTO" AND NOT kokkos_threads)
  return()
endif()

if(NOT TARGET krylith::kokkos)
  add_library(krylith::kokkos INTERFACE IMPORTED GLOBAL)
  target_link_libraries(krylith::kokkos INTERFACE ${kokkos_library})
  target_include_directories(krylith::kokkos INTERFACE ${kokkos_include})
endif()
set(KRYLITH_WITH_KOKKOS ON)
