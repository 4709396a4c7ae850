# krylith_sources(TARGET [PORTABLE] [HOT | COLD] [FUSED] SOURCES...)
#
# With KRYLITH_UNITY, the sources of one call compile as one unit: most of a small file's time goes
# to the headers and templates that it shares with its neighbours.
#
# PORTABLE sources hold passes that run on both devices: nvcc compiles them, or g++ where there is
# no CUDA. KRYLITH_LINT lists them as C++, for clang-tidy.
#
# The library's host code gets -O2. HOT sources have loops that gain by -O3, or are the baseline of
# a benchmark. COLD ones take none of a solve's time, and -Os halves their size. FUSED ones
# keep their fused multiply-adds in a running sum too, which GCC avoids from release 13 on.
function(krylith_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 given "PORTABLE;HOT;COLD;FUSED" "" "")
  set(sources ${given_UNPARSED_ARGUMENTS})
  list(LENGTH sources count)
  if(KRYLITH_UNITY AND count GREATER 1)
    list(GET sources 0 first)
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/units/${first})
    list(TRANSFORM sources PREPEND "#include \"${CMAKE_CURRENT_SOURCE_DIR}/")
    list(TRANSFORM sources APPEND "\"  // NOLINT(bugprone-suspicious-include)\n")
    list(TRANSFORM sources APPEND "#undef KRYLITH_INSTANTIATE\n")
    string(JOIN "" includes ${sources})
    file(CONFIGURE OUTPUT ${unit} CONTENT "@includes@" @ONLY)
    set(sources ${unit})
    # g++ takes the included sources for headers.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  endif()
  target_sources(${target} PRIVATE ${sources})
  if(given_PORTABLE AND KRYLITH_WITH_CUDA AND NOT KRYLITH_LINT)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CUDA)
  endif()
  if(given_FUSED)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS
      $<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=avoid-fma-max-bits=0>)
  endif()
  if(given_HOT)
    krylith_host_level(level -O3)
  elseif(given_COLD)
    krylith_host_level(level -Os)
  else()
    return()
  endif()
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${level})
endfunction()

# Sets RESULT to the option that gives host code that level in a release, under either compiler.
function(krylith_host_level result level)
  set(applies $<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${KRYLITH_SANITIZE}>>>)
  set(${result} $<${applies}:$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>${level}> PARENT_SCOPE)
endfunction()
# nvcc would put its own level after any that is passed through.
string(REGEX REPLACE "(^| )-O3" "\\1-Xcompiler=-O3" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
