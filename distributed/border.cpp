#include "distributed/border.hpp"

#include <krylith/kernels.hpp>

#include "device/build.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct PickRows {
    Elements<const T> x;
    const Index* rows;
    Elements<T> few;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const { few(i, j) = x(rows[i], j); }
};

template <class T>
struct AddToRows {
    Blend<T> blend;
    Elements<const T> few;
    const Index* rows;
    Elements<T> y;

    KRYLITH_FUNCTION bool begin(Index /*j*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        y(rows[i], j) += blend.scaled(few(i, j));
    }
};

/// Term `count`, after those of the rows, is the rank's sum so far.
template <class T>
struct AddRowsAndDot {
    Elements<const T> few, w;
    const Index* rows;
    Index count;
    Elements<T> y, dots;

    KRYLITH_FUNCTION Wide<T> operator()(Index i, Index j) const {
        if (i == count) return widen(dots(0, j));
        y(rows[i], j) += few(i, j);
        return inner(w(rows[i], j), few(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, Wide<T> sum) const { dots(0, j) = Number<T>(sum); }
};

}  // namespace

template <Scalar T>
void BorderPasses<T>::pick(In x, const Index* rows, const View<T>& few) {
    for_each(few.space(), few.cols(), PickRows<T>{x, rows, few});
}

template <Scalar T>
void BorderPasses<T>::add(const Coefficient<T>& alpha, In few, const Index* rows,
                          const View<T>& y) {
    for_each(few.space(), few.cols(), AddToRows<T>{Blend<T>(alpha, 1), few, rows, y});
}

template <Scalar T>
void BorderPasses<T>::add_and_dot(In few, const Index* rows, const View<T>& y, In w,
                                  const View<T>& dots) {
    reduce(Space(y.device(), few.rows() + 1, y.space().spread()), y.cols(),
           AddRowsAndDot<T>{few, w, rows, few.rows(), y, dots});
}

KRYLITH_INSTANTIATE_CLASS(BorderPasses);

}  // namespace krylith::detail
