# The sources that every build of the library has. Each call is one unit of compilation.

krylith_sources(krylith PORTABLE
  formats/analysis/block_size.cpp
  formats/analysis/constraints.cpp
  formats/analysis/level_sets.cpp
  formats/analysis/nodes.cpp
  formats/analysis/row_statistics.cpp
  formats/analysis/symmetry.cpp
  formats/distributed/off_process.cpp
  formats/distributed/overlap.cpp
  formats/distributed/repartition.cpp
  formats/distributed/selection.cpp
  formats/ordering/colouring.cpp
  formats/ordering/dissection.cpp
  formats/ordering/graph.cpp
  formats/ordering/leaves.cpp
  formats/ordering/matching.cpp
  formats/ordering/reduction.cpp
  formats/ordering/separators.cpp
  solvers/direct/factor_input.cpp
  solvers/transform/equilibration.cpp
  solvers/transform/precision.cpp
  solvers/transform/regularization.cpp
  solvers/transform/reordering.cpp
  solvers/transform/vector_maps.cpp)
krylith_sources(krylith PORTABLE
  solvers/fields/cpr.cpp
  solvers/fields/pad.cpp
  solvers/fields/waves.cpp
  solvers/multigrid/adaptive.cpp
  solvers/multigrid/affinity.cpp
  solvers/multigrid/unlike_fields.cpp
  solvers/precond/block_ilu.cpp
  solvers/precond/block_triangles.cpp
  solvers/precond/row_units.cpp)
krylith_sources(krylith PORTABLE
  formats/csr/csr.cpp
  formats/dense/dense.cpp
  formats/ell/ell.cpp
  formats/sparse/assemble.cpp
  formats/sparse/assemble_blocks.cpp
  formats/sparse/block_pattern.cpp
  formats/sparse/derived.cpp
  formats/sparse/pattern.cpp
  formats/sparse/rounding.cpp
  vectors/algebra.cpp
  vectors/reductions.cpp)
krylith_sources(krylith PORTABLE
  formats/sliced/decode.cpp
  formats/sliced/encode.cpp
  formats/sliced/fold.cpp
  formats/sliced/measure.cpp
  formats/sliced/popularity.cpp
  formats/sliced/residual.cpp
  formats/sliced/share.cpp
  formats/sliced/values.cpp
  formats/sparse/block_spgemm.cpp
  formats/sparse/spgemm.cpp
  formats/sparse/triple_product.cpp)
krylith_sources(krylith PORTABLE
  formats/sparse/cells.cpp
  formats/stencils/product.cpp
  formats/stencils/stencils.cpp
  formats/tiles/encode.cpp
  formats/tiles/packing.cpp
  formats/tiles/rows.cpp
  formats/tiles/tiles.cpp
  formats/tiles/value_table.cpp)
# The host only imitates these kernels, for the tests.
krylith_sources(krylith PORTABLE COLD
  formats/tiles/column_product.cpp
  formats/tiles/panel_product.cpp)
krylith_sources(krylith PORTABLE
  solvers/krylov/bicgstab.cpp
  solvers/krylov/block_cg.cpp
  solvers/krylov/cg.cpp
  solvers/krylov/drafts.cpp
  solvers/krylov/flexible_cg.cpp
  solvers/krylov/gmres.cpp
  solvers/krylov/idr.cpp
  solvers/krylov/lsmr.cpp
  solvers/krylov/minres.cpp
  solvers/krylov/restarts.cpp
  solvers/krylov/single_reduction_cg.cpp)
krylith_sources(krylith PORTABLE
  formats/sparse/node_graph.cpp
  solvers/multigrid/aggregation.cpp
  solvers/multigrid/classical.cpp
  solvers/multigrid/conditioning.cpp
  solvers/multigrid/dense_inverse.cpp
  solvers/multigrid/diagonal_scalings.cpp
  solvers/multigrid/equilibration.cpp
  solvers/multigrid/galerkin.cpp
  solvers/multigrid/hubs.cpp
  solvers/multigrid/prolongator.cpp
  solvers/multigrid/symmetrizer.cpp)
krylith_sources(krylith PORTABLE
  solvers/direct/augmented_system.cpp
  solvers/fields/geometry.cpp
  solvers/precond/block_jacobi.cpp
  solvers/precond/column_scaling.cpp
  solvers/precond/directions.cpp
  solvers/precond/entries.cpp
  solvers/precond/fsai.cpp
  solvers/precond/incomplete.cpp
  solvers/precond/jacobi.cpp
  solvers/precond/row_scaling.cpp
  solvers/precond/smoother.cpp
  solvers/precond/triangle.cpp
  solvers/sequence/drift.cpp
  solvers/sequence/guesses.cpp)
krylith_sources(krylith PORTABLE
  solvers/batch/factors.cpp
  solvers/batch/iteration.cpp
  vectors/snapshot.cpp)
krylith_sources(krylith
  blas/batched_lu.cpp
  blas/factor.cpp
  blas/host_lapack.cpp
  blas/lapack.cpp
  blas/matrices.cpp
  blas/shapes.cpp
  blas/small_matrix.cpp
  blas/thread_limit.cpp
  blas/vectors.cpp
  device/buffer.cpp
  device/device.cpp
  device/error.cpp
  device/graph.cpp
  device/host/backend.cpp
  device/host/cores.cpp
  device/installation.cpp
  device/interruption.cpp
  device/names.cpp
  device/primitives.cpp
  device/recording.cpp
  device/space.cpp
  vectors/compose.cpp
  vectors/composite.cpp
  vectors/multivector.cpp
  vectors/operator.cpp
  vectors/view.cpp)
