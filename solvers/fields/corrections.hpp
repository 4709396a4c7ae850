#pragma once

#include <krylith/algebra.hpp>
#include <krylith/composite.hpp>

namespace krylith::detail {

/// Each correction works on the residual that those before it leave.
template <Scalar T>
class Corrections final : public Composite<T> {
public:
    using Named = std::vector<std::pair<std::string, Operator<T>>>;

    /// With `returns` they also run backwards, which makes the whole Hermitian where they are.
    Corrections(std::string name, const Operator<T>& A, const Named& corrections, bool returns)
        : Composite<T>(std::move(name), A.domain(), A.range()),
          A_(this->borrowed_part("A", A)),
          residual_(this->scratch(A.range())) {
        for (const auto& [label, correction] : corrections)
            in_turn_.push_back(this->part(label, correction));
        for (std::size_t k = corrections.size() - 1; returns && k-- > 0;)
            in_turn_.push_back(corrections[k].second);
    }

private:
    void run(Op op, const View<const T>& b, const View<T>& x) {
        const auto correction = [&](std::size_t k) {
            return in_turn_[op == Op::none ? k : in_turn_.size() - 1 - k];
        };
        const View<T> residual = residual_.get(b.cols());
        correction(0).apply(b, x, op);
        for (std::size_t k = 1; k < in_turn_.size(); ++k) {
            copy(b, residual);
            A_.apply(-1, x, 1, residual, op);
            correction(k).apply(1, residual, 1, x, op);
        }
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(Op::adjoint, x, y);
    }

    Operator<T> A_;
    std::vector<Operator<T>> in_turn_;
    Scratch<T>& residual_;
};

}  // namespace krylith::detail
