#pragma once

#include <krylith/view.hpp>

#include "device/ordered.hpp"
#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// The pattern of a strict triangle, with an order of its rows for solving on a GPU: by level, so
/// that the rows in flight do not wait for each other.
class Triangle {
public:
    Triangle(const Pattern& whole, bool upper, bool with_order);

    const std::shared_ptr<const Pattern>& pattern() const { return pattern_; }
    Precedence precedence() const {
        return {pattern_->rows,
                pattern_->offsets.pointer(),
                pattern_->columns.pointer(),
                upper_,
                order_.pointer(),
                tickets_.data()};
    }
    /// Solves (I + triangle) y = scaling b, with a diagonal `scaling` or none.
    template <Scalar T>
    void substitute(const kernels::Number<T>* values, const kernels::Number<T>* scaling,
                    const View<const T>& b, const View<T>& y) const;
    std::size_t bytes() const { return pattern_->bytes() + order_.bytes(); }

private:
    std::shared_ptr<const Pattern> pattern_;
    bool upper_;
    IndexArray order_;
    kernels::Array<int> tickets_;
};

}  // namespace krylith::detail
