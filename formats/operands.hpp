#pragma once

#include <krylith/kernels.hpp>

#include "device/loads.hpp"
#include "formats/relaxation.hpp"

namespace krylith::detail {

/// What becomes of a row's sum.
enum class Ending { blend, dot, relax };

/// All of y = alpha A x + beta y but the matrix, as a kernel holds it.
template <Scalar T>
struct Operands {
    /// The conjugate of A is meant.
    bool conjugate;
    kernels::Blend<T> blend;
    kernels::Elements<const T> x;
    kernels::Elements<T> y;
    Index columns;
    /// With one column: *dot = <w, y>.
    kernels::Elements<const T> w{};
    kernels::Number<T>* dot = nullptr;
    /// If wanted, takes the place of `blend`.
    Relaxation<T> relaxation{};

    /// For a matrix that is stored transposed where the op asks for that.
    static Operands of(const Product<T>& product) {
        return {product.op == Op::adjoint, kernels::Blend<T>(product), product.x, product.y,
                product.x.cols()};
    }
    static Operands relaxing(const Relaxation<T>& relaxation, const View<const T>& x,
                             const View<T>& y) {
        Operands operands = of({Op::none, 1, x, 0, y});
        operands.relaxation = relaxation;
        return operands;
    }
    static Operands with_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                             const View<T>& dots) {
        Operands operands = of({Op::none, 1, x, 0, y});
        operands.w = w;
        operands.dot = kernels::numbers(dots.data());
        return operands;
    }

    void skip_columns(Index count) {
        x.data += count * x.col_stride;
        y.data += count * y.col_stride;
        relaxation.b.data += count * relaxation.b.col_stride;
        relaxation.x.data += count * relaxation.x.col_stride;
    }

    /// Before a row's sum, or its ending would wait for memory once more.
    KRYLITH_FUNCTION void prefetch_relaxation(Index i, Index j) const {
        prefetch(&relaxation.b(i, j));
        if (relaxation.d != nullptr) prefetch(relaxation.d + i);
        if (relaxation.beta != 0) prefetch(&y(i, j));
    }
    KRYLITH_FUNCTION Ending ending() const {
        return relaxation.wanted() ? Ending::relax : dot != nullptr ? Ending::dot : Ending::blend;
    }

    /// What y(i, j) is to become, given that element of A x. `loaded` is the blend. Only a
    /// relaxation reads `own_x`, which is x(i, j).
    KRYLITH_FUNCTION kernels::Number<T> result(const kernels::Blend<T>& loaded, Index i, Index j,
                                               kernels::Number<T> sum,
                                               const kernels::Number<T>* own_x) const {
        using N = kernels::Number<T>;
        if (!relaxation.wanted()) {
            return loaded.beta() == N(0) ? loaded.scaled(sum)
                                         : loaded.scaled(sum) + loaded.beta() * y(i, j);
        }
        return relaxation.of(
            relaxation.b(i, j) - sum, relaxation.d != nullptr ? relaxation.d[i] : N(1),
            relaxation.gamma != 0 ? *own_x : N(0), relaxation.beta != 0 ? y(i, j) : N(0));
    }
    KRYLITH_FUNCTION kernels::Blend<T> loaded_blend() const {
        kernels::Blend<T> loaded = blend;
        loaded.load();
        return loaded;
    }
    /// For kernels that count the bytes between x's rows in 32 bits.
    void require_short_stride() const {
        if (x.row_stride > INT32_MAX / static_cast<Index>(sizeof(T)))
            refuse("apply: the row stride of x is ", x.row_stride, "; expected less than 2 GiB");
    }

    /// One column, whose elements lie side by side in every operand.
    bool is_plain_column() const {
        return columns == 1 && x.row_stride == 1 && y.row_stride == 1 &&
               (dot == nullptr || w.row_stride == 1) &&
               (!relaxation.wanted() || relaxation.b.row_stride == 1);
    }
    /// `result` for such a column, in fewer instructions. The blend must be loaded. The term of the
    /// dot is added to `terms`.
    template <Ending End>
    KRYLITH_FUNCTION kernels::Number<T> plain_result(int i, kernels::Number<T> sum,
                                                     const kernels::Number<T>& own_x,
                                                     kernels::Wide<T>& terms) const {
        using N = kernels::Number<T>;
        if constexpr (End == Ending::relax) {
            return relaxation.of(
                relaxation.b.data[i] - sum, relaxation.d != nullptr ? relaxation.d[i] : N(1),
                relaxation.gamma != 0 ? own_x : N(0), relaxation.beta != 0 ? y.data[i] : N(0));
        } else if constexpr (End == Ending::dot) {
            terms += kernels::inner(w.data == x.data ? own_x : w.data[i], sum);
            return sum;
        } else {
            return blend.beta() == N(0) ? blend.scaled(sum)
                                        : blend.scaled(sum) + blend.beta() * y.data[i];
        }
    }
};

/// The base of a pass that computes a product, and returns each thread's terms of the dot.
template <Scalar T>
struct ProductPass {
    Operands<T> operands;

    KRYLITH_FUNCTION bool begin(Index /*column*/) { return operands.blend.load(); }
    KRYLITH_FUNCTION void finish(Index /*column*/, kernels::Wide<T> sum) const {
        *operands.dot = kernels::Number<T>(sum);
    }
};

}  // namespace krylith::detail
