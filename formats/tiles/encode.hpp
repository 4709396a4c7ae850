#pragma once

#include "formats/tiles/layout.hpp"

namespace krylith::detail {

/// How the blocks of a matrix equal their mirror images, bit for bit.
enum class Symmetry { none, plain, conjugate };

template <Scalar T>
class TileEncoder {
public:
    /// That of most blocks in a sample of the rows.
    static Symmetry symmetry_of(const BlockPattern& pattern, const kernels::Number<T>* values);
    /// Empty if some tile would read too much of x, as in a graph that is no mesh.
    static std::optional<TileIndex> encode(const BlockPattern& pattern,
                                           const kernels::Number<T>* values, Symmetry symmetry);
};

}  // namespace krylith::detail
