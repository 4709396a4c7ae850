#pragma once

#include "tiled/job.hpp"

namespace krylith::detail {

/// B = alpha op(A) B, or if it `solves` with op(A)^-1; on either side.
template <Scalar T>
Job triangular_job(bool solves, Triangular form, T alpha, const Footprint& A, const Footprint& B);

}  // namespace krylith::detail
