#pragma once

#include <krylith/direct.hpp>

#include "formats/ordering/dissection.hpp"

// The seam between the sparse direct solvers and the libraries that factor, with a file for each.
namespace krylith::detail {

/// Of all but a `general` matrix, only the lower triangle is given. `symmetric` is for a complex
/// matrix that equals its transpose.
enum class FactorForm { general, symmetric, hermitian, definite };

/// What is to be factored: a square matrix with sorted rows. Unless it is to be matched, it has an
/// entry on each diagonal place.
struct FactorRequest {
    const char* name;
    FactorForm form;
    /// Whether large entries are first matched to the diagonal.
    bool matches;
    /// A library that cannot move its pivots freely raises them to this size.
    double pivot_floor;
    /// The most memory that the factors may take.
    double max_bytes;
    /// Without one, the library orders.
    std::shared_ptr<const Dissection> order{};
    /// As `dissect` takes them, for an order that is found on the host.
    std::vector<int> partners{};
};

/// The analysis of one pattern, and the factors of its latest values.
template <Scalar T>
class Factorizer {
public:
    virtual ~Factorizer() = default;
    /// Returns false if a pivot could not be used. A stays in place until the next such call.
    virtual bool factorize(const Csr<T>& A) = 0;
    /// Whether the way that the pivots were chosen keeps rounding errors small.
    virtual bool is_stable() const = 0;
    /// The largest term that an elimination without pivoting has subtracted, where A's entries are
    /// about 1. Rounding errors are larger by this factor.
    virtual double growth() const { return 1; }
    virtual Index raised_pivots() const { return 0; }
    virtual PivotSummary pivots() const = 0;
    /// b and x are column-major, on the matrix's device. Only a `general` matrix is transposed.
    virtual void solve(const View<const T>& b, const View<T>& x, bool transposed) = 0;
    /// The library, where it works, the ordering and the size of the factors.
    virtual std::string describe() const = 0;
    virtual std::optional<std::string> warning() const { return std::nullopt; }
    virtual std::size_t device_bytes() const = 0;
};

/// An operator that holds factors.
struct Factored {
    virtual ~Factored() = default;
    virtual PivotSummary pivots() = 0;
};

/// The size and the sign of their product.
template <Scalar T>
PivotSummary summary_of_pivots(std::span<const T> pivots) {
    double log_size = 0;
    std::complex<double> sign = 1;
    for (const std::complex<double> pivot : pivots) {
        log_size += std::log(std::abs(pivot));
        sign *= pivot / std::abs(pivot);
    }
    return {log_size, sign};
}

/// Refuses factors that would take more than the request allows.
inline void require_room(const FactorRequest& request, double bytes, const char* where) {
    if (bytes <= request.max_bytes) return;
    throw Error(
        Error::Kind::out_of_memory,
        text(request.name, ": the factors would take about ", static_cast<Index>(bytes),
             " bytes, and ", static_cast<Index>(request.max_bytes), " are allowed ", where));
}

/// Each analyses A, and refuses it if the factors cannot fit.
template <Scalar T>
std::unique_ptr<Factorizer<T>> make_mumps_factorizer(const FactorRequest& request, const Csr<T>& A);
template <Scalar T>
std::unique_ptr<Factorizer<T>> make_cudss_factorizer(const FactorRequest& request, const Csr<T>& A);

/// Null for factors that come near the limit of memory, where MUMPS may still find room.
template <Scalar T>
std::unique_ptr<Factorizer<T>> make_frontal_factorizer(const FactorRequest& request,
                                                       const Csr<T>& A);

/// A smaller matrix is ordered sooner by cuDSS than by the many launches of `dissect`.
inline constexpr Index least_rows_to_dissect = 10'000;

inline constexpr bool built_with_mumps = KRYLITH_WITH_MUMPS, built_with_eigen = KRYLITH_WITH_EIGEN;

/// Why cuDSS cannot be used in this process; empty if it can. The first call loads it.
const std::string& cudss_obstacle();

inline bool factors_on_gpu(const Device& device) {
    if constexpr (KRYLITH_WITH_CUDA != 0) return device.is_cuda() && cudss_obstacle().empty();
    return false;
}

}  // namespace krylith::detail