# In double precision, CSR and slices must give the same bits.
krylith_sources(krylith HOT FUSED
  formats/csr/host_rows.cpp
  formats/sliced/host_product.cpp)
krylith_sources(krylith HOT
  formats/analysis/fill.cpp
  formats/dense/host_product.cpp
  formats/ordering/metis.cpp
  formats/sparse/host_spgemm.cpp)
krylith_sources(krylith
  io/files/archive.cpp
  io/files/boeing.cpp
  io/files/bytes.cpp
  io/files/contents.cpp
  io/files/kinds.cpp
  io/files/lines.cpp
  io/files/market.cpp
  io/files/members.cpp
  io/files/npy.cpp
  io/files/npz.cpp
  io/files/output_file.cpp
  io/files/petsc.cpp
  io/files/petsc_scalars.cpp
  io/files/read.cpp
  io/files/write.cpp)
krylith_sources(krylith
  formats/matrix.cpp
  formats/sliced/slices.cpp
  solvers/precond/chebyshev.cpp)
krylith_sources(krylith COLD
  formats/automatic.cpp
  formats/distributed/distributed_csr.cpp
  formats/distributed/distributed_matrix.cpp
  formats/distributed/graph_partition.cpp
  formats/distributed/halo.cpp
  formats/distributed/network.cpp
  formats/distributed/redistribution.cpp
  formats/offered.cpp
  formats/sparse/assembled.cpp
  formats/system_matrix.cpp
  formats/vendor/vendor_matrix.cpp
  io/pictures/page.cpp
  io/pictures/plots.cpp
  io/pictures/svg.cpp)
krylith_sources(krylith COLD
  solvers/spectrum/eigenpairs.cpp
  solvers/spectrum/end_focus.cpp
  solvers/spectrum/lobpcg.cpp
  solvers/spectrum/pencil.cpp
  solvers/spectrum/search_space.cpp
  solvers/spectrum/shift_focus.cpp
  solvers/transform/inputs.cpp
  solvers/transform/on_blocks.cpp
  solvers/transform/transformed.cpp)
krylith_sources(krylith
  solvers/batch/layout.cpp
  solvers/batch/solver.cpp
  solvers/fields/hiptmair_xu.cpp
  solvers/fields/interleave.cpp
  solvers/fields/projection.cpp
  solvers/fields/schur.cpp
  solvers/fields/split.cpp
  solvers/krylov/driver.cpp
  solvers/krylov/null_vectors.cpp
  solvers/krylov/outcome.cpp
  solvers/krylov/replay_check.cpp
  solvers/krylov/solver.cpp
  solvers/krylov/solver_impl.cpp
  solvers/precond/coverage.cpp)
krylith_sources(krylith COLD
  solvers/direct/determinant.cpp
  solvers/direct/direct.cpp
  solvers/direct/least_squares.cpp
  solvers/direct/sparse_direct.cpp
  solvers/direct/sparse_inverse.cpp
  tiled/crew.cpp
  tiled/engines.cpp
  tiled/factors.cpp
  tiled/job.cpp
  tiled/operand.cpp
  tiled/products.cpp
  tiled/scheduler.cpp
  tiled/timeline.cpp
  tiled/triangular.cpp)
krylith_sources(krylith COLD
  solvers/config/building.cpp
  solvers/config/config.cpp
  solvers/config/help.cpp
  solvers/config/inputs.cpp
  solvers/config/kinds.cpp
  solvers/config/parser.cpp
  solvers/config/repartitioned.cpp
  solvers/config/table.cpp)
krylith_sources(krylith COLD
  solvers/auto/attempts.cpp
  solvers/auto/blocks.cpp
  solvers/auto/build.cpp
  solvers/auto/choice.cpp
  solvers/auto/effort.cpp
  solvers/auto/inconsistency.cpp
  solvers/auto/ranking.cpp
  solvers/auto/standing.cpp
  solvers/auto/traits.cpp
  solvers/sequence/policy.cpp
  solvers/sequence/sequence.cpp)
krylith_sources(krylith
  solvers/multigrid/amg.cpp
  solvers/multigrid/coarseners.cpp
  solvers/multigrid/cycle.cpp
  solvers/multigrid/gathering.cpp
  solvers/multigrid/hierarchy.cpp
  solvers/multigrid/smoothers.cpp
  solvers/multigrid/walk.cpp)
# Beside its callers, the compiler would make a second copy of this kernel.
krylith_sources(krylith HOT blas/block_product.cpp)
if(KRYLITH_SANITIZE)
  # Factorizations and eigenvalue searches spend their time here. This is six times as fast, and
  # still checks each address.
  set_source_files_properties(blas/block_product.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=undefined")
endif()
krylith_sources(krylith HOT
  blas/host_gemm.cpp
  blas/host_lu.cpp
  solvers/direct/fronts/assembly_tree.cpp
  solvers/direct/fronts/elimination.cpp
  solvers/direct/fronts/factorizer.cpp
  solvers/direct/fronts/substitution.cpp)
