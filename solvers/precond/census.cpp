#include "solvers/precond/census.hpp"

#include <limits>

#include <krylith/solve.hpp>

#include "device/build.hpp"
#include "device/total.hpp"
#include "formats/spread/row_matrix.hpp"
#include "solvers/spread/on_blocks.hpp"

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

struct TakeCensus {
    const RowMeasure* measures;
    Index first_row;
    float epsilon;

    KRYLITH_FUNCTION Census operator()(Index i) const {
        const RowMeasure row = measures[i];
        Census census{};
        census.log2_longest = row.log2_length;
        census.empty = row.exponent == RowMeasure::empty ? 1 : 0;
        if (census.empty != 0) return census;
        const float own = std::fabs(row.diagonal);
        // A diagonal entry that is lost in its row's rounding is as good as none.
        const bool is_zero = !(own > epsilon);
        census.zero = is_zero ? 1 : 0;
        census.positive = !is_zero && row.diagonal > 0 ? 1 : 0;
        census.negative = !is_zero && row.diagonal < 0 ? 1 : 0;
        census.balanced = row.sum < 0.01F * own ? 1 : 0;
        census.unbalanced = row.sum > 16 * epsilon * (own + row.others) ? 1 : 0;
        census.non_finite = is_finite(row.others + own) ? 0 : 1;
        census.radius = is_zero ? 1 / epsilon : row.others / own;
        census.highest_exponent = Census::exponent_offset + row.exponent;
        census.lowest_exponent_negated = Census::exponent_offset - row.exponent;
        if (i == 0 || measures[i - 1].signature != row.signature) return census;
        const auto place = static_cast<unsigned>((first_row + i) % 60);
        for (unsigned size = 2; size <= Census::largest_node; ++size)
            census.repeats[size - 2] = place % size != 0 ? 1 : 0;
        return census;
    }
};

template <class R>
struct WeighRow {
    const RowMeasure* measures;
    R* weights;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const int exponent = measures[i].exponent;
        weights[i] =
            static_cast<R>(exponent == RowMeasure::empty ? 0 : std::ldexp(1.0, -exponent / 2));
    }
};

template <class Sum>
struct ReadSum {
    const Sum* sums;
    KRYLITH_FUNCTION Sum operator()(Index i) const { return sums[i]; }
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

}  // namespace

template <Scalar T>
RowLook<T>::RowLook(const Operator<T>& A) : A_(A) {
    together(A.range(), [&] {
        measures_ = std::make_shared<const Array<RowMeasure>>(A.device(), A.rows());
        const auto matrix = RowMatrix<T>::of(A).value();
        const MeasureRow<T> pass{measures_->data()};
        if (!matrix.is_spread()) return storage_of(matrix.block()).over_rows(pass);
        const SpreadCsr<T> rows = matrix.csr();
        for_each(A.device(), A.rows(),
                 OverRow<RowsWithGhosts<T>, MeasureRow<T>>{
                     {CsrView<T>(rows), rows.known_columns.numbering()}, pass});
    });
    census_ = total(A.range(), TakeCensus{measures_->data(), A.range().first_row(),
                                          std::numeric_limits<Real<T>>::epsilon()});
}

template <Scalar T>
bool RowLook<T>::is_hermitian() const {
    // Other ranks' entries, and those in an empty row's column, show only in products.
    if (A_.range().spread() || census_.empty > 0) return looks_hermitian(A_);
    const MatrixImpl<T>& matrix = storage_of(block_of(A_).value());
    if (matrix.is_known_hermitian(census_.positive + census_.negative)) return true;
    using Sum = typename CompareWithMirror<T>::Sum;
    const Array<Real<T>> weights(A_.device(), A_.rows());
    const Array<Sum> sums(A_.device(), A_.rows());
    for_each(A_.device(), A_.rows(), WeighRow<Real<T>>{measures_->data(), weights.data()});
    matrix.over_rows(CompareWithMirror<T>{weights.data(), sums.data()});
    const Sum sum = total(A_.range(), ReadSum<Sum>{sums.data()});
    return magnitude(sum.terms) <=
           100 * std::numeric_limits<Real<T>>::epsilon() * std::sqrt(sum.squares);
}

template <Scalar T>
void RowLook<T>::fill_empty_rows(const View<T>& y, T value) const {
    for_each(y.space(), y.cols(), FillEmptyRow<T>{measures_->data(), number(value), y});
}

KRYLITH_INSTANTIATE_CLASS(RowLook);

}  // namespace krylith::detail
