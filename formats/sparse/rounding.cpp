#include "formats/sparse/rounding.hpp"

#include <krylith/kernels.hpp>

#include "vectors/elementwise.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct RoundValue {
    const Number<T>* values;
    Real<T> factor;
    Number<Single<T>>* rounded;

    KRYLITH_FUNCTION Number<T> load(Index k, Index /*column*/) const { return values[k]; }
    KRYLITH_FUNCTION void store(Index k, Index /*column*/, Number<T> value) const {
        rounded[k] = Number<Single<T>>(value * factor);
    }
};

template <class T>
struct RoundElement {
    Elements<const T> vectors;
    Elements<Single<T>> rounded;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        rounded(i, j) = Number<Single<T>>(vectors(i, j));
    }
};

}  // namespace

template <Scalar T>
MultiVector<Single<T>> RoundedValues<T>::of(const View<const T>& vectors) {
    MultiVector<Single<T>> rounded(vectors.space(), vectors.cols());
    for_each(vectors.space(), vectors.cols(), RoundElement<T>{vectors, rounded});
    return rounded;
}

template <Scalar T>
void RoundedValues<T>::write(const Values<T>& values, const Values<Single<T>>& rounded,
                             double factor) {
    const View<const T> column(Unchecked{}, values.device(),
                               reinterpret_cast<const T*>(values.data()), values.size(), 1, 1,
                               values.size());
    for_each_element(column,
                     RoundValue<T>{values.data(), static_cast<Real<T>>(factor), rounded.data()});
}

KRYLITH_INSTANTIATE_CLASS(RoundedValues);

}  // namespace krylith::detail
