# The finders of MPI::MPI_CXX and PkgConfig::KRYLITH_PETSC. Also installed, so that
# find_package(krylith) finds them the same way.
function(krylith_find_mpi)
  set(remedy "on Debian and Ubuntu install libopenmpi-dev, or set MPI_CXX_COMPILER")
  if(NOT TARGET MPI::MPI_CXX)
    # FindMPI would stop at a folder that it has cached, and that has gone since.
    foreach(folder IN LISTS MPI_CXX_HEADER_DIR MPI_CXX_COMPILER_INCLUDE_DIRS MPI_CXX_ADDITIONAL_INCLUDE_DIRS)
      if(folder AND NOT EXISTS ${folder})
        krylith_give_up("${folder} is gone" "delete CMakeCache.txt to look for MPI again")
      endif()
    endforeach()
    # The C++ bindings left the standard in 2012.
    set(MPI_CXX_SKIP_MPICXX ON)
    find_package(MPI 3 QUIET COMPONENTS CXX)
    if(NOT MPI_CXX_FOUND)
      krylith_give_up("MPI 3 or later, with its headers, was not found" "${remedy}")
    endif()
    krylith_pass_on_findings()
  endif()
  get_target_property(aliased MPI::MPI_CXX ALIASED_TARGET)
  if(aliased)
    krylith_give_up("MPI::MPI_CXX is an alias of ${aliased}" "let find_package(MPI) define it")
  endif()
  # FindMPI defines its target even when it finds nothing, as it may have for a parent project.
  krylith_links(works [[
    #include <mpi.h>
    static_assert(MPI_VERSION >= 3);
    int main() { return MPI_Init(nullptr, nullptr); }]] MPI::MPI_CXX)
  if(NOT works)
    krylith_give_up("a program for MPI 3 does not build with MPI::MPI_CXX" "${remedy}")
  endif()
endfunction()

function(krylith_find_petsc)
  set(remedy "on Debian and Ubuntu install petsc-dev and pkg-config, or add PETSc to PKG_CONFIG_PATH")
  if(NOT KRYLITH_WITH_MPI)
    krylith_give_up("it needs MPI, which this build lacks" "${remedy}")
  endif()
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(KRYLITH_PETSC QUIET IMPORTED_TARGET GLOBAL PETSc>=3.18)
  endif()
  if(NOT TARGET PkgConfig::KRYLITH_PETSC)
    krylith_give_up("pkg-config does not know PETSc 3.18 or later" "${remedy}")
  endif()
  # CMake would stop at a folder that a target names in vain.
  foreach(folder IN LISTS KRYLITH_PETSC_INCLUDE_DIRS)
    if(NOT EXISTS ${folder})
      krylith_give_up("PETSc's headers are not in ${folder}" "${remedy}")
    endif()
  endforeach()
  # PETSc's header refuses any MPI but the one that PETSc was built with.
  krylith_links(works [[
    #include <mpi.h>
    #include <petscksp.h>
    static_assert(sizeof(PetscReal) == 4 || sizeof(PetscReal) == 8);
    int main() { return PetscInitializeNoArguments(); }]] MPI::MPI_CXX PkgConfig::KRYLITH_PETSC)
  if(NOT works)
    krylith_give_up("PETSc ${KRYLITH_PETSC_VERSION} does not build with this MPI, or in single or double precision"
                    "set MPI_CXX_COMPILER to PETSc's own MPI, or add another PETSc to PKG_CONFIG_PATH")
  endif()
endfunction()
