#pragma once

#include <krylith/eigen/mpi.hpp>

#include "cli/world.hpp"
#include "tests/support/oracle.hpp"

// Under mpirun, every rank holds the whole problem for the oracle, and gives Krylith its share.
// Only CHECK is used: a REQUIRE that failed on one rank would leave the others waiting.
namespace krylith::test {

using cli::World;

/// Each rank's first row, and the end.
using Cuts = std::vector<Index>;

/// Of growing length. With a `gap`, rank `gap` has no rows, unless it is the only one.
inline Cuts uneven_cuts(Index rows, int gap = -1) {
    std::vector<Index> weights{0};
    for (int rank = 0; rank < World::size(); ++rank)
        weights.push_back(weights.back() + (rank == gap && World::size() > 1 ? 0 : rank + 2));
    const Index total = weights.back();
    for (Index& weight : weights) weight = weight * rows / total;
    return weights;
}

inline Index own_count(const Cuts& cuts) { return cuts[World::rank() + 1] - cuts[World::rank()]; }

inline Sparse own_rows(const Sparse& A, const Cuts& cuts) {
    return A.middleRows(cuts[World::rank()], own_count(cuts));
}

template <Scalar T>
mpi::Matrix<T> distribute(const mpi::Communicator& ranks, const Sparse& A, const Cuts& cuts,
                          const mpi::MatrixOptions& options = {}) {
    const Sparse own = own_rows(A, cuts);
    const std::vector<T> values = values_of<T>(own);
    const std::vector<Index> columns(own.innerIndexPtr(), own.innerIndexPtr() + own.nonZeros());
    return {ranks,
            {own.rows(), own.cols(), {own.outerIndexPtr(), own.rows() + 1}, columns, values},
            options};
}

template <Scalar T>
MultiVector<T> distribute(const Space& space, const Dense& x) {
    return clone(put<T>(space.device(), Dense(x.middleRows(space.first_row(), space.rows())))
                     .view()
                     .over(space));
}

/// Without Krylith's own gather.
inline Dense joined(const Dense& own, Index first_row, Index rows) {
    Dense whole = Dense::Zero(rows, own.cols());
    whole.middleRows(first_row, own.rows()) = own;
    MPI_Allreduce(MPI_IN_PLACE, whole.data(), static_cast<int>(2 * whole.size()), MPI_DOUBLE,
                  MPI_SUM, MPI_COMM_WORLD);
    return whole;
}

template <Scalar T>
Dense joined(const MultiVector<T>& x) {
    return joined(get(x), x.space().first_row(), x.space().global_rows());
}

template <Scalar T>
Dense distributed_product(const Operator<T>& A, const Dense& x, Op op = Op::none) {
    MultiVector<T> y(op == Op::none ? A.range() : A.domain(), x.cols());
    fill(y, narrow<T>(not_a_number));
    A.apply(distribute<T>(op == Op::none ? A.domain() : A.range(), x), y, op);
    return joined(y);
}

template <Scalar T>
Solved distributed_solve(const Solver<T>& solver, const Dense& b) {
    MultiVector<T> x(solver.range(), b.cols());
    Report report = solver.solve(distribute<T>(solver.domain(), b), x);
    return {std::move(report), joined(x)};
}

inline bool is_last_rank() { return World::rank() == World::size() - 1; }

}  // namespace krylith::test

/// Declares `ranks`, and runs the rest of the test on the host, and with all ranks on the first
/// GPU.
#define ON_EVERY_DEVICE_OF_THE_RANKS                       \
    ON_EVERY_DEVICE;                                       \
    const mpi::Communicator ranks(MPI_COMM_WORLD, device); \
    CAPTURE(ranks.rank(), ranks.size())
