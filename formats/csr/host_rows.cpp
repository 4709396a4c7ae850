#include "formats/csr/host_rows.hpp"

#include "device/host/clones.hpp"
#include "formats/host_row_sum.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct NarrowRows {
    const int *offsets, *columns;
    const Number<T>* values;

    template <class Term>
    Number<T> sum(Index row, Term term) const {
        return sum_of_row<Number<T>>(offsets[row], offsets[row + 1],
                                     [&](Index k) { return term(values[k], columns[k]); });
    }
};

template <class T, bool Contiguous>
KRYLITH_CPU_CLONES void multiply_band(NarrowRows<T> rows, Operands<T> operands, Index first,
                                      Index end) {
    // The columns follow each other while the band is in the cache.
    for (Index j = 0; j < operands.columns; ++j) {
        const Number<T>* x = operands.x.data + j * operands.x.col_stride;
        const auto term = [&](Number<T> value, Index column) {
            return conj_if(operands.conjugate, value) *
                   x[Contiguous ? column : column * operands.x.row_stride];
        };
        if (operands.relaxation.wanted()) {
            for (Index i = first; i < end; ++i)
                operands.relaxation.store(i, j, rows.sum(i, term), operands.y(i, j));
        } else {
            for (Index i = first; i < end; ++i)
                operands.blend.store(rows.sum(i, term), operands.y(i, j));
        }
    }
}

template <class T>
KRYLITH_CPU_CLONES void residual_of_band(PatternView pattern, const Number<T>* values,
                                         Residual<T> residual, Index first, Index end) {
    for (Index j = 0; j < residual.columns; ++j) {
        for (Index i = first; i < end && residual.wants(j); ++i) {
            RowSum<T> sum{};
            const Index last = pattern.offsets[i + 1];
            for (Index k = pattern.offsets[i]; k < last; ++k)
                residual.subtract(sum, values[k], i, pattern.columns[k], j);
            residual.finish(i, j, sum);
        }
    }
}

template <class Work>
void in_bands(const Pattern& pattern, const Work& work) {
    constexpr Index band_entries = 1 << 14;
    const Index rows =
        std::max<Index>(band_entries * pattern.rows / (pattern.entries() + pattern.rows + 1), 1);
    const auto task = [&](Index k) { work(k * rows, std::min((k + 1) * rows, pattern.rows)); };
    run_on_host(ceil_div(pattern.rows, rows), task);
}

}  // namespace

template <Scalar T>
void HostRows<T>::multiply(const Pattern& pattern, const Number<T>* values, Operands<T> operands) {
    const NarrowRows<T> rows{static_cast<const int*>(pattern.offsets.data()),
                             static_cast<const int*>(pattern.columns.data()), values};
    operands.blend.load();
    in_bands(pattern, [&](Index first, Index end) {
        operands.x.row_stride == 1 ? multiply_band<T, true>(rows, operands, first, end)
                                   : multiply_band<T, false>(rows, operands, first, end);
    });
}

template <Scalar T>
void HostRows<T>::take_residual(const Pattern& pattern, const Number<T>* values,
                                const Residual<T>& residual) {
    in_bands(pattern, [&](Index first, Index end) {
        residual_of_band<T>(pattern.view(), values, residual, first, end);
    });
}

KRYLITH_INSTANTIATE_CLASS(HostRows);

}  // namespace krylith::detail
