#pragma once

#include "solvers/krylov/solver_impl.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/sequence/drift.hpp"

namespace krylith::detail {

/// Lets the estimate of the error rely on a preconditioner that was built for other values, while
/// a bound on their drift holds. All ranks make each call together.
template <Scalar T>
class Trust {
public:
    explicit Trust(const Operator<T>& A) : A_(A) {}

    /// A bound costs a copy of the values, so it is taken only where its lack has cost iterations.
    void want_bound() { wants_bound_ = wants_bound_ || !has_failed_at_once_; }

    /// M has been built, or refreshed.
    void note_renewal(const Operator<T>& M, bool is_built) {
        const Coverage coverage = coverage_of(M, A_);
        const bool is_refreshed = !is_built && coverage < Coverage::smooth_modes;
        // Its values may not be the present ones, and nothing is known of those.
        if (!is_refreshed || coverage == Coverage::unknown) bound_.reset();
        if (is_refreshed) return;
        const auto matrix = SystemMatrix<T>::of(A_);
        if (wants_bound_ && matrix && coverage != Coverage::unknown)
            together(A_.range(), [&] { bound_ = DriftBound<T>::of(*matrix); });
        wants_bound_ = bound_.has_value();
        has_served_ = has_failed_at_once_ = false;
    }
    void note_new_values() {
        if (!bound_) return;
        bool holds = false;
        together(A_.range(), [&] { holds = bound_->holds(); });
        has_served_ = has_served_ || holds;
        if (holds) return;
        bound_.reset();
        wants_bound_ = has_served_;
        has_failed_at_once_ = !has_served_;
    }
    /// For a refresh to values that were written unseen.
    void forget() { bound_.reset(); }

    Request told(Request request) const {
        request.has_same_modes = bound_.has_value();
        return request;
    }
    std::size_t bytes() const { return bound_ ? bound_->bytes() : 0; }

private:
    Operator<T> A_;
    /// Of the values that it was built for. It has held for all values since.
    std::optional<DriftBound<T>> bound_;
    bool wants_bound_ = false;
    /// Whether the last bound has held for any new values, or has failed for the first.
    bool has_served_ = false, has_failed_at_once_ = false;
};

}  // namespace krylith::detail
