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

KRYLITH_INSTANTIATE_CLASS(RowUnits);

}  // namespace krylith::detail
