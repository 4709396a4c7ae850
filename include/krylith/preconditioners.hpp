#pragma once

#include <functional>

#include <krylith/matrix.hpp>

// A preconditioner is set up on its matrix's device, keeps the matrix alive, and follows its new
// values only on `refresh()`, which reuses the analysis of the pattern. A pivot that cannot be used
// is refused with its row; a `refresh()` that is refused leaves the preconditioner as it was.
// Chebyshev multiplies by the matrix itself, and uses its new values there at once.
namespace krylith {

/// The inverse of A's diagonal.
template <class T>
Operator<T> jacobi(const Matrix<T>& A);

/// The inverse of this diagonal, for an operator without entries.
template <class T>
Operator<T> jacobi(MultiVector<T> diagonal);

/// The inverses of the diagonal blocks of `block_size` rows, from 1 to 32; the last may be smaller.
/// 0 takes A's `block_size()`, or 4 where that is 1.
template <class T>
Operator<T> block_jacobi(const Matrix<T>& A, int block_size = 0);

struct ChebyshevOptions {
    /// Products with A in each application. With an even count the preconditioner stays positive
    /// definite even if the estimate of the largest eigenvalue is too low.
    int degree = 4;
    /// The largest eigenvalue over the least that the polynomial is fitted to.
    double ratio = 50;
};

/// A polynomial in the Jacobi-scaled A, which is Hermitian and positive definite. Estimates the
/// largest eigenvalue itself.
template <class T>
Operator<T> chebyshev(const Matrix<T>& A, const ChebyshevOptions& options = {});

/// The same for an operator without entries, given its diagonal.
template <class T>
Operator<T> chebyshev(const Operator<T>& A, MultiVector<T> diagonal,
                      const ChebyshevOptions& options = {});

struct FactorOptions {
    /// Jacobi sweeps in place of each triangular solve, or 0 for the exact solves, which take a
    /// GPU far longer. By default 2 on a GPU, and 0 on the host.
    std::optional<int> sweeps{};
    /// The diagonal is multiplied by 1 + shift first, which cures most bad pivots.
    double shift = 0;
};

/// An approximate inverse of A from `lower() * upper()`, which equals A on its pattern.
template <Scalar T>
class IncompleteFactors : public Operator<T> {
public:
    using Operator<T>::Operator;

    /// ILU's has ones on its diagonal; IC's is the adjoint of `upper()`.
    HostCsr<T> lower() const;
    HostCsr<T> upper() const;
};

/// ILU(0): incomplete LU without fill or pivoting.
template <class T>
IncompleteFactors<T> ilu0(const Matrix<T>& A, const FactorOptions& options = {});

/// IC(0): incomplete Cholesky without fill, for a Hermitian positive definite A.
template <class T>
IncompleteFactors<T> ic0(const Matrix<T>& A, const FactorOptions& options = {});

struct FsaiOptions {
    /// The most entries in a row of G, from 1 to 64. A longer row of A keeps its largest entries.
    int max_row_entries = 32;
};

/// A factorized sparse approximate inverse G^H G of a Hermitian positive definite A, where G has
/// the pattern of A's lower triangle. Applying it takes two products.
template <class T>
Operator<T> fsai(const Matrix<T>& A, const FsaiOptions& options = {});

namespace detail {

template <Scalar T>
struct MixedPrecision {
    using Builder = std::function<Operator<Single<T>>(const Matrix<Single<T>>&)>;
    static Operator<T> around(const Operator<Single<T>>& inner);
    static Operator<T> on_copy(const Matrix<T>& A, const Builder& build);
};

}  // namespace detail

/// A single-precision preconditioner or solver, for use under a double-precision solver.
template <Scalar S>
requires std::same_as<S, Single<S>> Operator<Double<S>> mixed_precision(const Operator<S>& inner) {
    return detail::MixedPrecision<Double<S>>::around(inner);
}

/// The same, with what `build` makes of a single-precision copy of A. The copy is scaled by a power
/// of two where its values would be out of range, and `refresh()` brings it up to date.
template <Scalar T>
requires std::same_as<T, Double<T>> Operator<T> mixed_precision(
    const Matrix<T>& A, const std::function<Operator<Single<T>>(const Matrix<Single<T>>&)>& build) {
    return detail::MixedPrecision<T>::on_copy(A, build);
}

}  // namespace krylith
