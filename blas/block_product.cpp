// A strip of A is packed, and a tile of C is summed in registers (Goto and van de Geijn, "Anatomy
// of high-performance matrix multiplication", 2008). A complex product becomes a real one of twice
// the rows and the depth (Van Zee, "Implementing high-performance complex matrix multiplication via
// the 1M method", 2020).

#include "blas/block_product.hpp"

#include <algorithm>
#include <cstring>

namespace krylith::detail {
namespace {

/// For vector registers of so many bytes. A tile of C has `Width` columns.
template <Scalar T, int Bytes, int Width>
class BlockKernel {
    using N = kernels::Number<T>;
    using R = Real<T>;
    typedef R Vector __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using)
    static constexpr int parts = is_complex<T> ? 2 : 1, lanes = Bytes / sizeof(N),
                         depth = 128 / parts;

public:
    static void run(const BlockProduct<T>& p, R sign) {
        if (p.columns < 3 || p.rows * p.inner < 12)
            return p.A.row_stride == 1 ? by_columns(p, sign) : by_rows(p, sign);
        for (int first = 0; first < p.inner; first += depth) {
            const int count = std::min(depth, p.inner - first);
            int row = 0;
            for (; row + 2 * lanes < p.rows; row += 3 * lanes) strip<3>(p, sign, row, first, count);
            for (; row < p.rows; row += lanes) strip<1>(p, sign, row, first, count);
        }
    }

private:
    static N weight(const BlockProduct<T>& p, int k, int j) {
        return p.diagonal != nullptr ? p.diagonal[k] * p.B(k, j) : p.B(k, j);
    }

    static void by_columns(const BlockProduct<T>& p, R sign) {
        const bool flips = p.A.is_conjugate;
        const Index step = p.A.column_stride;
        for (int j = 0; j < p.columns; ++j) {
            N* __restrict c = p.C + j * p.stride;
            int k = 0;
            for (; k + 4 <= p.inner && !flips; k += 4) {
                const N* a = p.A.data + k * step;
                const N w[] = {weight(p, k, j) * sign, weight(p, k + 1, j) * sign,
                               weight(p, k + 2, j) * sign, weight(p, k + 3, j) * sign};
                for (int i = 0; i < p.rows; ++i)
                    c[i] += (a[i] * w[0] + a[i + step] * w[1]) +
                            (a[i + 2 * step] * w[2] + a[i + 3 * step] * w[3]);
            }
            for (; k < p.inner; ++k) {
                const N *a = p.A.data + k * step, w = weight(p, k, j) * sign;
                for (int i = 0; i < p.rows; ++i) c[i] += kernels::conj_if(flips, a[i]) * w;
            }
        }
    }

    static void by_rows(const BlockProduct<T>& p, R sign) {
        const bool is_plain = p.diagonal == nullptr && p.B.row_stride == 1 && !p.B.is_conjugate;
        const int whole = is_plain ? p.inner / lanes * lanes : 0;
        for (int j = 0; j < p.columns; ++j) {
            for (int i = 0; i < p.rows; ++i) {
                N sum(0);
                if (whole > 0)
                    sum = dot(p.A.data + i * p.A.row_stride, p.B.data + j * p.B.column_stride,
                              whole, p.A.is_conjugate);
                for (int k = whole; k < p.inner; ++k) sum += p.A(i, k) * weight(p, k, j);
                p.C[i + j * p.stride] += sum * sign;
            }
        }
    }
    static N dot(const N* a, const N* b, int count, bool conjugates) {
        N sums[lanes]{}, sum(0);
        for (int k = 0; k < count; k += lanes) {
#pragma GCC unroll 1
            for (int lane = 0; lane < lanes; ++lane)
                sums[lane] += kernels::conj_if(conjugates, a[k + lane]) * b[k + lane];
        }
        for (const N own : sums) sum += own;
        return sum;
    }

