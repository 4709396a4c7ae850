// Brezina, Falgout, MacLachlan, Manteuffel, McCormick and Ruge, "Adaptive smoothed aggregation
// multigrid", 2005. All vectors are found at once, with one hierarchy.

#include "solvers/multigrid/adaptive.hpp"

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int adaptive_cycles = 12;

template <class T>
struct FillConstants {
    Elements<T> vectors;
    Index first_row;
    int fields;
    KRYLITH_FUNCTION void operator()(Index i) const { vectors(i, (first_row + i) % fields) = 1; }
};

}  // namespace

template <Scalar T>
MultiVector<T> Adaptive<T>::extended(const Operator<T>& A, const Operator<T>& cycle,
                                     const std::optional<MultiVector<T>>& known, int fields,
                                     int count) {
    const Index first = known ? known->cols() : fields;
    MultiVector<T> vectors(A.range(), first + count), images(A.range(), count);
    if (known) {
        copy(*known, vectors.columns(0, first));
    } else {
        for_each(A.device(), A.rows(), FillConstants<T>{vectors, A.range().first_row(), fields});
    }
    const View<T> errors = vectors.columns(first, count);
    Algebra<T>::fill_randomly(errors);
    const ProductScope scope;
    for (int step = 0; step < adaptive_cycles; ++step) {
        A.apply(errors, images);
        cycle.apply(-1, images, 1, errors);
        // Otherwise they would all turn into the slowest one.
        for (int k = 0; k < count; ++k) {
            for (int earlier = 0; earlier < k; ++earlier)
                axpby(-dot(errors.column(earlier), errors.column(k))[0], errors.column(earlier), 1,
                      errors.column(k));
            const Real<T> size = norm(errors.column(k))[0];
            size > 0 && std::isfinite(1 / size) && std::isfinite(size)
                ? scale(1 / size, errors.column(k))
                : fill(errors.column(k), 0);
        }
    }
    return vectors;
}

KRYLITH_INSTANTIATE_CLASS(Adaptive);

}  // namespace krylith::detail
