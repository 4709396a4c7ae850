# Sets KRYLITH_WITH_FORTRAN, and with it enables the language.
function(krylith_find_fortran)
  krylith_probe(fortran CMAKE_Fortran_COMPILER CMAKE_Fortran_COMPILER_ARG1 CMAKE_Fortran_FLAGS)
  if(probe_failure)
    krylith_give_up("the Fortran 2018 compiler is absent or ${probe_failure}"
                    "install gfortran, or set CMAKE_Fortran_COMPILER")
  endif()
endfunction()

# The module wraps the C library, so AUTO follows that.
string(TOUPPER "${KRYLITH_FORTRAN}" KRYLITH_FORTRAN)
if(KRYLITH_FORTRAN STREQUAL "AUTO" AND NOT KRYLITH_C)
  set(KRYLITH_FORTRAN OFF)
endif()
krylith_decide(FORTRAN krylith_find_fortran)
if(KRYLITH_WITH_FORTRAN)
  enable_language(Fortran)
  set(KRYLITH_C ON)
endif()
