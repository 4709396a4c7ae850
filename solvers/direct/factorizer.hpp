#pragma once

#include <krylith/direct.hpp>

#include "formats/sparse/pattern.hpp"

// The seam between the sparse direct solvers and the libraries that factor, with a file for each.
namespace krylith::detail {

/// What is to be factored: a square matrix with sorted rows and an entry on each diagonal place.
struct FactorRequest {
    const char* name;
    /// Hermitian positive definite, and so read from its lower triangle.
    bool definite;
    /// Whether the diagonal can serve as the pivots, for all that its sizes show.
    bool has_strong_diagonal;
    /// The most memory that the factors may take.
    double max_bytes;
};

/// The analysis of one pattern, and the factors of its latest values.
template <Scalar T>
class Factorizer {
public:
    virtual ~Factorizer() = default;
    /// Returns false if a pivot could not be used. A stays in place until the next such call.
    virtual bool factorize(const Csr<T>& A) = 0;
    virtual bool has_adjoint() const = 0;
    /// b and x are column-major, on the matrix's device.
    virtual void solve(const View<const T>& b, const View<T>& x, bool adjoint) = 0;
    /// The library, and where it works.
    virtual std::string describe() const = 0;
    virtual std::size_t device_bytes() const = 0;
};

/// Refuses factors that would take more than the request allows.
inline void require_room(const FactorRequest& request, double bytes, const char* where) {
    if (bytes <= request.max_bytes) return;
    throw Error(
        Error::Kind::out_of_memory,
        text(request.name, ": the factors would take about ", static_cast<Index>(bytes),
             " bytes, and ", static_cast<Index>(request.max_bytes), " are allowed ", where));
}

/// Each analyses A's pattern, and refuses it if the factors cannot fit.
template <Scalar T>
std::unique_ptr<Factorizer<T>> make_eigen_factorizer(const FactorRequest& request, const Csr<T>& A);
template <Scalar T>
std::unique_ptr<Factorizer<T>> make_cudss_factorizer(const FactorRequest& request, const Csr<T>& A);

/// Eigen's Cholesky has no dense blocks. From this length of the factor's columns on, its LU
/// without pivoting is faster, by 4 times on a plate of 50,000 unknowns, for twice the memory.
inline constexpr double long_columns = 150;

inline constexpr bool built_with_eigen = KRYLITH_WITH_EIGEN;

/// Why cuDSS cannot be used in this process; empty if it can. The first call loads it.
const std::string& cudss_obstacle();

inline bool factors_on_gpu(const Device& device) {
    if constexpr (KRYLITH_WITH_CUDA != 0) return device.is_cuda() && cudss_obstacle().empty();
    return false;
}

}  // namespace krylith::detail
