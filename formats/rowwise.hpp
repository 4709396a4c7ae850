#pragma once

#include <krylith/kernels.hpp>

#include "formats/sparse/pattern.hpp"
#include "vectors/blend.hpp"

// Products, diagonals and patterns for any format that can list a row: `rows.visit(i, f)` calls
// `f(column, value)` for each entry of row i. For a pattern it may leave out the value.
namespace krylith::detail {

/// Pass column g stands for `Group` columns of y, which share one reading of the matrix.
template <Scalar T, class Rows, int Group>
struct MultiplyRows {
    Rows rows;
    kernels::Blend<T> blend;
    kernels::Elements<const T> x;
    kernels::Elements<T> y;
    Index columns;

    KRYLITH_FUNCTION bool begin(Index /*group*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index group) const {
        const Index first = group * Group;
        kernels::Number<T> sums[Group]{};
        rows.visit(i, [&](Index column, kernels::Number<T> value) {
            for (int c = 0; c < Group; ++c) {
                if (c == 0 || first + c < columns) sums[c] += value * x(column, first + c);
            }
        });
        for (int c = 0; c < Group; ++c) {
            if (first + c < columns) blend.store(sums[c], y(i, first + c));
        }
    }
};

template <int Group, Scalar T, class Rows>
MultiplyRows<T, Rows, Group> multiply_rows(const Rows& rows, const Product<T>& product) {
    return {rows, kernels::Blend<T>(product), product.x, product.y, product.y.cols()};
}

/// Adds one row's part of a transposed product to y. On the host, rows must come one at a time.
template <Scalar T, class Rows>
struct ScatterRow {
    MultiplyRows<T, Rows, 1> operands;
    bool conjugate;

    KRYLITH_FUNCTION bool begin(Index /*j*/) { return operands.blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const kernels::Number<T> factor = operands.blend.alpha() * operands.x(i, j);
        operands.rows.visit(i, [&](Index column, kernels::Number<T> value) {
            const kernels::Number<T> term = kernels::conj_if(conjugate, value) * factor;
            kernels::Number<T>& sum = operands.y(column, j);
#ifdef __CUDA_ARCH__
            if constexpr (is_complex<T>) {
                atomicAdd(&sum.re, term.re);
                atomicAdd(&sum.im, term.im);
            } else {
                atomicAdd(&sum, term);
            }
#else
            sum += term;
#endif
        });
    }
};

/// On the host, and on a GPU for what cuSPARSE cannot do.
template <Scalar T, class Rows>
void multiply_by_rows(const Rows& rows, const Product<T>& product) {
    const auto pass = multiply_rows<1>(rows, product);
    const Index columns = product.y.cols();
    if (product.op == Op::none) return kernels::for_each(product.y.space(), columns, pass);
    Blending<T>::scale_output(product.beta, product.y);
    ScatterRow<T, Rows> scatter{pass, product.op == Op::adjoint};
    if (product.x.device().is_cuda()) return kernels::for_each(product.x.space(), columns, scatter);
    scatter.begin(0);
    run_on_host(columns, [&](Index j) {
        for (Index i = 0; i < product.x.rows(); ++i) scatter(i, j);
    });
}

template <Scalar T, class Rows>
struct DiagonalOfRows {
    Rows rows;
    kernels::Elements<T> diagonal;

    KRYLITH_FUNCTION void operator()(Index i) const {
        rows.visit(i, [&](Index column, kernels::Number<T> value) {
            if (column == i) diagonal(i) = value;
        });
    }
};

template <class Rows>
struct CountListed {
    Rows rows;
    Index* lengths;

    KRYLITH_FUNCTION void operator()(Index i) const {
        Index length = 0;
        rows.visit(i, [&](auto... /*entry*/) { ++length; });
        lengths[i] = length;
    }
};

template <class Rows>
struct WriteListed {
    Rows rows;
    PatternView pattern;

    KRYLITH_FUNCTION void operator()(Index i) const {
        Index k = pattern.offsets[i];
        rows.visit(i, [&](Index column, auto... /*value*/) { pattern.columns.set(k++, column); });
    }
};

/// A pattern whose columns are not set yet.
template <class Rows>
Pattern offsets_of_rows(const Device& device, Index count, Index cols, const Rows& rows) {
    kernels::Array<Index> lengths(device, count + 1);
    kernels::for_each(device, count, CountListed<Rows>{rows, lengths.data()});
    return Pattern::from_lengths(cols, std::move(lengths));
}

template <class Rows>
std::shared_ptr<const Pattern> pattern_of_rows(const Device& device, Index count, Index cols,
                                               const Rows& rows) {
    Pattern pattern = offsets_of_rows(device, count, cols, rows);
    kernels::for_each(device, count, WriteListed<Rows>{rows, pattern.view()});
    return std::make_shared<const Pattern>(std::move(pattern));
}

}  // namespace krylith::detail
