#pragma once

#include <krylith/algebra.hpp>

#include "formats/sparse/derived.hpp"
#include "solvers/precond/smoother.hpp"
#include "solvers/precond/triangle.hpp"
#include "vectors/blend.hpp"

namespace krylith::detail {

/// Of (I + L) D (I + U), with L and U strict triangles.
template <Scalar T>
struct Factors {
    Csr<T> L, U;
    MultiVector<T> inverse_pivots;
};

/// Applies (I + U)^-1 D^-1 (I + L)^-1, by exact solves or by sweeps.
template <Scalar T>
class TriangleSolves {
public:
    TriangleSolves(Triangle lower, Triangle upper, Factors<T> factors, int sweeps)
        : lower(std::move(lower)),
          upper(std::move(upper)),
          factors_(std::move(factors)),
          sweeps_(sweeps) {
        if (sweeps == 0) return;
        for (Csr<T>* triangle : {&factors_.L, &factors_.U}) {
            sweepers_.emplace_back(
                Matrix<T>(make_sliced(Csr<T>{triangle->pattern, std::move(triangle->values)})));
        }
    }

    /// A copy of L for side 0, and of U for side 1.
    Csr<T> triangle(int side) const {
        const Csr<T>& own = side == 0 ? factors_.L : factors_.U;
        return sweeps_ > 0 ? sliced(side).csr() : Csr<T>{own.pattern, own.values.clone()};
    }
    const MultiVector<T>& inverse_pivots() const { return factors_.inverse_pivots; }
    /// The adjoint has the same form, with the adjoint of each triangle in the other's place.
    Factors<T> adjoint_factors() const {
        Factors<T> flipped{Derived<T>::adjoint_of(triangle(1)), Derived<T>::adjoint_of(triangle(0)),
                           clone(factors_.inverse_pivots)};
        Blending<T>::conjugate(flipped.inverse_pivots);
        return flipped;
    }
    void store(const Factors<T>& fresh) {
        copy(fresh.inverse_pivots, factors_.inverse_pivots);
        for (const int side : {0, 1}) {
            const Values<T>& values = (side == 0 ? fresh.L : fresh.U).values;
            if (sweeps_ > 0) {
                sliced(side).store_values(values.data());
            } else {
                copy_within(values.device(), (side == 0 ? factors_.L : factors_.U).values.data(),
                            values.data(), values.bytes());
            }
        }
    }
    std::size_t bytes() const {
        std::size_t bytes =
            lower.bytes() + upper.bytes() + factors_.L.values.bytes() + factors_.U.values.bytes();
        for (const Relaxer<T>& sweeper : sweepers_) bytes += sweeper.matrix().stored_bytes();
        return bytes + static_cast<std::size_t>(factors_.inverse_pivots.rows()) * sizeof(T);
    }

    void prepare(Index columns) {
        for (Relaxer<T>& sweeper : sweepers_) sweeper.prepare(columns);
    }
    /// `work` has two sets of vectors with sweeps, and otherwise one.
    void solve(const View<const T>& x, const View<T>& y, Scratch<T>& work) {
        const kernels::Number<T>* inverse_pivots = kernels::numbers(factors_.inverse_pivots.data());
        const View<T> middle = work.get(x.cols());
        if (sweeps_ > 0) {
            sweep(sweepers_[0], x, inverse_pivots, middle, work.get(x.cols(), 1));
            sweep(sweepers_[1], middle, nullptr, y, work.get(x.cols(), 1));
        } else {
            lower.substitute<T>(factors_.L.values.data(), nullptr, x, middle);
            upper.substitute<T>(factors_.U.values.data(), inverse_pivots, middle, y);
        }
    }

    Triangle lower, upper;

private:
    MatrixImpl<T>& sliced(int side) const {
        return static_cast<MatrixImpl<T>&>(sweepers_[side].matrix().impl());
    }
    /// y = b - triangle y, again and again from y = b; the last is scaled.
    void sweep(Relaxer<T>& triangle, const View<const T>& b, const kernels::Number<T>* scaling,
               const View<T>& y, const View<T>& other) const {
        View<const T> current = b;
        for (int left = sweeps_; left > 0; --left) {
            const View<T>& next = left % 2 == 1 ? y : other;
            triangle({.d = left == 1 ? scaling : nullptr}, b, current, next);
            current = next;
        }
    }

    /// With sweeps, the triangles' values are in `sweepers_` alone.
    Factors<T> factors_;
    int sweeps_;
    std::vector<Relaxer<T>> sweepers_;
};

}  // namespace krylith::detail
