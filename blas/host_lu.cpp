// Halving the columns leaves nearly all the work to matrix products (Toledo, "Locality of reference
// in LU decomposition with partial pivoting", 1997). `first` and `end` always bound some pivots,
// and `columns` points at row 0 of those that they act on.

#include "blas/host_lu.hpp"

#include <utility>

#include <krylith/kernels/runtime.hpp>

#include "blas/block_product.hpp"
#include "device/host/clones.hpp"

namespace krylith::detail {

template <Scalar T>
void HostLu<T>::swap_rows(int first, int end, N* columns, int count) const {
    for (int j = 0; j < count; ++j, columns += order_) {
        for (int k = first; k < end; ++k) std::swap(columns[k], columns[pivots_[k]]);
    }
}

template <Scalar T>
void HostLu<T>::subtract(int first, int end, int row, int end_row, N* columns, int count) const {
    BlockProduct<T>{end_row - row,
                    count,
                    end - first,
                    {at(row, first), 1, order_},
                    {columns + first, 1, order_},
                    nullptr,
                    columns + row,
                    order_}
        .subtract();
}

template <Scalar T>
KRYLITH_CPU_CLONES void HostLu<T>::factor_few(int first, int end) const {
    const auto size_of = [](N z) {
        return std::fabs(kernels::real(z)) + std::fabs(kernels::imag(z));
    };
    for (int j = first; j < end; ++j) {
        N* const own = at(0, j);
        int best = j;
        double largest = size_of(own[j]);
        for (int i = j + 1; i < order_; ++i) {
            if (size_of(own[i]) > largest) largest = size_of(own[best = i]);
        }
        pivots_[j] = best;
        swap_rows(j, j + 1, at(0, first), end - first);
        const N pivot = own[j];
        for (int i = j + 1; i < order_; ++i) own[i] = own[i] / pivot;
        for (int k = j + 1; k < end; ++k) {
            N* __restrict later = at(0, k);
            const N weight = later[j];
            for (int i = j + 1; i < order_; ++i) later[i] -= own[i] * weight;
        }
    }
}

template <Scalar T>
// NOLINTNEXTLINE(*-recursion)
void HostLu<T>::divide_by_lower(int first, int end, N* columns, int count) const {
    if (end - first > few_columns) {
        const int middle = middle_column(first, end);
        divide_by_lower(first, middle, columns, count);
        subtract(first, middle, middle, end, columns, count);
        return divide_by_lower(middle, end, columns, count);
    }
    for (int j = 0; j < count; ++j, columns += order_) {
        for (int i = first + 1; i < end; ++i) {
            N rest = columns[i];
            for (int k = first; k < i; ++k) rest -= *at(i, k) * columns[k];
            columns[i] = rest;
        }
    }
}

template <Scalar T>
void HostLu<T>::factor(int first, int end) const {  // NOLINT(*-recursion)
    if (end - first <= few_columns) return factor_few(first, end);
    const int middle = middle_column(first, end);
    factor(first, middle);
    // A few large systems would otherwise leave threads idle.
    constexpr int panel = 128;
    const auto update = [&](Index k) {
        const int column = middle + static_cast<int>(k) * panel,
                  count = std::min(panel, end - column);
        swap_rows(first, middle, at(0, column), count);
        divide_by_lower(first, middle, at(0, column), count);
        subtract(first, middle, middle, order_, at(0, column), count);
    };
    run_on_host(ceil_div(end - middle, panel), update, TaskLength::long_ones);
    factor(middle, end);
    swap_rows(middle, end, at(0, first), middle - first);
}

template <Scalar T>
KRYLITH_CPU_CLONES void HostLu<T>::solve(T* b) const {
    N* __restrict x = reinterpret_cast<N*>(b);
    swap_rows(0, order_, x, 1);
    for (int j = 0; j < order_; ++j) {
        const N *column = at(0, j), known = x[j];
        for (int i = j + 1; i < order_; ++i) x[i] -= column[i] * known;
    }
    for (int j = order_ - 1; j >= 0; --j) {
        const N *column = at(0, j), known = x[j] = x[j] / column[j];
        for (int i = 0; i < j; ++i) x[i] -= column[i] * known;
    }
}

KRYLITH_INSTANTIATE_CLASS(HostLu);

}  // namespace krylith::detail
