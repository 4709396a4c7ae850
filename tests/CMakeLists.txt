find_package(Catch2 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(krylith_test_support STATIC main.cpp support/oracle.cpp)
add_executable(krylith_tests)
krylith_sources(krylith_tests
  layout_test.cpp
  support/files.cpp
  device/device_test.cpp
  device/every_kernel_test.cpp
  vectors/algebra_test.cpp
  vectors/compose_test.cpp
  vectors/view_test.cpp
  cli/commands_test.cpp
  cli/eigenpairs_test.cpp
  cli/files_test.cpp
  cli/outputs_test.cpp
  cli/solve_test.cpp)
krylith_sources(krylith_tests
  blas/factors_test.cpp
  blas/host_kernels_test.cpp
  blas/matrices_test.cpp
  blas/vectors_test.cpp
  blas/ways.cpp
  tiled/tiled_test.cpp)
krylith_sources(krylith_tests
  formats/analysis_test.cpp
  formats/assembly_test.cpp
  formats/block_product_test.cpp
  formats/triple_product_test.cpp
  formats/blocks_test.cpp
  formats/derived_test.cpp
  formats/dissection_test.cpp
  formats/eigen_test.cpp
  formats/market_test.cpp
  formats/product_test.cpp
  formats/layouts_test.cpp
  formats/sliced_test.cpp
  formats/sparse_algebra_test.cpp)
krylith_sources(krylith_tests
  solvers/control_test.cpp
  solvers/direct_test.cpp
  solvers/eigen_solvers_test.cpp
  solvers/exact_sums_test.cpp
  solvers/hard_systems_test.cpp
  solvers/known_faults_test.cpp
  solvers/krylov_test.cpp
  solvers/methods_test.cpp
  solvers/preconditioners_test.cpp
  solvers/public_matrices_test.cpp
  solvers/recording_test.cpp
  solvers/resources_test.cpp
  solvers/verdict_test.cpp)
krylith_sources(krylith_tests
  tree/composite_test.cpp
  tree/config_test.cpp
  tree/real_systems_test.cpp
  tree/solve_test.cpp
  solvers/accuracy_test.cpp
  solvers/batch_test.cpp
  solvers/coupled_test.cpp
  solvers/fields_test.cpp
  solvers/refresh_test.cpp
  solvers/sparse_direct_test.cpp
  solvers/units_test.cpp)
krylith_sources(krylith_tests
  solvers/multigrid_parts_test.cpp
  solvers/multigrid_precision_test.cpp
  solvers/multigrid_refresh_test.cpp
  solvers/multigrid_robustness_test.cpp
  solvers/multigrid_test.cpp)
krylith_sources(krylith_tests
  solvers/eigenpairs_test.cpp
  solvers/many_columns_test.cpp
  solvers/sequence_test.cpp
  solvers/eigen_factors_test.cpp
  tree/own_format_test.cpp
  tree/own_method_test.cpp)
krylith_sources(krylith_tests PORTABLE device/passes_test.cpp)
if(KRYLITH_WITH_CUDA)
  krylith_sources(krylith_tests device/stream_test.cpp solvers/speed_test.cpp)
  krylith_sources(krylith_tests PORTABLE formats/huge_test.cpp)
endif()

if(KRYLITH_WITH_MPI)
  krylith_sources(krylith_tests mpi/distributed_matrix_test.cpp mpi/distributed_multigrid_test.cpp mpi/distributed_solvers_test.cpp
                  mpi/distributed_eigenpairs_test.cpp cli/ranks_test.cpp)
endif()
if(KRYLITH_WITH_KOKKOS)
  krylith_sources(krylith_tests kokkos/operator_test.cpp kokkos/views_test.cpp)
  target_link_libraries(krylith_tests PRIVATE krylith::kokkos)
endif()

target_compile_definitions(krylith_test_support PUBLIC
  KRYLITH_CATCH_VERSION=${Catch2_VERSION_MAJOR} KRYLITH_SOURCE="${PROJECT_SOURCE_DIR}")
# The tests' time is in compiling them; only the oracle's loops are worth optimising.
target_compile_options(krylith_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0>)
# UBSan is there for the library, and in Catch2 and Eigen would only cost minutes. Eigen allocates
# differently under AddressSanitizer, so all that use it keep that.
target_compile_options(krylith_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=undefined>)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
set_source_files_properties(support/oracle.cpp PROPERTIES COMPILE_OPTIONS -O1)
target_precompile_headers(krylith_tests PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CURRENT_SOURCE_DIR}/support/oracle.hpp>)
target_link_libraries(krylith_test_support PUBLIC krylith_host_runtime Catch2::Catch2 Eigen3::Eigen)
target_link_libraries(krylith_tests PRIVATE krylith_test_support krylith_bench nlohmann_json::nlohmann_json)
set_target_properties(krylith_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(krylith_tests krylith_program)

# For scripts/fuzz. Other builds only lint it.
foreach(source formats/market_fuzzer.cpp tree/config_fuzzer.cpp)
  get_filename_component(fuzzer ${source} NAME_WE)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${fuzzer} PRIVATE krylith)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
