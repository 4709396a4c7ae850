#pragma once

#include <krylith/matrix.hpp>

// For the program's benchmark. None of this is promised.
namespace krylith::detail {

/// About as many products with a mesh's matrix as earn back the making of its tiles.
inline constexpr Index products_for_tiles = 64;
/// With so many columns, even the few iterations of multigrid do.
inline constexpr Index columns_for_tiles = 8;

/// What a prepared product reads of A, for one column or one panel of them.
template <class T>
std::size_t product_bytes(const Matrix<T>& A, Op op);

}  // namespace krylith::detail
