#pragma once

#include <krylith/kernels.hpp>

#include "vectors/blend.hpp"

// Products and diagonals for any format that can list a row: `rows.visit(i, f)` calls
// `f(column, value)` for each entry of row i.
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

/// Adds a transposed product to one column of y, row after row.
template <Scalar T, class Rows>
struct ScatterRows {
    MultiplyRows<T, Rows, 1> operands;
    Index row_count;
    bool conjugate;

    KRYLITH_FUNCTION void operator()(Index j) const {
        for (Index i = 0; i < row_count; ++i) {
            const kernels::Number<T> factor = operands.blend.alpha() * operands.x(i, j);
            operands.rows.visit(i, [&](Index column, kernels::Number<T> value) {
                operands.y(column, j) += kernels::conj_if(conjugate, value) * factor;
            });
        }
    }
};

template <Scalar T, class Rows>
void multiply_rows_on_host(const Rows& rows, const Product<T>& product) {
    auto pass = multiply_rows<1>(rows, product);
    if (product.op == Op::none) return for_each_on_host(product.y.rows(), product.y.cols(), pass);
    Blending<T>::scale_output(product.beta, product.y);
    pass.blend.load();
    run_on_host(product.y.cols(),
                ScatterRows<T, Rows>{pass, product.x.rows(), product.op == Op::adjoint});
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

}  // namespace krylith::detail
