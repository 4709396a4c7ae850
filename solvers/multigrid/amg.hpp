#pragma once

#include <krylith/multigrid.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// `amg` for a matrix that may be distributed.
template <Scalar T>
Multigrid<T> make_amg(const SystemMatrix<T>& A, const AmgOptions<T>& options);

}  // namespace krylith::detail
