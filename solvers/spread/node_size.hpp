#pragma once

#include "formats/spread/spread_csr.hpp"

namespace krylith::detail {

/// `Matrix::block_size()` of a square matrix whose own rows these are, wherever the ranks cut it.
int block_size_of(const SpreadPattern& A);

}  // namespace krylith::detail
