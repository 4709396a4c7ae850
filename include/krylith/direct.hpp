#pragma once

#include <krylith/blas/options.hpp>
#include <krylith/matrix.hpp>

// The inverse of a square matrix in any format, through its factors. `apply` solves, for any op; so
// each is also a preconditioner or a coarse solver. A `refresh()` that is refused leaves the
// factors as they were. `Lu` and `Cholesky` factor a dense copy, and throw `PivotError`.
// Where rounding leaves their x no digit, they serve only as preconditioners.
namespace krylith {

/// LU with partial pivoting.
template <Scalar T>
class Lu : public Operator<T> {
public:
    explicit Lu(const Matrix<T>& A);
};

/// For a Hermitian positive definite matrix, which is stored whole or as the triangle `uplo` alone.
template <Scalar T>
class Cholesky : public Operator<T> {
public:
    explicit Cholesky(const Matrix<T>& A, Uplo uplo = Uplo::lower);
};

/// Which part of a Hermitian matrix is stored.
enum class Triangle { both, lower, upper };

struct SparseDirectOptions {
    /// Takes a singular matrix too, as a preconditioner for a b in its range. Nothing is then
    /// refined or confirmed here, so put a solver around it.
    bool allow_singular = false;
    /// Factors on the host even where cuDSS could on the GPU.
    bool on_host = false;
    /// Factors that would take more are refused. By default the GPU's free memory, or 80% of the
    /// host's memory.
    std::optional<Index> max_bytes{};
    /// With one triangle, it is the Hermitian matrix with that triangle that is factored.
    Triangle triangle = Triangle::both;
    /// Only analyses the pattern for now. The first refresh or product factors.
    bool defers = false;
};

/// Sparse LU: by cuDSS on a GPU, and by Krylith or MUMPS on the host. Without cuDSS a GPU's matrix
/// is factored on the host, which `describe()` and a solver's report say. A singular matrix is
/// refused. `refresh()` keeps the analysis of the pattern for as long as its pivots serve.
template <Scalar T>
class SparseLu : public Operator<T> {
public:
    explicit SparseLu(const Matrix<T>& A, const SparseDirectOptions& options = {});
};

/// The same for a Hermitian matrix that is positive or negative definite.
template <Scalar T>
class SparseCholesky : public Operator<T> {
public:
    explicit SparseCholesky(const Matrix<T>& A, const SparseDirectOptions& options = {});
};

/// The same for any Hermitian matrix, by L D L^H.
template <Scalar T>
class SparseLdl : public Operator<T> {
public:
    explicit SparseLdl(const Matrix<T>& A, const SparseDirectOptions& options = {});
};

/// The cheapest factorization that suits A. For a singular A, it serves only as a preconditioner.
template <Scalar T>
class Direct : public Operator<T> {
public:
    explicit Direct(const Matrix<T>& A, const SparseDirectOptions& options = {});
};

/// The determinant is `sign * exp(log)`. A matrix with a zero pivot has 0 and minus infinity.
template <Scalar T>
struct LogDeterminant {
    T sign;
    double log;
};

/// The counts of a regular Hermitian matrix's eigenvalues.
struct Inertia {
    Index positive, negative;
};

/// These take any of the factorizations here, or a solver that has one as its preconditioner. They
/// refuse what the factors cannot tell reliably.
template <class T>
LogDeterminant<T> log_determinant(const Operator<T>& factors);
template <class T>
Inertia inertia(const Operator<T>& factors);

namespace detail {

/// What the pivots tell. A part is empty where the library does not give it reliably.
struct PivotSummary {
    std::optional<double> log_size{};
    std::optional<std::complex<double>> sign{};
    std::optional<Index> negative{};
    bool is_hermitian = false;
    /// Whether the matrix is singular in this precision, and whether a pivot was zero.
    bool is_singular = false, has_zero = false;
};

template <class T>
PivotSummary pivots_of(const char* call, const Operator<T>& factors);

/// The Hermitian matrix of which A is the given triangle, or else A. Its `refresh()` follows A.
template <class T>
Matrix<T> whole_of(const char* call, const Matrix<T>& A, Triangle triangle);

}  // namespace detail

}  // namespace krylith
