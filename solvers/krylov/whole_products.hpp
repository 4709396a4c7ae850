#pragma once

#include <krylith/algebra.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

/// The A of a solve, as its method sees it. A solver inside A defines the system, so its products
/// are whole solves, where one inside a preconditioner only has to help.
template <Scalar T>
class WholeProducts final : public OperatorImpl<T> {
public:
    /// While `is_solving` gives false, the method itself serves as a preconditioner.
    WholeProducts(const Operator<T>& A, std::function<bool()> is_solving)
        : OperatorImpl<T>(A.range(), A.domain()), A_(A), is_solving_(std::move(is_solving)) {}

    void apply(const Product<T>& p) override {
        run(p.y, [&] { A_.apply(p.alpha, p.x, p.beta, p.y, p.op); });
    }
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) override {
        run(y, [&] { A_.apply_and_dot(x, y, w, dots); });
    }
    void prepare(Op op, Index columns) override { A_.prepare(op, columns); }
    bool replayable() const override { return A_.impl().replayable(); }

private:
    void run(const View<T>& y, const auto& product) {
        if (!is_solving_()) return product();
        std::vector<WholeProduct> solves;
        const ProductScope scope(&solves);
        product();
        for (auto& [report, has_failed] : solves) {
            if (has_failed && report.status != Status::non_finite)
                throw NotConverged(std::move(report));
            // The outer solve then ends with a status, as for any operator that gives a NaN.
            if (has_failed) fill(y, std::numeric_limits<Real<T>>::quiet_NaN());
        }
    }

    Operator<T> A_;
    std::function<bool()> is_solving_;
};

}  // namespace krylith::detail
