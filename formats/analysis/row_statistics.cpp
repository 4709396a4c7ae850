#include <limits>

#include "device/total.hpp"
#include "formats/analysis/analyser.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Lists a rank's row for `OverRow`. The own columns count from 0, as the rows do, and the others
/// follow them.
template <class T>
struct RowsWithGhosts {
    CsrView<T> rows;
    Numbering columns;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index i, Visit visit_entry) const {
        for (Index k = rows.offsets[i]; k < rows.offsets[i + 1]; ++k) {
            const Index j = rows.columns[k];
            visit_entry(j < columns.below ? j + columns.size() : j - columns.below, rows.values[k]);
        }
    }
};

struct CountRow {
    const RowMeasure* measures;
    Index first_row;
    float epsilon;

    KRYLITH_FUNCTION RowStatistics operator()(Index i) const {
        const RowMeasure row = measures[i];
        RowStatistics counts{};
        counts.log2_longest = row.log2_length;
        counts.has_lower = (row.sides & 1) != 0;
        counts.has_upper = (row.sides & 2) != 0;
        if (i > 0 && measures[i - 1].signature != row.signature) {
            counts.changes = 1;
            // Every size divides 840, and a narrow remainder is far cheaper on a GPU.
            const auto place = static_cast<unsigned>((first_row + i) % 840);
            for (unsigned size = 2; size <= RowStatistics::largest_node; ++size)
                counts.changes_in_nodes[size - 2] = place % size != 0 ? 1 : 0;
        }
        counts.weak = std::fabs(row.diagonal) < 0.01F ? 1 : 0;
        counts.empty = row.exponent == RowMeasure::empty ? 1 : 0;
        if (counts.empty != 0) return counts;
        const float own = std::fabs(row.diagonal);
        // A diagonal entry that is lost in its row's rounding is as good as none.
        const bool is_zero = !(own > epsilon);
        counts.zero = is_zero ? 1 : 0;
        counts.positive = !is_zero && row.diagonal > 0 ? 1 : 0;
        counts.negative = !is_zero && row.diagonal < 0 ? 1 : 0;
        counts.balanced = std::fabs(row.sum) < 0.01F * own ? 1 : 0;
        if (row.others > 0 &&
            std::fabs(row.sum) > larger(8 * epsilon, 1e-13F) * (own + row.others)) {
            counts.deficient = row.sum < 0 ? 1 : 0;
            (row.sum < 0 ? counts.deficit : counts.surplus) =
                std::fabs(row.sum) / (own + row.others);
        }
        counts.non_finite = is_finite(row.others + own) ? 0 : 1;
        counts.radius = is_zero ? 1 / epsilon : row.others / own;
        counts.highest_exponent = RowStatistics::exponent_offset + row.exponent;
        counts.lowest_exponent_negated = RowStatistics::exponent_offset - row.exponent;
        return counts;
    }
};

struct WeighRow {
    const RowMeasure* measures;
    double* weights;

    /// Any entry in the column of an empty row is large beside that row.
    KRYLITH_FUNCTION void operator()(Index i) const {
        const int exponent = measures[i].exponent;
        weights[i] =
            std::ldexp(1.0, exponent == RowMeasure::empty || exponent < -1000 ? 1000 : -exponent);
    }
};

template <class T>
struct FillEmptyRow {
    const RowMeasure* measures;
    Number<T> value;
    Elements<T> y;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        if (measures[i].exponent == RowMeasure::empty) y(i, j) = value;
    }
};

template <class T>
struct MultiplyBySize {
    const RowMeasure* measures;
    Elements<T> y;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const int exponent = measures[i].exponent;
        if (exponent != RowMeasure::empty)
            y(i, j) = y(i, j) * static_cast<Real<T>>(std::ldexp(0.5, exponent));
    }
};

}  // namespace

template <Scalar T>
MeasuredRows<T>::MeasuredRows(const SystemMatrix<T>& A) : space_(A.range()), measures_(A.device()) {
    together(space_, [&] {
        measures_ = Array<RowMeasure>(A.device(), A.rows());
        const MeasureRow<T> pass{measures_.data()};
        if (!A.is_distributed()) return storage_of(A.block()).over_rows(pass);
        const DistributedCsr<T> rows = A.csr();
        over_listed_rows<T>(
            space_, RowsWithGhosts<T>{CsrView<T>(rows), rows.known_columns.numbering()}, pass);
    });
}

template <Scalar T>
RowStatistics MeasuredRows<T>::statistics() const {
    return total(space_, CountRow{measures_.data(), space_.first_row(),
                                  std::numeric_limits<Real<T>>::epsilon()});
}

template <Scalar T>
Array<double> MeasuredRows<T>::weights() const {
    Array<double> weights(space_.device(), space_.rows());
    for_each(space_.device(), space_.rows(), WeighRow{measures_.data(), weights.data()});
    return weights;
}

template <Scalar T>
void MeasuredRows<T>::fill_empty_rows(const View<T>& y, T value) const {
    for_each(y.space(), y.cols(), FillEmptyRow<T>{measures_.data(), number(value), y});
}

template <Scalar T>
void MeasuredRows<T>::multiply_by_sizes(const View<T>& y) const {
    for_each(y.space(), y.cols(), MultiplyBySize<T>{measures_.data(), y});
}

KRYLITH_INSTANTIATE_CLASS(MeasuredRows);

}  // namespace krylith::detail
