#pragma once

#include <krylith/matrix.hpp>
#include <krylith/multigrid.hpp>
#include <krylith/preconditioners.hpp>

#include "formats/system_matrix.hpp"

// Preconditioners for a matrix that may be distributed, as the table of kinds and MPI call them.
namespace krylith::detail {

template <Scalar T>
using DiagonalSource = std::function<MultiVector<T>()>;

template <Scalar T>
Operator<T> inverse_of_diagonal(const char* name, const SystemMatrix<T>& A,
                                const DiagonalSource<T>& source);

/// In both, A has entries or has offered its diagonal.
template <Scalar T>
Operator<T> make_jacobi(const Operator<T>& A);
template <Scalar T>
Operator<T> make_chebyshev(const Operator<T>& A, const ChebyshevOptions& options);

template <Scalar T>
class ColumnScaling {
public:
    /// The largest 2-norm of a column over the least, without the empty columns.
    static double spread(const Matrix<T>& A);
    /// Divides by those norms: a preconditioner for least squares.
    static Operator<T> make(const Matrix<T>& A);
};

struct BlockIluOptions {
    int block_size = 0;
    bool colours = false;
    /// DILU.
    bool only_pivots = false;

    const char* name() const { return only_pivots ? "block-dilu" : "block-ilu"; }
};

template <Scalar T>
Operator<T> make_block_ilu(const SystemMatrix<T>& A, BlockIluOptions options);

/// `amg` for a matrix that may be distributed.
template <Scalar T>
Multigrid<T> make_amg(const SystemMatrix<T>& A, const AmgOptions<T>& options);

}  // namespace krylith::detail
