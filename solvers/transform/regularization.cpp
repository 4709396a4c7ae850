#include "solvers/transform/rules.hpp"

#include <krylith/algebra.hpp>

#include "device/total.hpp"
#include "formats/analysis/analyser.hpp"
#include "formats/sparse/derived.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Counts the entries that are negative, and the others that are not zero.
template <class T>
struct CountSign {
    Elements<const T> diagonal;

    KRYLITH_FUNCTION Sums<Index, 2> operator()(Index i) const {
        const bool is_negative = real(diagonal(i)) < 0;
        return {Index{is_negative}, Index{!is_negative && !(diagonal(i) == Number<T>(0))}};
    }
};

}  // namespace

template <Scalar T>
Regularization<T> Regularization<T>::of(const SystemMatrix<T>& A, bool may_fill,
                                        bool wants_positive) {
    Regularization found{A.diagonal()};
    const auto signs = total(A.range(), CountSign<T>{found.diagonal});
    const bool is_negative = signs[0] > 0 && signs[1] == 0,
               has_zeros = signs[0] + signs[1] < A.range().global_rows();
    if (may_fill && has_zeros && A.properties().rows.empty > 0) {
        // The largest size keeps x small in the empty rows, should b not be zero there.
        const Real<T> size = norm(found.diagonal, Norm::infinity)[0];
        found.fills = size > 0 && is_finite(size);
        if (found.fills)
            MeasuredRows<T>(A).fill_empty_rows(found.diagonal, is_negative ? -size : size);
    }
    if (wants_positive && is_negative) scale(found.sign = -1, found.diagonal);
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
