#include "solvers/precond/mending.hpp"

#include <krylith/algebra.hpp>
#include <krylith/compose.hpp>

#include "device/build.hpp"
#include "device/total.hpp"
#include "formats/derived.hpp"
#include "solvers/precond/census.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct DiagonalSigns {
    Index zeros, negatives, others;
    Largest<double> size;

    KRYLITH_FUNCTION void operator+=(const DiagonalSigns& other) {
        zeros += other.zeros;
        negatives += other.negatives;
        others += other.others;
        size += other.size;
    }
    bool is_negative() const { return negatives > 0 && others == 0; }
};

template <class T>
struct CountSign {
    Elements<const T> diagonal;

    KRYLITH_FUNCTION DiagonalSigns operator()(Index i) const {
        const bool is_zero = diagonal(i) == Number<T>(0), is_negative = real(diagonal(i)) < 0;
        return {Index{is_zero},
                Index{is_negative},
                Index{!is_zero && !is_negative},
                {magnitude(diagonal(i))}};
    }
};

template <Scalar T>
DiagonalSigns signs_of(const MultiVector<T>& diagonal) {
    return total(diagonal.space(), CountSign<T>{diagonal});
}

}  // namespace

template <Scalar T>
std::optional<Mending<T>> Mending<T>::of(const RowMatrix<T>& A, bool wants_positive) {
    if (!same_rows(A.range(), A.domain())) return std::nullopt;
    const DiagonalSigns signs = signs_of(A.diagonal());
    if (!(signs.size.value > 0) || !is_finite(signs.size.value)) return std::nullopt;
    const bool fills = signs.zeros > 0 && RowLook<T>(A).census().empty > 0;
    const Real<T> sign = wants_positive && signs.is_negative() ? -1 : 1;
    if (!fills && sign > 0) return std::nullopt;
    const auto compute = [=] {
        MultiVector<T> patch = diagonal(A);
        axpby(-1, A.diagonal(), 1, patch);
        return SpreadCsr<T>::sum(sign, A.csr(), sign, Derived<T>::on_diagonal(A.range(), patch));
    };
    return Mending{RowMatrix<T>::derive({A}, compute), sign};
}

template <Scalar T>
MultiVector<T> Mending<T>::diagonal(const Operator<T>& A) {
    MultiVector<T> entries = RowMatrix<T>::of(A).value().diagonal();
    const DiagonalSigns signs = signs_of(entries);
    // The largest size keeps x small in those rows, should b not be zero there.
    const auto size = static_cast<Real<T>>(signs.size.value);
    if (signs.zeros > 0 && is_finite(size))
        RowLook<T>(A).fill_empty_rows(entries, signs.is_negative() ? -size : size);
    return entries;
}

template <Scalar T>
Operator<T> Mending<T>::around(const Operator<T>& M) const {
    return sign > 0 ? M : T(-1) * M;
}

template struct Mending<float>;
template struct Mending<double>;
template struct Mending<std::complex<float>>;
template struct Mending<std::complex<double>>;

}  // namespace krylith::detail
