#include "solvers/transform/regularization.hpp"

#include <krylith/algebra.hpp>

#include "device/total.hpp"
#include "formats/analysis/analyser.hpp"
#include "formats/sparse/derived.hpp"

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

}  // namespace

template <Scalar T>
Regularization<T> Regularization<T>::of(const SystemMatrix<T>& A, bool may_fill,
                                        bool wants_positive) {
    Regularization found{A.diagonal()};
    const DiagonalSigns signs = total(A.range(), CountSign<T>{found.diagonal});
    // The largest size keeps x small in the empty rows, should b not be zero there.
    const auto size = static_cast<Real<T>>(signs.size.value);
    if (!(size > 0) || !is_finite(size)) return found;
    found.fills = may_fill && signs.zeros > 0 && A.properties().rows.empty > 0;
    if (found.fills)
        MeasuredRows<T>(A).fill_empty_rows(found.diagonal, signs.is_negative() ? -size : size);
    if (wants_positive && signs.is_negative()) scale(found.sign = -1, found.diagonal);
    return found;
}

template <Scalar T>
DistributedCsr<T> Regularization<T>::applied_to(const SystemMatrix<T>& A) const {
    MultiVector<T> patch = A.diagonal();
    axpby(1, diagonal, -sign, patch);
    return DistributedCsr<T>::sum(sign, A.csr(), 1, Derived<T>::on_diagonal(A.range(), patch));
}

KRYLITH_INSTANTIATE_CLASS(Regularization);

}  // namespace krylith::detail
