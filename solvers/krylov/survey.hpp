#pragma once

#include <krylith/kernels/sums.hpp>

#include "vectors/row_profile.hpp"

// The sums from which the error of an x is estimated, for one system and for a batch alike.
namespace krylith::detail {

/// How far x has moved from an earlier one, relative to its size: in the caller's units, and with
/// the unknowns equilibrated as if the rows had the same units, or none.
struct Movement {
    static constexpr int norms = 3;
    kernels::Sums<kernels::SumOfSquares, norms> moved, size;

    /// `row` is the one with this unknown's number; an empty one leaves only the plain norm.
    template <class N>
    KRYLITH_FUNCTION static Movement of(N x, N change, const RowProfile& row) {
        using kernels::SumOfSquares;
        Movement step{{SumOfSquares::of(change)}, {SumOfSquares::of(x)}};
        if (row.is_empty()) return step;
        const int weight = row.own_size();
        for (int k = 1; k < norms; ++k) {
            const int exponent = k == 1 ? weight >> 1 : weight;
            step.moved[k] = SumOfSquares::of(times_power(change, exponent));
            step.size[k] = SumOfSquares::of(times_power(x, exponent));
        }
        return step;
    }
    KRYLITH_FUNCTION void operator+=(const Movement& other) {
        moved += other.moved;
        size += other.size;
    }
    KRYLITH_FUNCTION double x_norm() const { return size[0].root(); }
    KRYLITH_FUNCTION double relative() const {
        double largest = moved[0].root() == 0 ? 0 : moved[0].root() / x_norm();
        for (int k = 1; k < norms; ++k) {
            const double whole = size[k].root();
            if (whole > 0 && kernels::is_finite(whole))
                largest = std::fmax(largest, moved[k].root() / whole);
        }
        return largest;
    }
};

/// How much the sizes of some rows differ.
struct Unevenness {
    /// Of one over each size.
    kernels::SumOfSquares lightness;
    kernels::Largest<double> heaviest;
    double rows;

    KRYLITH_FUNCTION static Unevenness of(const RowProfile& row) {
        if (row.is_empty()) return {};
        const int exponent = row.largest < -1000 ? -1000 : row.largest > 1000 ? 1000 : row.largest;
        return {
            kernels::SumOfSquares::of(std::ldexp(1.0, -exponent)), {std::ldexp(1.0, exponent)}, 1};
    }
    KRYLITH_FUNCTION void operator+=(const Unevenness& other) {
        lightness += other.lightness;
        heaviest += other.heaviest;
        rows += other.rows;
    }
    /// The size of the light rows, which count most once all are scaled.
    KRYLITH_FUNCTION double light() const {
        return rows == 0 ? 1 : std::sqrt(rows) / lightness.root();
    }
    KRYLITH_FUNCTION double ratio() const { return std::fmax(heaviest.value / light(), 1.0); }
};

/// A residual with each row scaled to its own size, and what the rows' profiles say of A.
struct Survey {
    /// Of r, of b, and of |A| |x| + |b|.
    kernels::SumOfSquares residual, rhs, terms;
    /// Componentwise (Oettli and Prager 1964).
    kernels::Largest<double> backward_error;
    Unevenness sizes;
    double radii;
    kernels::Largest<int> contrast, margin, has_ground;
    /// Of the rows' strongest links, each plus an offset that makes 0 stand for none.
    kernels::Largest<int> highest_link, lowest_link_negated;
    static constexpr int link_offset = 4096;

    /// `r` comes times 2^boost. A row's `terms` count as at least `least` times its largest entry,
    /// or rows where x should be zero would never be solved.
    template <class Rest, class N>
    KRYLITH_FUNCTION static Survey of(Rest r, int boost, N b, const RowProfile& row, double least) {
        using namespace kernels;
        if (row.is_empty()) return {};
        const double rest = magnitude(times_power(r, -row.largest - boost)),
                     given = magnitude(times_power(b, -row.largest)),
                     all = given + std::fmax(least, terms_of(row));
        return {SumOfSquares::of(rest),
                SumOfSquares::of(given),
                SumOfSquares::of(all),
                {rest == 0 ? 0 : rest / all},
                Unevenness::of(row),
                row.radius / 32.0,
                {row.contrast},
                {row.margin},
                {row.margin != RowProfile::no_margin},
                {row.has_link() ? link_offset + row.link() : 0},
                {row.has_link() ? link_offset - row.least_link() : 0}};
    }
    /// (|A| |x|)_i over the row's largest entry.
    KRYLITH_FUNCTION static double terms_of(const RowProfile& row) {
        return row.terms == row.nothing ? 0 : times_power(1.0, row.terms - row.largest);
    }
    KRYLITH_FUNCTION void operator+=(const Survey& other) {
        residual += other.residual;
        rhs += other.rhs;
        terms += other.terms;
        backward_error += other.backward_error;
        sizes += other.sizes;
        radii += other.radii;
        contrast += other.contrast;
        margin += other.margin;
        has_ground += other.has_ground;
        highest_link += other.highest_link;
        lowest_link_negated += other.lowest_link_negated;
    }

    /// How far the weakest link lies below the strongest, in one row or gradually over many.
    KRYLITH_FUNCTION int whole_contrast() const {
        const int gradual = highest_link.value + lowest_link_negated.value - 2 * link_offset;
        return gradual > contrast.value ? gradual : contrast.value;
    }
    /// The scaled residual over what a relative tolerance allows it. Two norms of one residual
    /// differ by a few times even where no row hides another, and rounding is allowed for.
    KRYLITH_FUNCTION double scaled_excess(double tolerance, double epsilon) const {
        const double allowed = std::fmax(10 * tolerance * rhs.root(), epsilon * terms.root());
        return allowed > 0 ? residual.root() / allowed : 0;
    }
};

/// Whether a further cycle does without this element of the residual. A heavy row that is solved
/// would hide the `light` ones from the method, and so would its rounding. That of a penalty moves
/// no other unknown, but that of a stiff coupling does, and stays.
KRYLITH_FUNCTION bool is_heavy_and_solved(double element, const RowProfile& row, double light,
                                          double negligible, double epsilon) {
    if (row.is_empty() || times_power(light, 7 - row.largest) > 1) return false;
    const double scaled = times_power(element, -row.largest);
    return scaled <= negligible ||
           (row.radius == 0 && scaled <= 2 * epsilon * Survey::terms_of(row));
}

}  // namespace krylith::detail
