#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <limits>
#include <random>

#include <krylith/krylith.hpp>

#include "tests/support/catch.hpp"

// Eigen, in complex double, is the oracle for every scalar type. The way to the device and back
// uses plain arrays, so that no test but its own relies on <krylith/eigen.hpp>.
namespace krylith::test {

using Complex = std::complex<double>;
using Dense = Eigen::MatrixXcd;
using Sparse = Eigen::SparseMatrix<Complex, Eigen::RowMajor>;
using Rows = std::vector<std::vector<Complex>>;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
template <Scalar T>
inline constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

/// A new format joins this list, and the tests take it up.
inline const std::vector<Format> formats{Format::sliced, Format::csr, Format::ell, Format::dense};
inline const std::vector<Op> ops{Op::none, Op::transpose, Op::adjoint};

template <Scalar T>
T narrow(Complex value) {
    if constexpr (is_complex<T>) {
        return T(value);
    } else {
        return static_cast<T>(value.real());
    }
}

Dense dense(const Rows& rows);
Dense column(const std::vector<Complex>& values);
/// Stores the nonzero entries.
Sparse sparse(const Dense& matrix);
Sparse sparse(Index rows, Index cols, const std::vector<Eigen::Triplet<Complex>>& entries);
Sparse tridiagonal(Index order, Complex below, Complex on, Complex above);
/// The 5-point Laplacian of an m x m grid, with `drift` added above the diagonal.
Sparse laplacian(Index m, Complex drift = 0);
/// Positive definite, with a diagonal that Jacobi has work to do on; Hermitian unless it drifts.
Sparse model_problem(Index m, bool complex, double drift = 0);
Sparse oriented(const Sparse& A, Op op);
Dense times(const Sparse& A, const Dense& x);
/// The shortest x that minimises |b - Ax|, by dense QR.
Dense solution(const Sparse& A, const Dense& b);
/// The largest |b - Ax| / |b| of any column, summed in extended precision.
double relative_residual(const Sparse& A, const Dense& b, const Dense& x);
/// The largest difference of two elements; infinite for other shapes, or where a NaN is involved.
double distance(const Dense& a, const Dense& b);
/// The same pattern, and the same values.
bool same(const Sparse& a, const Sparse& b);

/// Seeded test data whose values a float holds exactly.
class Random {
public:
    Random(unsigned seed, bool complex) : engine_(seed), complex_(complex) {}

    /// In [low, high].
    Index integer(Index low, Index high);
    bool chance(double probability);
    Complex value();
    Dense block(Index rows, Index cols);
    Sparse matrix(Index rows, Index cols, double density);
    Sparse with_new_values(Sparse A);

private:
    std::mt19937_64 engine_;
    bool complex_;
};

template <Scalar T>
MultiVector<T> put(const Device& device, const Dense& values);
template <Scalar T>
Matrix<T> put(const Device& device, const Sparse& A, Format format = Format::automatic);
template <Scalar T>
std::vector<T> values_of(const Sparse& A);

template <Scalar T>
Dense get_view(const View<const T>& x);
template <Readable X>
Dense get(const X& x) {
    return get_view<ScalarOf<X>>(x);
}
template <Scalar T>
Sparse get(const HostCsr<T>& csr);
template <Scalar T>
Sparse get(const Matrix<T>& A) {
    return get(A.to_host());
}

struct Solved {
    Report report;
    Dense x;
};

/// From zero, or from `guess`.
template <Scalar T>
Solved solve(const Solver<T>& solver, const Dense& b, const Dense& guess = {});

/// op(A) x on the device, into an output that starts as NaN.
template <Scalar T>
Dense product(const Operator<T>& A, const Dense& x, Op op = Op::none);

/// The largest error of y as alpha A x + beta y0, over what rounding in `epsilon` may add to it.
double product_error(const Dense& y, Complex alpha, const Sparse& A, const Dense& x, Complex beta,
                     const Dense& y0, double epsilon);

template <Scalar T>
double product_error(const Operator<T>& A, const Sparse& expected, const Dense& x,
                     Op op = Op::none) {
    const Dense y = product(A, x, op);
    return product_error(y, 1, oriented(expected, op), x, 0, Dense::Zero(y.rows(), y.cols()),
                         epsilon<T>);
}

}  // namespace krylith::test
