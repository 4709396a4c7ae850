find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(krylith_python NB_SUPPRESS_WARNINGS core/module.cpp)
krylith_sources(krylith_python core/arrays.cpp core/dense.cpp core/devices.cpp core/operators.cpp core/solvers.cpp)
target_link_libraries(krylith_python PRIVATE krylith_bindings)
target_link_options(krylith_python PRIVATE LINKER:--exclude-libs,ALL)

# With links to the Python sources beside the module, the build folder holds a whole package.
set(package ${PROJECT_BINARY_DIR}/python/krylith)
set_target_properties(krylith_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/krylith CONFIGURE_DEPENDS krylith/*.py*)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/krylith/${source} ${package}/${source} SYMBOLIC)
endforeach()
install(TARGETS krylith_python DESTINATION krylith COMPONENT python EXCLUDE_FROM_ALL)
