add_library(krylith_bindings STATIC)
krylith_sources(krylith_bindings common/dense.cpp common/held.cpp common/keys.cpp common/typed.cpp)
target_include_directories(krylith_bindings PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(krylith_bindings PUBLIC krylith)
set_target_properties(krylith_bindings PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(KRYLITH_C)
  # Always shared, so that a C or Fortran compiler can link to it without the C++ behind it.
  add_library(krylith_c SHARED)
  add_library(krylith::c ALIAS krylith_c)
  krylith_sources(krylith_c
    c/arrays.cpp
    c/batches.cpp
    c/blas.cpp
    c/devices.cpp
    c/eigenpairs.cpp
    c/handles.cpp
    c/matrices.cpp
    c/operators.cpp
    c/solvers.cpp
    c/tiled.cpp
    c/vectors.cpp)
  target_link_libraries(krylith_c PRIVATE krylith_bindings)
  target_link_options(krylith_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
  # It checks arguments and passes them on, which is not worth the optimiser's time.
  target_compile_options(krylith_c PRIVATE $<$<CONFIG:Release>:-Og>)
  target_include_directories(krylith_c INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(KRYLITH_SANITIZE)
    target_link_options(krylith_c INTERFACE -fsanitize=address -fsanitize=undefined)
  endif()
  set_target_properties(krylith_c PROPERTIES EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 0)
  krylith_find_libraries_from(${CMAKE_INSTALL_LIBDIR} krylith_c)
  install(TARGETS krylith_c EXPORT krylithBindings)
  install(FILES ${PROJECT_SOURCE_DIR}/include/krylith.h TYPE INCLUDE)
  install(EXPORT krylithBindings NAMESPACE krylith:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/krylith)
endif()
if(KRYLITH_WITH_FORTRAN)
  add_subdirectory(fortran)
endif()
if(KRYLITH_PYTHON)
  add_subdirectory(python)
endif()
