#pragma once

#include "solvers/config/building.hpp"

namespace krylith::detail {

/// Whether the root has `repartition=true`, and A has several ranks.
template <Scalar T>
bool asks_to_repartition(const Operator<T>& A, const Config& config) {
    return A.range().distribution() && config.value("repartition") == Config::Value(true);
}

/// The solver of that config on a repartitioned copy of A, which takes b and x as A has them.
template <Scalar T>
Solver<T> build_repartitioned(const Operator<T>& A, const Config& config, const Inputs& inputs,
                              bool is_outermost);

/// The builder of the kind `repartition`.
template <Scalar T>
Operator<T> build_on_new_partition(const BuildContext<T>& at);

}  // namespace krylith::detail
