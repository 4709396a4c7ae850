#include "solvers/precond/row_units.hpp"

#include <krylith/algebra.hpp>

#include "device/total.hpp"
#include "solvers/transform/transformed.hpp"
#include "vectors/row_profile.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Returns 1 for an entry that has no size.
template <class T>
struct TakeUnit {
    Elements<T> entries;

    KRYLITH_FUNCTION Index operator()(Index i) const {
        const double size = magnitude(entries(i));
        if (!(size > 0 && is_finite(size))) return 1;
        entries(i) = static_cast<Real<T>>(std::ldexp(1.0, binary_exponent(size) >> 1));
        return 0;
    }
};

template <class T>
struct DivideByUnit {
    Elements<const T> units;
    Elements<T> x;

    KRYLITH_FUNCTION void operator()(Index i) const { x(i) = x(i) * (1 / real(units(i))); }
};

/// About the Frobenius norm of A with its rows and columns in those units.
template <Scalar T>
double size_in_units(const Operator<T>& A, const View<const T>& of_rows,
                     const View<const T>& of_columns) {
    const ProductScope scope;
    MultiVector<T> x(A.domain()), y(A.range());
    Algebra<T>::fill_randomly(x);
    for_each(A.device(), x.rows(), DivideByUnit<T>{of_columns, x});
    A.apply(x, y);
    for_each(A.device(), y.rows(), DivideByUnit<T>{of_rows, y});
    return norm(y)[0];
}

}  // namespace

template <Scalar T>
std::optional<View<const T>> RowUnits<T>::of(const Operator<T>& M) {
    const auto* own = dynamic_cast<const RowUnits*>(&unwrapped(M).impl());
    return own != nullptr ? own->row_units() : std::nullopt;
}

template <Scalar T>
void RowUnits<T>::from_diagonal(const View<T>& entries) {
    if (total(entries.space(), TakeUnit<T>{entries}) > 0) fill(entries, 1);
}

template <Scalar T>
void RowUnits<T>::balance(const Operator<T>& G, const Operator<T>& B, const View<const T>& of_G,
                          const View<T>& of_B) {
    const double ratio = size_in_units<T>(B, of_B, of_G) / size_in_units<T>(G, of_G, of_B);
    if (ratio > 0 && std::isfinite(ratio))
        scale(static_cast<Real<T>>(std::exp2(std::round(std::log2(ratio) / 2))), of_B);
}

KRYLITH_INSTANTIATE_CLASS(RowUnits);

}  // namespace krylith::detail
