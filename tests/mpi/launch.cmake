# The file `environment` lets Open MPI start more ranks than there are cores, as root and in a
# container, and spares it the search for a network. It leaks by design.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/environment KRYLITH_MPI_ENVIRONMENT)

function(krylith_allow_ranks test)
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "${KRYLITH_MPI_ENVIRONMENT}" RUN_SERIAL ON TIMEOUT 600)
endfunction()

# krylith_test_on_ranks(NAME RANKS COMMAND...)
function(krylith_test_on_ranks name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  krylith_allow_ranks(${name})
endfunction()
