#pragma once

#include <krylith/multigrid.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// What multigrid does with nodes whose fields differ in kind or in units.
template <Scalar T>
class UnlikeFields {
public:
    using Levels = Operator<T> (*)(const SystemMatrix<T>& A, AmgOptions<T> options);

    /// With the coarsening and the smoother that they need.
    static AmgOptions<T> options_for(const SystemMatrix<T>& A, AmgOptions<T> options,
                                     bool has_near_null);
    /// The whole preconditioner, where the levels must be those of another matrix than A. Empty
    /// where A's own serve.
    static std::optional<Operator<T>> around_levels(const SystemMatrix<T>& A, AmgOptions<T> options,
                                                    Levels levels_of);
};

}  // namespace krylith::detail
