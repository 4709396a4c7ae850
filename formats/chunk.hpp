#pragma once

#include "formats/operands.hpp"

namespace krylith::detail {

/// A few columns of one row: the most that one instruction moves.
template <class T>
struct alignas(16) Chunk {
    static constexpr int width = 16 / sizeof(T);
    kernels::Number<T> at[width];

    KRYLITH_FUNCTION void add(kernels::Number<T> factor, const Chunk& x) {
        for (int e = 0; e < width; ++e) at[e] += factor * x.at[e];
    }
    KRYLITH_FUNCTION void operator+=(const Chunk& other) {
        for (int e = 0; e < width; ++e) at[e] += other.at[e];
    }
};

/// Whether it is row-major, and made of whole chunks.
template <class Element>
bool has_chunks(const kernels::Elements<Element>& x, Index columns) {
    constexpr int width = Chunk<std::remove_const_t<Element>>::width;
    return x.col_stride == 1 && columns % width == 0 && x.row_stride % width == 0 &&
           reinterpret_cast<std::uintptr_t>(x.data) % 16 == 0;
}

/// Ends a product a chunk at a time, with y and b in any layout.
template <Scalar T>
class ChunkWriter {
    using N = kernels::Number<T>;
    static constexpr int width = Chunk<T>::width;

public:
    explicit ChunkWriter(const Operands<T>& operands)
        : is_whole_(has_chunks(operands.y, operands.columns) &&
                    (!operands.relaxation.wanted() ||
                     has_chunks(operands.relaxation.b, operands.columns))) {}

    /// Takes the sums of row i from column j on. Only a relaxation calls `own_x()`, for that chunk
    /// of x.
    template <class OwnX>
    KRYLITH_FUNCTION void write(const Operands<T>& operands, const kernels::Blend<T>& loaded,
                                Index i, int j, Chunk<T> sums, OwnX own_x) const {
        const Relaxation<T>& relaxation = operands.relaxation;
        const int count = static_cast<int>(operands.columns) - j;
        N* y = &operands.y(i, j);
        const Index stride = operands.y.col_stride;
        if (relaxation.wanted()) {
            const Chunk<T> b = read(&relaxation.b(i, j), relaxation.b.col_stride, count),
                           earlier = relaxation.beta != 0 ? read(y, stride, count) : Chunk<T>{},
                           x = relaxation.gamma != 0 ? own_x() : Chunk<T>{};
            const N scale = relaxation.d != nullptr ? relaxation.d[i] : N(1);
            for (int e = 0; e < width; ++e)
                sums.at[e] = relaxation.of(b.at[e] - sums.at[e], scale, x.at[e], earlier.at[e]);
        } else {
            for (int e = 0; e < width; ++e) sums.at[e] = loaded.scaled(sums.at[e]);
            if (!(loaded.beta() == N(0))) sums.add(loaded.beta(), read(y, stride, count));
        }
        if (is_whole_) {
            *reinterpret_cast<Chunk<T>*>(y) = sums;
            return;
        }
        for (int e = 0; e < width; ++e) {
            if (e < count) y[e * stride] = sums.at[e];
        }
    }

private:
    KRYLITH_FUNCTION Chunk<T> read(const N* first, Index stride, int count) const {
        if (is_whole_) return *reinterpret_cast<const Chunk<T>*>(first);
        Chunk<T> chunk;
        for (int e = 0; e < width; ++e) chunk.at[e] = e < count ? first[e * stride] : N(0);
        return chunk;
    }

    bool is_whole_;
};

}  // namespace krylith::detail
