#include "solvers/transform/rules.hpp"

#include "solvers/precond/directions.hpp"
#include "solvers/transform/vector_maps.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct NarrowValues {
    const Number<T>* values;
    double factor;
    Number<Single<T>>* narrow;
    KRYLITH_FUNCTION void operator()(Index k) const {
        narrow[k] = Number<Single<T>>(values[k] * factor);
    }
};

}  // namespace

template <Scalar T>
double Rounding<T>::factor_for(const DistributedCsr<T>& A) {
    const Space entries(A.values.device(), A.values.size(), A.range().distribution());
    const double size = norm(A.values_as_column().over(entries), Norm::infinity)[0];
    return size > 0x1p-20 && size < 0x1p20 ? 1 : normalising_factor(size);
}

template <Scalar T>
DistributedCsr<Single<T>> Rounding<T>::entries(const DistributedCsr<T>& A, double factor) {
    Values<Single<T>> narrow(A.values.device(), A.values.size());
    for_each(narrow.device(), narrow.size(),
             NarrowValues<T>{A.values.data(), factor, narrow.data()});
    return {{A.pattern, std::move(narrow)}, A.known_rows, A.known_columns};
}

template <Scalar T>
MultiVector<Single<T>> Rounding<T>::basis(const View<const T>& vectors) {
    MultiVector<T> x = clone(vectors);
    Directions<T>::orthonormalise(x);
    MultiVector<double> ranges(x.device(), 1, x.cols());
    MultiVector<Single<T>> narrow(x.space(), x.cols());
    VectorMaps<T, Single<T>>::inward(x, {}, ranges, narrow);
    return narrow;
}

template struct Rounding<double>;
template struct Rounding<std::complex<double>>;

}  // namespace krylith::detail
