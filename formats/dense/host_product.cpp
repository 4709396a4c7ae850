#include <algorithm>

#include <krylith/kernels.hpp>

#include "formats/dense/products.hpp"

namespace krylith::detail {

using namespace kernels;

template <Scalar T>
void multiply_dense_on_host(const View<const T>& a, const Product<T>& product) {
    constexpr Index block = 256;
    const Elements<const T> x = product.x;
    const Elements<T> y = product.y;
    const Index outputs = product.y.rows(), terms = product.x.rows();
    const Index blocks = ceil_div(outputs, block);
    const auto column_of_a = [&](Index j) { return numbers(a.data()) + j * a.col_stride(); };
    Blend<T> blend(product);
    blend.load();

    // Both loops run down the columns of A.
    run_on_host(blocks * product.y.cols(), [&](Index task) {
        const Index j = task / blocks, first = task % blocks * block;
        const Index count = std::min(block, outputs - first);
        Number<T> sums[block]{};
        if (product.op == Op::none) {
            for (Index k = 0; k < terms; ++k) {
                const Number<T>* column = column_of_a(k) + first;
                const Number<T> factor = x(k, j);
                for (Index i = 0; i < count; ++i) sums[i] += column[i] * factor;
            }
        } else {
            for (Index i = 0; i < count; ++i) {
                const Number<T>* column = column_of_a(first + i);
                for (Index k = 0; k < terms; ++k) {
                    sums[i] += conj_if(product.op == Op::adjoint, column[k]) * x(k, j);
                }
            }
        }
        for (Index i = 0; i < count; ++i) blend.store(sums[i], y(first + i, j));
    });
}

#define KRYLITH_INSTANTIATE(T) \
    template void multiply_dense_on_host(const View<const T>&, const Product<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
