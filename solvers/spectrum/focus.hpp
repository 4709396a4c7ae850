#pragma once

#include "solvers/spectrum/pencil.hpp"

namespace krylith::detail {

/// Where an iteration stands. The Ritz values are those of the whole block, the most wanted first.
struct Outset {
    Index iteration;
    const std::vector<double>& ritz_values;
    /// About how far the first may lie from an eigenvalue.
    double radius;
};

/// What turns LOBPCG towards the wanted eigenvalues: a preconditioner, or the inverse of a shifted
/// matrix in A's place.
template <Scalar T>
class Focus {
public:
    virtual ~Focus() = default;

    /// Then `apply` gives (A - shift M)^-1 M x, and not A x.
    virtual bool inverts() const { return false; }
    virtual void apply(const View<const T>& x, const View<const T>& Mx, const View<T>& y) = 0;
    /// The less, the more a Ritz value is wanted.
    virtual double rank(double ritz_value) const = 0;
    /// Whether they are taken from both ends.
    virtual bool has_two_sides() const = 0;
    virtual void precondition(const View<const T>& r, const View<T>& w) { copy(r, w); }
    /// Before each iteration. Returns whether `apply` has changed.
    virtual bool review(const Outset& now) = 0;
    /// Gives the config, the reason, the set-up's time and the warnings.
    virtual void tell(EigenReport& report) const = 0;
};

/// For the lowest, the highest or the largest. `width` is that of the block.
template <Scalar T>
std::unique_ptr<Focus<T>> focus_on_end(const Pencil<T>& pencil, Spectrum which,
                                       const Config& config, const Inputs& inputs, Index width);

/// For the `count` nearest to the shift, each to about `rtol`.
template <Scalar T>
std::unique_ptr<Focus<T>> focus_on_shift(const Pencil<T>& pencil, double shift,
                                         const Config& config, const Inputs& inputs, Index count,
                                         double rtol);

}  // namespace krylith::detail
