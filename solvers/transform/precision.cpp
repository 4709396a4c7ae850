#include "solvers/transform/rules.hpp"

#include "formats/sparse/rounding.hpp"
#include "solvers/precond/directions.hpp"
#include "solvers/transform/vector_maps.hpp"

namespace krylith::detail {

template <Scalar T>
double Rounding<T>::factor_for(const DistributedCsr<T>& A) {
    const Space entries(A.values.device(), A.values.size(), A.range().distribution());
    const double size = norm(A.values_as_column().over(entries), Norm::infinity)[0];
    return size > 0x1p-20 && size < 0x1p20 ? 1 : normalising_factor(size);
}

template <Scalar T>
DistributedCsr<Single<T>> Rounding<T>::entries(const DistributedCsr<T>& A, double factor) {
    return {{A.pattern, RoundedValues<T>::of(A.values, factor)}, A.known_rows, A.known_columns};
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
