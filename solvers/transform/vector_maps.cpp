#include "solvers/transform/vector_maps.hpp"

#include <krylith/kernels.hpp>

#include "solvers/transform/rules.hpp"
#include "vectors/elementwise.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct RowMapView {
    Elements<const T> factors;
    IndexPointer sources;

    explicit RowMapView(const RowMap<T>& map)
        : factors(map.factors ? Elements<const T>(*map.factors) : Elements<const T>()),
          sources(map.sources) {}
    KRYLITH_FUNCTION Index source(Index i) const {
        return sources.data != nullptr ? sources[i] : i;
    }
    KRYLITH_FUNCTION Number<T> scaled(Index i, Number<T> value) const {
        return factors.data != nullptr ? value * static_cast<Real<T>>(real(factors(i))) : value;
    }
};

template <class T>
struct MeasureColumn {
    RowMapView<T> map;
    Elements<const T> x;
    Elements<double> ranges;

    KRYLITH_FUNCTION Largest<double> operator()(Index i, Index j) const {
        return Largest<double>{rough_size(map.scaled(i, x(i, j)))};
    }
    KRYLITH_FUNCTION void finish(Index j, Largest<double> size) const {
        ranges(0, j) = normalising_factor(size.value);
    }
};

template <class T, class S>
struct MapInward {
    RowMapView<T> map;
    Elements<const T> x;
    Elements<const double> ranges;
    Elements<S> inner;

    KRYLITH_FUNCTION Number<T> load(Index i, Index j) const {
        const Index from = map.source(i);
        const Number<T> value = map.scaled(from, x(from, j));
        if constexpr (!std::same_as<T, S>) return value * ranges(0, j);
        return value;
    }
    KRYLITH_FUNCTION void store(Index i, Index j, Number<T> value) const {
        inner(i, j) = Number<S>(value);
    }
};

template <class T, class S>
struct MapOutward {
    RowMapView<T> map;
    Blend<T> blend;
    Elements<const S> inner;
    Elements<const double> ranges;
    double factor;
    Elements<T> y;
    Real<T> of_column = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        of_column = static_cast<Real<T>>(std::same_as<T, S> ? factor : factor / ranges(0, j));
        return blend.load();
    }
    KRYLITH_FUNCTION Number<T> load(Index i, Index j) const {
        return map.scaled(i, Number<T>(inner(map.source(i), j)) * of_column);
    }
    KRYLITH_FUNCTION void store(Index i, Index j, Number<T> value) const {
        blend.store(value, y(i, j));
    }
};

}  // namespace

template <Scalar T, Scalar S>
void VectorMaps<T, S>::inward(const View<const T>& x, const RowMap<T>& map,
                              const View<double>& ranges, const View<S>& inner) {
    const RowMapView<T> rows(map);
    if constexpr (!std::same_as<T, S>)
        reduce(inner.space(), x.cols(), MeasureColumn<T>{rows, x, ranges});
    for_each_element(inner, MapInward<T, S>{rows, x, ranges, inner});
}

template <Scalar T, Scalar S>
void VectorMaps<T, S>::outward(const View<const S>& inner, const RowMap<T>& map,
                               const View<double>& ranges, double factor,
                               const Product<T>& product) {
    for_each_element(inner, MapOutward<T, S>{RowMapView<T>(map), Blend<T>(product), inner, ranges,
                                             factor, product.y});
}

#define KRYLITH_INSTANTIATE(T, S) template struct VectorMaps<T, S>;
KRYLITH_FOR_EACH_PRECISION(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