    /// The second column of a complex pair is what B's imaginary part multiplies.
    template <int Height>
    static void pack(const BlockProduct<T>& p, R sign, int row, int first, int count, N* packed) {
        const int rows = std::min(Height, p.rows - row);
        const bool is_plain = rows == Height && p.A.row_stride == 1 && !p.A.is_conjugate;
        for (int k = first; k < first + count; ++k, packed += parts * Height) {
            const N scale = (p.diagonal != nullptr ? p.diagonal[k] : N(1)) * sign;
            N* __restrict to = packed;
            if (is_plain) {
                const N* from = p.A.data + row + k * p.A.column_stride;
                for (int i = 0; i < Height; ++i) to[i] = from[i] * scale;
            } else {
                std::fill_n(to, Height, N(0));
                for (int i = 0; i < rows; ++i) to[i] = p.A(row + i, k) * scale;
            }
            if constexpr (is_complex<T>) {
                const R turn = p.B.is_conjugate ? -1 : 1;
                for (int i = 0; i < Height; ++i)
                    to[Height + i] = {-turn * to[i].im, turn * to[i].re};
            }
        }
    }

    template <int Vectors>
    static void strip(const BlockProduct<T>& p, R sign, int row, int first, int count) {
        constexpr int height = Vectors * lanes;
        alignas(64) N packed[parts * height * depth];
        pack<height>(p, sign, row, first, count, packed);
        const int rows = std::min(height, p.rows - row),
                  columns = p.is_lower ? std::min(p.columns, row + rows) : p.columns;
        for (int column = 0; column < columns; column += Width) {
            const int width = std::min(Width, columns - column);
            N* const corner = p.C + row + column * p.stride;
            const R* b[Width];
            Vector sums[Width][Vectors]{};
            for (int j = 0; j < Width; ++j) {
                const int own = std::min(j, width - 1);
                b[j] = reinterpret_cast<const R*>(p.B.data + first * p.B.row_stride +
                                                  (column + own) * p.B.column_stride);
                for (int v = 0; v < Vectors; ++v)
                    __builtin_prefetch(corner + own * p.stride + v * lanes, 1);
            }
            for (int k = 0; k < parts * count; ++k) {
                const Index at = k / parts * parts * p.B.row_stride + k % parts;
                Vector a[Vectors];
#pragma GCC unroll 4
                for (int v = 0; v < Vectors; ++v)
                    std::memcpy(&a[v], packed + k * height + v * lanes, Bytes);
#pragma GCC unroll 8
                for (int j = 0; j < Width; ++j) {
#pragma GCC unroll 4
                    for (int v = 0; v < Vectors; ++v) sums[j][v] += a[v] * b[j][at];
                }
            }
            N tile[Width][height];
#pragma GCC unroll 8
            for (int j = 0; j < Width; ++j) {
#pragma GCC unroll 4
                for (int v = 0; v < Vectors; ++v) {
                    const Vector own = sums[j][v];
                    std::memcpy(static_cast<void*>(&tile[j][v * lanes]), &own, Bytes);
                }
            }
#pragma GCC unroll 1
            for (int j = 0; j < width; ++j) {
                N* const c = corner + j * p.stride;
                if (rows == height) {
                    for (int i = 0; i < height; ++i) c[i] += tile[j][i];
                } else {
                    for (int i = 0; i < rows; ++i) c[i] += tile[j][i];
                }
            }
        }
    }
};

#ifdef __x86_64__
template <Scalar T>
[[gnu::flatten, gnu::target("avx512f,avx512dq,avx512vl,fma")]] void with_avx512(
    const BlockProduct<T>& product, Real<T> sign) {
    BlockKernel<T, 64, 8>::run(product, sign);
}

template <Scalar T>
[[gnu::flatten, gnu::target("avx2,fma")]] void with_avx2(const BlockProduct<T>& product,
                                                         Real<T> sign) {
    BlockKernel<T, 32, 4>::run(product, sign);
}
#endif

}  // namespace

template <Scalar T>
void BlockProduct<T>::update(Real<T> sign, [[maybe_unused]] int widest) const {
#ifdef __x86_64__
    if (widest >= 64 && __builtin_cpu_supports("avx512vl")) return with_avx512(*this, sign);
    if (widest >= 32 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return with_avx2(*this, sign);
#endif
    BlockKernel<T, 16, 4>::run(*this, sign);
}

KRYLITH_INSTANTIATE_CLASS(BlockProduct);

}  // namespace krylith::detail
