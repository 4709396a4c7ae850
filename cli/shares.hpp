#pragma once

#include "bench/host_matrix.hpp"
#include "cli/bench_names.hpp"
#include "cli/input.hpp"

// Each rank's share of a command's matrix and vectors. Without mpirun, the share is everything.
namespace krylith::cli {

inline constexpr bool with_mpi = KRYLITH_WITH_MPI;

/// A `Matrix` or an `mpi::Matrix`, and the format of this rank's part.
template <Scalar T>
struct Share {
    Share(const Matrix<T>& A) : whole(A), format(A.format()), collected(A) {}
    Share(Operator<T> A, Format own) : whole(std::move(A)), format(own) {}

    Operator<T> whole;
    Format format;
    /// `whole`, where there is one rank.
    std::optional<Matrix<T>> collected;
    /// Otherwise this makes another matrix on the same ranks, from each one's rows.
    std::function<Operator<T>(const HostMatrix<T>&)> on_same_ranks;
};

/// This rank's rows, in all columns. A generator makes only those, an equal count on each rank. A
/// file is read whole and cut by its entries. No cut divides a node's `unknowns`.
template <Scalar T>
HostMatrix<T> load_own_rows(Input& input, int unknowns);

/// Only `with_mpi`.
template <Scalar T>
Share<T> distributed_rows(const Device& device, const HostMatrix<T>& own, Format format);

/// As `Input::load`.
template <Scalar T>
std::function<Share<T>()> load_share(Input& input, const Device& device, const Settings& settings);

/// A second square matrix, whose rows are shared as those of A are.
template <Scalar T>
Operator<T> load_like(Input& input, const Share<T>& A, const Settings& settings);

/// All the rows, on rank 0.
template <Scalar T>
HostBlock<T> gather_rows(const MultiVector<T>& x);

template <Scalar T>
void write_gathered(const std::string& path, const MultiVector<T>& x);

}  // namespace krylith::cli
