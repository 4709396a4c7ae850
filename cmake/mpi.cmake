# Sets KRYLITH_WITH_MPI and KRYLITH_WITH_PETSC, and with them finds MPI::MPI_CXX and
# PkgConfig::KRYLITH_PETSC. Also installed, so that find_package(krylith) finds them the same way.
set(KRYLITH_WITH_MPI OFF)
set(KRYLITH_WITH_PETSC OFF)

if(KRYLITH_MPI AND NOT TARGET MPI::MPI_CXX)
  # The C++ bindings left the standard in 2012.
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
if(KRYLITH_MPI AND TARGET MPI::MPI_CXX)
  set(KRYLITH_WITH_MPI ON)
elseif(KRYLITH_MPI AND NOT KRYLITH_MPI STREQUAL "AUTO")
  message(FATAL_ERROR "KRYLITH_MPI is on, but MPI was not found; on Debian, install libopenmpi-dev")
endif()

if(KRYLITH_PETSC AND KRYLITH_WITH_MPI)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(KRYLITH_PETSC QUIET IMPORTED_TARGET GLOBAL PETSc>=3.18)
  endif()
endif()
if(KRYLITH_PETSC AND TARGET PkgConfig::KRYLITH_PETSC)
  set(KRYLITH_WITH_PETSC ON)
elseif(KRYLITH_PETSC AND NOT KRYLITH_PETSC STREQUAL "AUTO")
  message(FATAL_ERROR "KRYLITH_PETSC is on, but MPI, pkg-config or PETSc 3.18 or later was not "
                      "found; on Debian, install petsc-dev, or add PETSc to PKG_CONFIG_PATH")
endif()
