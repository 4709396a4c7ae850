#pragma once

#include "solvers/transform/rules.hpp"
#include "solvers/transform/transformed.hpp"
#include "solvers/transform/vector_maps.hpp"

namespace krylith::detail {

/// The steps that were taken for one matrix. Its copy is `factor` P diag(left) A diag(right) P^T.
template <Scalar T>
struct Transformation {
    // These are planned once.
    std::optional<Mover<T>> mover{};
    bool is_regularized = false, is_scaled = false;
    /// If no scaling was needed: the largest row over the least, as a power of two.
    int spread_of_rows = 0;
    std::optional<Reordering<T>> order{};
    // These follow the values. The factor is shared with the inputs that it applies to.
    Scaling<T> scaling{};
    std::shared_ptr<double> factor = std::make_shared<double>(1);

    RowMap<T> inward(Op op) const {
        return map_of(op == Op::none ? scaling.left : scaling.right,
                      order ? order->old_rows() : IndexPointer{});
    }
    RowMap<T> outward(Op op) const {
        return map_of(op == Op::none ? scaling.right : scaling.left,
                      order ? order->new_rows() : IndexPointer{});
    }
    std::string describe() const {
        return text(order ? "; neighbours are numbered together" : "",
                    scaling.right  ? "; rows and unknowns are rescaled"
                    : scaling.left ? "; rows are rescaled"
                                   : "");
    }
    std::size_t bytes() const {
        return scaling.bytes() + (order ? order->bytes() : 0) + (mover ? mover->stored_bytes() : 0);
    }

private:
    static RowMap<T> map_of(const std::optional<MultiVector<T>>& factors, IndexPointer sources) {
        return {factors ? std::optional<View<const T>>(*factors) : std::nullopt, sources};
    }
};

/// The inputs for the copy, each by the role that its kind has declared. With `may_rescale`, a
/// refresh may change the factor.
template <Scalar T>
Inputs transformed_inputs(const Inputs& inputs, const SystemMatrix<T>& A,
                          const Transformation<T>& done, bool may_rescale);

}  // namespace krylith::detail
