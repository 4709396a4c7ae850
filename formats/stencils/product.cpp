#include "formats/stencils/table.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int rows_ahead = 1 << 18;

/// A thread takes a row, and has the loads of `Batch` entries under way together.
template <class T, int Batch, Ending End>
struct MultiplyByStencils : ProductPass<T> {
    StencilTable<T> table;
    int rows;

    KRYLITH_FUNCTION Wide<T> operator()(Index thread, Index /*column*/) const {
        using N = Number<T>;
        const Operands<T>& operands = this->operands;
        const auto row = static_cast<int>(thread);
        const std::uint16_t* own = advanced(table.of_row, row);
        const int number = *own;
        // All else of a row waits for its number, so that is fetched long before.
        if (row < rows - rows_ahead) prefetch(own + rows_ahead);
        if constexpr (End == Ending::relax) {
            prefetch(advanced(operands.relaxation.b.data, row));
            if (operands.relaxation.d != nullptr) prefetch(advanced(operands.relaxation.d, row));
            if (operands.relaxation.beta != 0) prefetch(advanced(operands.y.data, row));
        }
        const N *x = advanced(operands.x.data, row), *values = advanced(table.values, number);
        const int* distances = advanced(table.distances, number);
        N sum = 0;
        KRYLITH_KEEP_LOOP
        for (int left = table.width; left > 0;
             left -= Batch, distances += Batch * stencil_room, values += Batch * stencil_room) {
            int own_distances[Batch];
            N factors[Batch];
            for (int b = 0; b < Batch; ++b) own_distances[b] = distances[b * stencil_room];
            for (int b = 0; b < Batch; ++b) {
                const N* factor = advanced(x, own_distances[b]);
                factors[b] = own_distances[b] != no_entry ? *factor : N(0);
            }
            for (int b = 0; b < Batch; ++b)
                sum += conj_if(operands.conjugate, values[b * stencil_room]) * factors[b];
        }
        Wide<T> dot = 0;
        operands.y.data[row] = operands.template plain_result<End>(row, sum, *x, dot);
        return dot;
    }
};

/// A thread takes a few columns of a row, in any layout. In a row-major one, `1 << shift`
/// neighbours share the row, and take its columns in turn.
template <class T, int Batch>
struct MultiplyColumnsByStencils : ProductPass<T> {
    static constexpr int count = sizeof(T) == 16 ? 2 : 4;
    StencilTable<T> table;
    int shift;

    KRYLITH_FUNCTION void operator()(Index thread, Index group) const {
        using N = Number<T>;
        const Operands<T>& operands = this->operands;
        const Index row = thread >> shift,
                    first = (group * count << shift) + thread - (row << shift);
        if (first >= operands.columns) return;
        const int number = table.of_row[row];
        const auto stride = static_cast<int>(operands.x.row_stride * sizeof(N));
        const N* x[count];
        N sums[count];
        // A column past the last repeats the first, and is not written.
        const auto exists = [&](int c) { return first + (c << shift) < operands.columns; };
        const auto column = [&](int c) { return first + (exists(c) ? c << shift : 0); };
        for (int c = 0; c < count; ++c) {
            x[c] = &operands.x(row, column(c));
            sums[c] = 0;
            if (operands.relaxation.wanted()) operands.prefetch_relaxation(row, column(c));
        }
        KRYLITH_KEEP_LOOP
        for (int place = number; place < table.width * stencil_room;
             place += Batch * stencil_room) {
            KRYLITH_UNROLL
            for (int b = 0; b < Batch; ++b) {
                const int distance = table.distances[place + b * stencil_room];
                const N value = conj_if(operands.conjugate, table.values[place + b * stencil_room]);
                for (int c = 0; c < count; ++c)
                    sums[c] +=
                        value * (distance != no_entry ? *advanced(x[c], distance, stride) : N(0));
            }
        }
        for (int c = 0; c < count; ++c)
            sums[c] = operands.result(operands.blend, row, column(c), sums[c], x[c]);
        for (int c = 0; c < count; ++c) {
            if (exists(c)) operands.y(row, column(c)) = sums[c];
        }
    }
};

template <class T, int Batch>
void run_stencils(const Space& space, const StencilTable<T>& table, const Operands<T>& operands) {
    const auto rows = static_cast<int>(space.rows());
    if (!operands.is_plain_column()) {
        using Pass = MultiplyColumnsByStencils<T, Batch>;
        operands.require_short_stride();
        const Index groups = ceil_div(operands.columns, Pass::count);
        const int shift =
            operands.x.col_stride == 1 && operands.x.row_stride > 1
                ? static_cast<int>(std::bit_width(std::min<std::size_t>(groups - 1, 31)))
                : 0;
        for_each(space.device(), space.rows() << shift, ceil_div(groups, Index{1} << shift),
                 Pass{{operands}, table, shift});
    } else if (operands.ending() == Ending::dot) {
        reduce(space, 1, MultiplyByStencils<T, Batch, Ending::dot>{{operands}, table, rows});
    } else if (operands.ending() == Ending::relax) {
        for_each(space, 1, MultiplyByStencils<T, Batch, Ending::relax>{{operands}, table, rows});
    } else {
        for_each(space, 1, MultiplyByStencils<T, Batch, Ending::blend>{{operands}, table, rows});
    }
}

}  // namespace

template <Scalar T>
void multiply_by_stencils(const Space& rows, const StencilTable<T>& table, int batch,
                          const Operands<T>& operands) {
    batch == 5   ? run_stencils<T, 5>(rows, table, operands)
    : batch == 7 ? run_stencils<T, 7>(rows, table, operands)
                 : run_stencils<T, 9>(rows, table, operands);
}

#define KRYLITH_INSTANTIATE(T)                                                    \
    template void multiply_by_stencils(const Space&, const StencilTable<T>&, int, \
                                       const Operands<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
