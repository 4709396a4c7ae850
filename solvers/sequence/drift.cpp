#include "solvers/sequence/drift.hpp"

#include <limits>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

namespace krylith::detail {
namespace drifting {

using namespace kernels;

/// Of two numbers that should have the same sign.
template <class N>
KRYLITH_FUNCTION bool is_near(N now, N then) {
    const double ratio = real(now) / real(then);
    return imag(now) == 0 && imag(then) == 0 && (now == then || (ratio >= 0.5 && ratio <= 2));
}

/// Counts the entries that are out of bounds, and those with the diagonal's sign.
template <Scalar T>
struct CompareEntries {
    const Number<T>*now, *then;
    double sign, least;
    Sums<Index, 2>* counts;

    KRYLITH_FUNCTION Sums<Index, 2> operator()(Index k, Index /*column*/) const {
        const double value = sign * real(then[k]);
        const bool is_too_weak = value != 0 && std::fabs(value) < least;
        return {{is_too_weak || !is_near(now[k], then[k]) ? 1 : 0, value > 0 ? 1 : 0}};
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, const Sums<Index, 2>& total) const {
        *counts = total;
    }
};

/// Adds the rows whose sum is out of bounds.
template <Scalar T>
struct CompareSums {
    Elements<const T> now, then, diagonal;
    double sign, rounding;
    Sums<Index, 2>* counts;

    KRYLITH_FUNCTION Index operator()(Index i, Index /*column*/) const {
        const double noise = rounding * sign * real(diagonal(i));
        const bool is_zero = magnitude(now(i)) <= noise && magnitude(then(i)) <= noise;
        return is_zero || (sign * real(then(i)) > 0 && is_near(now(i), then(i))) ? 0 : 1;
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, Index total) const { (*counts)[0] += total; }
};

template <Scalar T>
MultiVector<T> row_sums(const Operator<T>& A) {
    MultiVector<T> ones(A.domain()), sums(A.range());
    fill(ones, 1);
    A.apply(ones, sums);
    return sums;
}

}  // namespace drifting

template <Scalar T>
DriftBound<T>::DriftBound(const SystemMatrix<T>& A)
    : A_(A),
      stamps_(A.stamps()),
      sign_(A.properties().rows.negative > 0 ? -1 : 1),
      values_(std::move(A.csr().values)),
      diagonal_(A.diagonal()),
      sums_(drifting::row_sums(A)) {}

template <Scalar T>
std::optional<DriftBound<T>> DriftBound<T>::of(const SystemMatrix<T>& A) {
    const auto [rows, is_hermitian] = A.properties();
    if (!is_hermitian || std::max(rows.positive, rows.negative) != A.range().global_rows())
        return std::nullopt;
    DriftBound bound(A);
    if (!bound.holds()) return std::nullopt;
    return bound;
}

template <Scalar T>
bool DriftBound<T>::holds() const {
    using namespace drifting;
    constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
    const auto [rows, is_hermitian] = A_.properties();
    if (!is_hermitian || !holds_everywhere(A_.range(), A_.stamps().has_pattern_of(stamps_)))
        return false;
    // A row's sum within its rounding counts as zero, so no link may be as weak as that.
    const double least =
        std::ldexp(1e4 * epsilon, rows.highest_exponent - RowStatistics::exponent_offset);
    const Values<T> values = std::move(A_.csr().values);
    const MultiVector<T> sums = row_sums(A_);
    const Array<Sums<Index, 2>> counts(A_.device(), 1);
    reduce(Space(A_.device(), values.size()), 1,
           CompareEntries<T>{values.data(), values_.data(), sign_, least, counts.data()});
    reduce(Space(A_.device(), A_.rows()), 1,
           CompareSums<T>{sums, sums_, diagonal_, sign_, 8 * epsilon, counts.data()});
    const Sums<Index, 2> found = counts.read(0);
    return holds_everywhere(A_.range(), found[0] == 0 && found[1] == A_.rows());
}

template <Scalar T>
std::size_t DriftBound<T>::bytes() const {
    return values_.bytes() + 2 * static_cast<std::size_t>(A_.rows()) * sizeof(T);
}

KRYLITH_INSTANTIATE_CLASS(DriftBound);

}  // namespace krylith::detail
