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

struct SparseDirectOptions {
    /// Takes a singular matrix too, as a preconditioner for a b in its range. Nothing is then
    /// refined or confirmed here, so put a solver around it.
    bool allow_singular = false;
    /// Factors on the host even where cuDSS could on the GPU.
    bool on_host = false;
    /// Factors that would take more are refused. By default the GPU's free memory, or 80% of the
    /// host's memory.
    std::optional<Index> max_bytes{};
};

/// Sparse LU: by cuDSS on a GPU, and by Eigen on the host. Without cuDSS a GPU's matrix is factored
/// on the host, which `describe()` and a solver's report say. A singular matrix is refused.
/// `refresh()` keeps the analysis of the pattern.
template <Scalar T>
class SparseLu : public Operator<T> {
public:
    explicit SparseLu(const Matrix<T>& A, const SparseDirectOptions& options = {});
};

/// The same for a Hermitian matrix that is positive or negative definite, with both triangles.
template <Scalar T>
class SparseCholesky : public Operator<T> {
public:
    explicit SparseCholesky(const Matrix<T>& A, const SparseDirectOptions& options = {});
};

namespace detail {
/// The file that is tried first unless KRYLITH_CUDSS names one.
std::string& cudss_hint();
}  // namespace detail

}  // namespace krylith
