#pragma once

#include "solvers/transform/transformation.hpp"

namespace krylith::detail {

/// An operator in S, and the way between its vectors and the caller's.
template <Scalar T, Scalar S>
class Mapped : public Composite<T> {
public:
    Mapped(std::string name, const Space& range, const Space& domain, const Operator<S>& inner)
        : Composite<T>(std::move(name), range, domain),
          inner_(this->part("inner", inner)),
          in_domain_(inner.domain()),
          in_range_(inner.range()),
          ranges_(Space(inner.device(), 1)) {}

    const Operator<S>& inner() const { return inner_; }
    const Transformation<T>& done() const { return done_; }
    bool maps_vectors() const {
        return rounds || done_.mover || done_.order || done_.scaling.any() || *done_.factor != 1;
    }

    void prepare(Op op, Index columns) override {
        this->prepare_parts(op, columns);
        if (!maps_vectors()) return;
        in_domain_.reserve(columns);
        in_range_.reserve(columns);
        if (rounds) ranges_.reserve(columns);
        for (const Op way : {Op::none, Op::adjoint}) {
            if (done_.mover) done_.mover->prepare(way, columns);
        }
    }
    void apply(const Product<T>& p) override {
        if constexpr (!rounds) {
            if (!maps_vectors()) return inner_.apply(p.alpha, p.x, p.beta, p.y, p.op);
        }
        const Index columns = p.x.cols();
        const View<S> x = (p.op == Op::none ? in_domain_ : in_range_).get(columns),
                      y = (p.op == Op::none ? in_range_ : in_domain_).get(columns);
        const View<double> ranges = ranges_.get(rounds ? columns : 0);
        const RowMap<T> inward = done_.inward(p.op), outward = done_.outward(p.op);
        if (rounds || inward.does_anything()) VectorMaps<T, S>::inward(p.x, inward, ranges, x);
        if constexpr (rounds) {
            inner_.apply(x, y, p.op);
        } else {
            if (done_.mover) done_.mover->apply(p.x, x);
            const View<const T> given = done_.mover || inward.does_anything() ? x : p.x;
            if (!done_.mover && !outward.does_anything() && *done_.factor == 1)
                return inner_.apply(p.alpha, given, p.beta, p.y, p.op);
            inner_.apply(given, y, p.op);
            if (done_.mover) return done_.mover->apply(p.alpha, y, p.beta, p.y, Op::adjoint);
        }
        VectorMaps<T, S>::outward(y, outward, ranges, *done_.factor, p);
    }
    std::optional<View<const T>> as_diagonal() const override {
        if constexpr (!rounds) {
            if (!maps_vectors()) return inner_.impl().as_diagonal();
        }
        return std::nullopt;
    }
    bool replayable() const override { return !done_.mover && Composite<T>::replayable(); }

protected:
    static constexpr bool rounds = !std::same_as<T, S>;

    std::size_t own_bytes() const override {
        return done_.bytes() + in_domain_.bytes() + in_range_.bytes();
    }

    Transformation<T> done_;
    Operator<S> inner_;

private:
    Scratch<S> in_domain_, in_range_;
    Scratch<double> ranges_;
};

}  // namespace krylith::detail