endforeach()

# Parts of like length, and those that measure or need all of a GPU's memory.
set(rest ~[speed]~[huge]~[growth]~[mpi]~[launch])
foreach(part "solvers;faults;precond;hard;multigrid" "blas;tiled;direct" "cli;public")
  list(GET part 0 name)
  list(JOIN part "]${rest},[" tags)
  add_test(NAME ${name} COMMAND krylith_tests [${tags}]${rest})
  list(JOIN part "]~[" tags)
  string(APPEND rest "~[${tags}]")
endforeach()
add_test(NAME others COMMAND krylith_tests ${rest})
add_test(NAME memory COMMAND krylith_tests [huge],[growth])
set_tests_properties(memory PROPERTIES RUN_SERIAL ON)

if(KRYLITH_WITH_MPI)
  foreach(ranks 1 2 3 4)
    krylith_test_on_ranks(mpi_${ranks} ${ranks} $<TARGET_FILE:krylith_tests> [mpi])
  endforeach()
  add_test(NAME mpi_program COMMAND krylith_tests [launch])
  krylith_allow_ranks(mpi_program)
endif()
if(KRYLITH_WITH_PETSC)
  # Apart, so that the other tests run where PETSc's many libraries are absent.
  add_executable(krylith_petsc_tests mpi/petsc_test.cpp)
  target_link_libraries(krylith_petsc_tests PRIVATE krylith_test_support krylith_petsc)
  set_target_properties(krylith_petsc_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  foreach(ranks 1 3)
    krylith_test_on_ranks(petsc_${ranks} ${ranks} $<TARGET_FILE:krylith_petsc_tests>)
  endforeach()
  add_executable(petsc_unaware mpi/petsc_unaware.cpp)
  target_link_libraries(petsc_unaware PRIVATE MPI::MPI_CXX PkgConfig::KRYLITH_PETSC)
  krylith_test_on_ranks(petsc_plugin 2 $<TARGET_FILE:petsc_unaware> -dll_append $<TARGET_FILE:krylith_pc>
                        -pc_type krylith -help)
  set_tests_properties(petsc_plugin PROPERTIES PASS_REGULAR_EXPRESSION "-pc_krylith_config.*x is right")
  krylith_test_on_ranks(petsc_bench 2 $<TARGET_FILE:krylith-bench-petsc> -matrix grid7:8 -runs 1)
endif()
if(KRYLITH_WITH_CUDA)
  add_executable(krylith_mock_gpus_tests device/mock_gpus_test.cpp)
  target_link_libraries(krylith_mock_gpus_tests PRIVATE krylith_test_support)
  set_target_properties(krylith_mock_gpus_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_test(NAME mock_gpus COMMAND krylith_mock_gpus_tests)
  list(JOIN CMAKE_CUDA_ARCHITECTURES "$<SEMICOLON>" architectures)
  set(same_nvcc -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER} -DCMAKE_CUDA_ARCHITECTURES=${architectures})
endif()
# The tests run side by side, and the BLAS's idle threads would spin.
set_tests_properties(solvers blas cli others PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=2)
add_test(NAME installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed/run ${PROJECT_BINARY_DIR} ${same_nvcc})
if(KRYLITH_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python KRYLITH_PROGRAM=$<TARGET_FILE:krylith_program>
                  OPENBLAS_NUM_THREADS=2)
  if(KRYLITH_SANITIZE)
    # The interpreter is not built with the sanitizers, and leaks by design.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND environment "LD_PRELOAD=${runtime} libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32)
  endif()
  # PoCL takes minutes to compile CLBlast's kernels, so those tests run beside the others.
  set(opencl_tests ${CMAKE_CURRENT_SOURCE_DIR}/python/test_opencl.py)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/python --ignore ${opencl_tests})
  add_test(NAME opencl COMMAND Python::Interpreter -m pytest -q ${opencl_tests})
  # With that status pytest says that it has skipped the whole file.
  set_tests_properties(opencl PROPERTIES SKIP_RETURN_CODE 5 COST 200)
  set_tests_properties(python PROPERTIES COST 150)
  add_test(NAME example_python COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/examples/quick_start.py)
  add_test(NAME example_stokes_python COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/examples/stokes.py)
  set_tests_properties(python opencl example_python example_stokes_python
                       PROPERTIES ENVIRONMENT "${environment}")
  add_test(NAME packaging COMMAND Python::Interpreter -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/packaging)
  set_tests_properties(packaging PROPERTIES ENVIRONMENT KRYLITH_BUILD=${PROJECT_BINARY_DIR})
  add_test(NAME interfaces COMMAND Python::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/interfaces)
  list(JOIN CUDAToolkit_INCLUDE_DIRS ":" cuda_headers)
  # pytest succeeds even where it has skipped every test.
  set_tests_properties(interfaces PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CPATH=${cuda_headers}")
endif()
