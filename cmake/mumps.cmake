# Sequential MUMPS brings stand-ins for MPI, and has the same names as the parallel one that PETSc
# links. So its static libraries are joined into one object that shows only its four entry points.
# The calls by which it would end the process are pointed at functions that throw.

# Sets `missing` as the finders do. Otherwise it sets KRYLITH_MUMPS_ARCHIVES, or where there are only
# shared libraries KRYLITH_MUMPS_LIBRARIES alone.
function(krylith_find_mumps)
  set(remedy "on Debian and Ubuntu install libmumps-seq-dev")
  find_path(KRYLITH_MUMPS_INCLUDE dmumps_c.h PATH_SUFFIXES MUMPS mumps)
  foreach(kind a so)
    foreach(name smumps dmumps cmumps zmumps mumps_common pord mpiseq)
      unset(file)
      find_library(file NAMES lib${name}_seq.${kind} NO_CACHE)
      list(APPEND files_${kind} ${file})
    endforeach()
  endforeach()
  if(KRYLITH_MUMPS_INCLUDE AND NOT files_a MATCHES NOTFOUND)
    find_library(fortran_runtime NAMES libgfortran.so.5 gfortran NO_CACHE)
    if(NOT fortran_runtime)
      krylith_give_up("MUMPS's Fortran runtime was not found" "${remedy}")
    endif()
    set(KRYLITH_MUMPS_ARCHIVES ${files_a} CACHE INTERNAL "")
    set(KRYLITH_MUMPS_LIBRARIES ${fortran_runtime} CACHE INTERNAL "")
    return()
  endif()
  list(SUBLIST files_so 0 4 files_so)
  if(NOT KRYLITH_MUMPS_INCLUDE OR files_so MATCHES NOTFOUND)
    krylith_give_up("sequential MUMPS, for sparse factorizations on the host, was not found" "${remedy}")
  endif()
  if(KRYLITH_WITH_MPI)
    krylith_give_up("MUMPS has only shared libraries, which would clash with MPI" "set KRYLITH_MPI to OFF, or ${remedy}")
  endif()
  set(KRYLITH_MUMPS_ARCHIVES "" CACHE INTERNAL "")
  set(KRYLITH_MUMPS_LIBRARIES ${files_so} CACHE INTERNAL "")
endfunction()

function(krylith_add_mumps target)
  target_include_directories(${target} SYSTEM PRIVATE ${KRYLITH_MUMPS_INCLUDE})
  target_link_libraries(${target} PRIVATE ${KRYLITH_MUMPS_LIBRARIES})
  if(NOT KRYLITH_MUMPS_ARCHIVES)
    return()
  endif()
  foreach(type s d c z)
    list(APPEND wanted -u ${type}mumps_c)
    list(APPEND shown --keep-global-symbol krylith_${type}mumps_c --redefine-sym ${type}mumps_c=krylith_${type}mumps_c)
    target_compile_definitions(${target} PRIVATE ${type}mumps_c=krylith_${type}mumps_c)
  endforeach()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/mumps.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${KRYLITH_MUMPS_ARCHIVES} VERBATIM
    COMMAND ${CMAKE_LINKER} -r -d ${wanted} -o ${object} --start-group ${KRYLITH_MUMPS_ARCHIVES} --end-group
    COMMAND ${CMAKE_OBJCOPY} ${shown} --redefine-sym _gfortran_os_error_at=krylith_mumps_lacks_memory
            --redefine-sym _gfortran_stop_string=krylith_mumps_gives_up ${object}
    # Scotch is never asked to order, and so need not be linked.
    COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol SCOTCH_* --weaken-symbol scotchf* --weaken-symbol esmumps* ${object})
  target_sources(${target} PRIVATE ${object})
endfunction()
