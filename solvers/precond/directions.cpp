#include "solvers/precond/directions.hpp"

#include <limits>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct MeasureAlong {
    Elements<const T> direction, y;
    Elements<T> parts;

    KRYLITH_FUNCTION Wide<T> operator()(Index i, Index j) const {
        return inner(direction(i), y(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, Wide<T> part) const { parts(0, j) = Number<T>(part); }
};

template <class T>
struct AddAlong {
    Real<T> factor;
    Elements<const T> directions, parts;
    Index count;
    Elements<T> y;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        for (Index k = 0; k < count; ++k) y(i, j) += directions(i, k) * parts(k, j) * factor;
    }
};

}  // namespace

template <Scalar T>
void Directions<T>::remove(const View<const T>& directions, const View<T>& y,
                           const View<T>& parts) {
    for (Index k = 0; k < directions.cols(); ++k) {
        const View<T> own = parts.block(k, 0, 1, y.cols());
        reduce(directions.space(), y.cols(), MeasureAlong<T>{directions.column(k), y, own});
        add(-1, directions.column(k), own, y);
    }
}

template <Scalar T>
void Directions<T>::add(Real<T> factor, const View<const T>& directions, const View<const T>& parts,
                        const View<T>& y) {
    for_each(directions.space(), y.cols(),
             AddAlong<T>{factor, directions, parts, directions.cols(), y});
}

template <Scalar T>
std::optional<Index> Directions<T>::orthonormalise(const View<T>& basis) {
    MultiVector<T> parts(basis.device(), basis.cols());
    std::optional<Index> first_lost;
    for (Index k = 0; k < basis.cols(); ++k) {
        const View<T> vector = basis.column(k);
        const Real<T> before = norm(vector)[0];
        if (!std::isfinite(before)) return first_lost.value_or(k);
        for (int round = 0; round < 2; ++round) remove(basis.columns(0, k), vector, parts);
        const Real<T> after = norm(vector)[0];
        const bool is_lost = !(after > 100 * std::numeric_limits<Real<T>>::epsilon() * before);
        scale(is_lost ? 0 : 1 / after, vector);
        if (is_lost && !first_lost) first_lost = k;
    }
    return first_lost;
}

KRYLITH_INSTANTIATE_CLASS(Directions);

}  // namespace krylith::detail
