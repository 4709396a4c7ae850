# Deciding on an optional dependency. Each has a function that looks for it, and sets `missing` to
# the reason why it cannot be used and how to get it, or to nothing. Also installed.

# krylith_decide(NAME FINDER) sets KRYLITH_WITH_<NAME> as the option KRYLITH_<NAME> asks.
function(krylith_decide name finder)
  set(KRYLITH_WITH_${name} OFF PARENT_SCOPE)
  if(NOT KRYLITH_${name})
    return()
  endif()
  string(TOUPPER "${KRYLITH_${name}}" asked)
  set(missing "")
  cmake_language(CALL ${finder})
  if(missing STREQUAL "")
    set(KRYLITH_WITH_${name} ON PARENT_SCOPE)
  elseif(asked STREQUAL "AUTO")
    message(STATUS "Krylith: no ${name}: ${missing}")
  else()
    # The leading space keeps CMake from wrapping the line.
    message(FATAL_ERROR " Krylith: no ${name}: ${missing}")
  endif()
endfunction()

# Leaves a finder.
macro(krylith_give_up why remedy)
  set(missing "${why}; ${remedy}" PARENT_SCOPE)
  return()
endmacro()

# Hands on to a function's caller what the dependencies' find modules have set, such as MPI_FOUND.
macro(krylith_pass_on_findings)
  get_cmake_property(findings VARIABLES)
  list(FILTER findings INCLUDE REGEX "^(BLAS|CMAKE_THREAD|CUDAToolkit|Eigen3|EIGEN3|Kokkos|LAPACK|MPI|Threads|ZLIB)_")
  foreach(finding IN LISTS findings)
    if(NOT DEFINED CACHE{${finding}})
      set(${finding} "${${finding}}" PARENT_SCOPE)
    endif()
  endforeach()
endmacro()

# krylith_links(RESULT CODE LIBRARIES...) says whether that C++ compiles and links. Only a success
# is remembered, so that the next configuration notices a package that has been installed since.
function(krylith_links result code)
  string(SHA1 key "${code};${ARGN}")
  if(NOT KRYLITH_LINKS_${key})
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/krylith_links)
    file(WRITE ${folder}/main.cpp "${code}\n")
    try_compile(KRYLITH_LINKS_${key} ${folder} ${folder}/main.cpp LINK_LIBRARIES ${ARGN} CXX_STANDARD 20)
  endif()
  set(${result} ${KRYLITH_LINKS_${key}} PARENT_SCOPE)
endfunction()

# krylith_probe(NAME VARIABLES...) configures and builds the project probes/NAME, which sees these
# variables. It runs apart, since a broken compiler or package file ends the CMake that meets it.
# Sets `probe_failure` to the probe's own reason or to where its log is, and on success to nothing.
function(krylith_probe name)
  set(settings "")
  foreach(variable CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_ARG1 CMAKE_CXX_FLAGS CMAKE_MAKE_PROGRAM
                   CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE CMAKE_SYSROOT ${ARGN})
    if(NOT "${${variable}}" STREQUAL "")
      # A success is remembered only until a file that was named changes or goes.
      file(TIMESTAMP "${${variable}}" changed)
      string(APPEND settings "set(${variable} [==[${${variable}}]==] CACHE STRING \"${changed}\")\n")
    endif()
  endforeach()
  set(probe_failure "" PARENT_SCOPE)
  string(SHA1 key "${name};${settings}")
  if(KRYLITH_PROBED_${key})
    return()
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/krylith_probe_${name})
  file(REMOVE_RECURSE ${folder})
  file(WRITE ${folder}/settings.cmake "${settings}")
  execute_process(COMMAND ${CMAKE_COMMAND} -C ${folder}/settings.cmake -G ${CMAKE_GENERATOR} -B ${folder}
                          -S ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/probes/${name}
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(status EQUAL 0)
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${folder}
                    RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  endif()
  if(status EQUAL 0)
    set(KRYLITH_PROBED_${key} ON CACHE INTERNAL "")
  elseif(log MATCHES " Reason: ([^\n]+)")
    set(probe_failure "${CMAKE_MATCH_1}" PARENT_SCOPE)
  else()
    file(WRITE ${folder}/log "${log}")
    set(probe_failure "fails on a small program, as ${folder}/log shows" PARENT_SCOPE)
  endif()
endfunction()
