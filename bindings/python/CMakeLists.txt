find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

if(SKBUILD_SABI_COMPONENT)
  set(stable_abi STABLE_ABI)
endif()
nanobind_add_module(krylith_python ${stable_abi} NB_SUPPRESS_WARNINGS NB_DOMAIN krylith core/module.cpp)
krylith_sources(krylith_python core/arrays.cpp core/batches.cpp core/dense.cpp core/devices.cpp
                core/eigenpairs.cpp core/files.cpp core/operators.cpp core/pictures.cpp core/reports.cpp core/snapshots.cpp core/solvers.cpp core/turn.cpp)
target_link_libraries(krylith_python PRIVATE krylith_bindings)
target_link_options(krylith_python PRIVATE LINKER:--exclude-libs,ALL)
# NVIDIA's large libraries are loaded only once a GPU is found.
target_link_options(krylith_python PRIVATE LINKER:--as-needed)
if(KRYLITH_WHEEL OR KRYLITH_LINT)
  target_sources(krylith_python PRIVATE ${PROJECT_SOURCE_DIR}/cli/python_entry.cpp)
endif()
if(KRYLITH_WHEEL)
  target_compile_definitions(krylith_python PRIVATE KRYLITH_WHEEL)
  target_link_libraries(krylith_python PRIVATE krylith_commands)
  # The library opens these two itself. They are linked only so that auditwheel bundles them.
  find_library(metis metis REQUIRED NO_CACHE)
  find_library(archive archive REQUIRED NO_CACHE)
  target_link_options(krylith_python PRIVATE LINKER:--no-as-needed,${metis},${archive},--as-needed)
endif()

# A process has one copy of each shared library, and the first import decides which. With an RPATH
# in place of a RUNPATH, the loader also looks where the interpreter says. Under conda it then finds
# the environment's libraries, which SciPy needs, and not the system's older ones.
target_link_options(krylith_python PRIVATE LINKER:--disable-new-dtags)
# The environment's C++ runtime may just as well be older than our compiler's, so we bring our own.
if(NOT BUILD_SHARED_LIBS AND NOT KRYLITH_SANITIZE AND NOT KRYLITH_WITH_KOKKOS)
  krylith_links(has_static_runtime "int main() { throw 0; }" -static-libstdc++)
  if(has_static_runtime)
    target_link_options(krylith_python PRIVATE -static-libstdc++)
  endif()
endif()

# With links to the Python sources beside the module, the build folder holds a whole package.
set(package ${PROJECT_BINARY_DIR}/python/krylith)
set_target_properties(krylith_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
if(NOT KRYLITH_WHEEL)
  krylith_find_libraries_from(krylith krylith_python)
  # Where pip puts CUDA's runtime, from release 13 on and before.
  set_property(TARGET krylith_python APPEND PROPERTY INSTALL_RPATH
               $ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib $ORIGIN/../nvidia/cuda_runtime/lib)
endif()
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/krylith CONFIGURE_DEPENDS krylith/*.py*)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/krylith/${source} ${package}/${source} SYMBOLIC)
endforeach()
install(TARGETS krylith_python DESTINATION krylith COMPONENT python EXCLUDE_FROM_ALL)
