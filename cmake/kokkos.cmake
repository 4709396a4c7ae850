# Sets KRYLITH_WITH_KOKKOS, and with it defines the target krylith::kokkos.
function(krylith_find_kokkos)
  set(remedy "build one with OpenMP and set Kokkos_ROOT, to share an application's threads on the host")
  set(library Kokkos::kokkos)
  set(include "")
  # Debian ships Kokkos inside Trilinos, with a CMake package that points to missing folders.
  if(NOT TARGET Kokkos::kokkos AND NOT Kokkos_ROOT AND NOT Kokkos_DIR AND NOT DEFINED ENV{Kokkos_ROOT})
    find_library(trilinos_library trilinos_kokkoscore NO_CACHE)
    find_path(trilinos_include KokkosCore_config.h PATH_SUFFIXES trilinos NO_CACHE)
  endif()

  if(TARGET Kokkos::kokkos)
    # The parent project carries it anyway, whatever its back ends.
    set(has_threads ON)
  elseif(trilinos_library AND trilinos_include)
    set(library ${trilinos_library})
    set(include ${trilinos_include})
    file(STRINGS ${include}/KokkosCore_config.h has_threads REGEX "^#define KOKKOS_ENABLE_(OPENMP|THREADS)$")
  else()
    krylith_probe(kokkos Kokkos_ROOT Kokkos_DIR)
    if(probe_failure)
      krylith_give_up("Kokkos ${probe_failure}" "${remedy}")
    endif()
    find_package(Kokkos QUIET)
    if(NOT TARGET Kokkos::kokkos)
      krylith_give_up("Kokkos was not found" "${remedy}")
    endif()
    string(REGEX MATCH "OPENMP|THREADS|PTHREAD" has_threads "${Kokkos_DEVICES}")
  endif()
  # It would add a library to carry around, and no speed.
  if(asked STREQUAL "AUTO" AND NOT has_threads)
    krylith_give_up("the Kokkos that was found has the Serial back end alone" "${remedy}")
  endif()

  add_library(krylith::kokkos INTERFACE IMPORTED GLOBAL)
  target_link_libraries(krylith::kokkos INTERFACE ${library})
  target_include_directories(krylith::kokkos INTERFACE ${include})
  # The installed package must use this very Kokkos.
  set(KRYLITH_KOKKOS_LIBRARY ${library} CACHE INTERNAL "")
  set(KRYLITH_KOKKOS_INCLUDE "${include}" CACHE INTERNAL "")
endfunction()

krylith_decide(KOKKOS krylith_find_kokkos)
