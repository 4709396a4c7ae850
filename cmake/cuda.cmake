# Sets KRYLITH_WITH_CUDA, and with it enables the language and finds the toolkit.
set(KRYLITH_WITH_CUDA OFF)
if(NOT KRYLITH_CUDA)
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(KRYLITH_NVCC nvcc PATHS ${CUDAToolkit_ROOT}/bin $ENV{CUDA_HOME}/bin /usr/local/cuda/bin)
  if(NOT KRYLITH_NVCC)
    if(NOT KRYLITH_CUDA STREQUAL "AUTO")
      message(FATAL_ERROR "KRYLITH_CUDA is on, but nvcc was not found; set CMAKE_CUDA_COMPILER")
    endif()
    return()
  endif()
  set(CMAKE_CUDA_COMPILER ${KRYLITH_NVCC} CACHE FILEPATH "CUDA compiler")
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # This machine's GPUs. Without one: code for Hopper, and PTX for later ones.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" architectures "${capabilities}")
  string(REPLACE "." "" architectures "${architectures}")
  list(REMOVE_DUPLICATES architectures)
  if(NOT architectures)
    set(architectures 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures to compile for")
endif()

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13.0)
  message(FATAL_ERROR "Krylith needs CUDA 13.0 or later, and ${CMAKE_CUDA_COMPILER} is "
                      "${CMAKE_CUDA_COMPILER_VERSION}; -DKRYLITH_CUDA=OFF builds for the host alone")
endif()
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(KRYLITH_WITH_CUDA ON)
