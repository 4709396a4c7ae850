#pragma once

#include <variant>

#include <krylith/kernels.hpp>

#include "device/warp.hpp"

// Two passes over a matrix's entries, in whatever format it has, from which it learns its
// `Properties`.
namespace krylith::detail {

/// A row in 16 bytes. Its sizes are relative to its largest entry.
struct alignas(16) RowMeasure {
    /// The `exponent` of a row without a nonzero entry.
    static constexpr std::int16_t empty = INT16_MAX;

    /// The magnitude of the diagonal entry, with the sign of its real part.
    float diagonal;
    /// The sum of the other entries' magnitudes, and the magnitude of the sum of all entries, which
    /// is negative if it opposes the diagonal one.
    float others, sum;
    /// The largest entry lies in [0.5, 1) times two to this power.
    std::int16_t exponent;
    /// A hash of its columns.
    std::uint8_t signature;
    /// Of the number of entries, rounded up.
    std::uint8_t log2_length : 6;
    /// Bit 0 is set if it has a nonzero entry left of the diagonal, and bit 1 if right of it.
    std::uint8_t sides : 2;
};

/// Within a factor of 1.5 of the magnitude, without its root.
template <class N>
KRYLITH_FUNCTION double rough_size(N value) {
    return std::fabs(kernels::real(value)) + std::fabs(kernels::imag(value));
}

/// A format calls `add` for each entry of a row, sums the parts of a long one, and calls `finish`.
template <Scalar T>
struct MeasureRow {
    struct Sum {
        kernels::Wide<T> all;
        double diagonal, others, largest;
        Index length;
        std::uint32_t column_sum, sides;

        KRYLITH_FUNCTION void operator+=(const Sum& other) {
            all += other.all;
            diagonal += other.diagonal;
            others += other.others;
            largest = kernels::larger(largest, other.largest);
            length += other.length;
            column_sum += other.column_sum;
            sides |= other.sides;
        }
    };
    RowMeasure* measures;

    KRYLITH_FUNCTION void add(Sum& sum, Index row, Index col, kernels::Number<T> value) const {
        const double size = rough_size(value);
        sum += {kernels::widen(value),
                row == col ? std::copysign(size, kernels::real(value)) : 0,
                row == col ? 0 : size,
                size,
                1,
                static_cast<std::uint32_t>(col),
                size == 0 || row == col ? 0U
                : col < row             ? 1U
                                        : 2U};
    }
    KRYLITH_FUNCTION void finish(Index row, const Sum& sum) const {
        int exponent = 0, bits = 0;
        std::frexp(sum.largest, &exponent);
        while ((Index{1} << bits) < sum.length) ++bits;
        const bool is_empty = sum.largest == 0 && sum.others == 0 && sum.diagonal == 0;
        const double unit = is_empty ? 1 : sum.largest;
        measures[row] = {
            static_cast<float>(sum.diagonal / unit),
            static_cast<float>(sum.others / unit),
            static_cast<float>(
                std::copysign(rough_size(sum.all) / unit,
                              kernels::real(sum.all) * std::copysign(1.0, sum.diagonal))),
            is_empty ? RowMeasure::empty : static_cast<std::int16_t>(exponent),
            static_cast<std::uint8_t>(kernels::scramble(sum.column_sum + (sum.length << 32)) >> 56),
            static_cast<std::uint8_t>(bits),
            static_cast<std::uint8_t>(sum.sides)};
    }
};

/// Gives each entry and its mirror image opposite random factors, so that all terms cancel if the
/// matrix is Hermitian. Each is relative to the smaller of its two rows.
template <Scalar T>
struct CompareWithMirror {
    using Sum = kernels::Wide<T>;
    /// For each row, about one over its largest entry.
    const double* weights;
    Sum* sums;

    KRYLITH_FUNCTION void add(Sum& sum, Index row, Index col, kernels::Number<T> value) const {
        const auto low = static_cast<std::uint32_t>(row < col ? row : col),
                   high = static_cast<std::uint32_t>(row < col ? col : row);
        std::uint32_t bits = (low * 0x9E3779B1U ^ high) * 0x85EBCA6BU;
        bits = (bits ^ bits >> 15) * 0xC2B2AE35U;
        const double random = (bits >> 31 == 0 ? 1 : -1) * (1 + (bits & 0x7FFFFFFF) * 0x1p-31);
        const Sum term =
            kernels::widen(value) * kernels::larger(weights[row], weights[col]) * random;
        if (row <= col) sum += term;
        if (row >= col) sum -= kernels::conj(term);
    }
    KRYLITH_FUNCTION void finish(Index row, const Sum& sum) const { sums[row] = sum; }
};

template <Scalar T>
using RowPass = std::variant<MeasureRow<T>, CompareWithMirror<T>>;

/// Runs either pass for a format that can list a row: `rows.visit(i, f)` calls `f(column, value)`.
template <class Rows, class Pass>
struct OverRow {
    Rows rows;
    Pass pass;

    KRYLITH_FUNCTION void operator()(Index i) const {
        typename Pass::Sum sum{};
        rows.visit(i, [&](Index column, auto value) { pass.add(sum, i, column, value); });
        pass.finish(i, sum);
    }
};

template <Scalar T, class Rows>
void over_listed_rows(const Space& space, const Rows& rows, const RowPass<T>& pass) {
    std::visit(
        [&]<class Pass>(const Pass& own) {
            kernels::for_each(space.device(), space.rows(), OverRow<Rows, Pass>{rows, own});
        },
        pass);
}

}  // namespace krylith::detail
