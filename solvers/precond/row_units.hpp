#pragma once

#include <krylith/operator.hpp>

namespace krylith::detail {

/// A preconditioner that knows in which units the equations count alike. A method that minimises
/// the plain residual would solve the heavy fields first, and the light ones only after a restart.
template <Scalar T>
class RowUnits {
public:
    virtual ~RowUnits() = default;
    /// A power of two for each row. A refresh changes them in place.
    virtual std::optional<View<const T>> row_units() const = 0;

    static std::optional<View<const T>> of(const Operator<T>& M);
    /// Turns diagonal entries into units: about their roots, or all ones if any is zero.
    static void from_diagonal(const View<T>& entries);
    /// Roots are right where rows and unknowns were scaled alike. Otherwise the two couplings
    /// differ in size, and this scales the units of B's rows until they do not.
    static void balance(const Operator<T>& G, const Operator<T>& B, const View<const T>& of_G,
                        const View<T>& of_B);
};

}  // namespace krylith::detail
