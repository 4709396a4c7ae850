#pragma once

#include "solvers/krylov/verdicts.hpp"

// The passes that measure for the estimate of the error.
namespace krylith::detail::verdicts {

/// A profile for each row and right-hand side.
struct Profiles {
    RowProfile* data;
    Index rows;

    KRYLITH_FUNCTION RowProfile& operator()(Index i, Index j) const { return data[i + j * rows]; }
};

/// Of random sign, and between 0.5 and 1 in size.
KRYLITH_FUNCTION double random_weight(Index seed) {
    const double weight = static_cast<double>(scramble(seed) >> 40) * 0x1p-24 - 0.5;
    return weight + std::copysign(0.5, weight);
}

struct StartProfile : Columns {
    KRYLITH_FUNCTION void operator()(Index j) const { test(j).start_profile(); }
};

template <class T>
struct MakeProfileProbe : Columns {
    Elements<T> probe;
    Index first_row, seed = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        seed = (Index{test(j).profile_probes_done() + 1} << 50) + first_row;
        return test(j).awaits_profile();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        probe(i, j) = static_cast<Real<T>>(random_weight(i + seed));
    }
};

/// A row's size is the largest that any probe gives.
template <class T>
struct TakeProfileProbe : Columns {
    Elements<const T> image;
    Profiles profiles;
    /// The power of their unevenness that counts.
    double power;
    bool is_first = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        is_first = test(j).profile_probes_done() == 0;
        return test(j).awaits_profile();
    }
    KRYLITH_FUNCTION Unevenness operator()(Index i, Index j) const {
        const RowProfile row = RowProfile::of_size(magnitude(image(i, j)));
        if (is_first || row.largest > profiles(i, j).largest) profiles(i, j) = row;
        return Unevenness::of(profiles(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const Unevenness& sizes) const {
        test(j).note_profile_probe(sizes, power);
    }
};

/// x times random signs, whose image shows the size of an operator's terms.
template <class T>
struct MakeTermsProbe : Columns {
    Elements<const T> x;
    Elements<T> probe;
    Index first_row;

    KRYLITH_FUNCTION bool begin(Index j) const { return test(j).doubtful(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        probe(i, j) = times(x(i, j), random_weight(i + first_row));
    }
};

template <class T>
struct TakeTermsProbe : Columns {
    Elements<const T> image;
    Profiles profiles;

    KRYLITH_FUNCTION bool begin(Index j) const { return test(j).doubtful() && test(j).surveys(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        // The terms of a row add up to a few times what random signs leave of them.
        profiles(i, j).terms = RowProfile::of_size(2 * magnitude(image(i, j))).largest;
    }
};

/// At a waypoint, x then becomes the anchor.
template <class T>
struct PassWaypoint : Columns {
    Elements<const T> x;
    Elements<T> anchor;
    int stride;
    bool has_anchor = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        has_anchor = test(j).has_anchor();
        return test(j).is_at_waypoint(stride);
    }
    KRYLITH_FUNCTION Sums<SumOfSquares, 2> operator()(Index i, Index j) const {
        const Number<T> own = x(i, j), change = has_anchor ? own - anchor(i, j) : Number<T>(0);
        anchor(i, j) = own;
        return {SumOfSquares::of(change), SumOfSquares::of(own)};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sums<SumOfSquares, 2>& sums) const {
        test(j).pass_waypoint({{sums[0]}, {sums[1]}});
    }
};

/// Without profiles, the unknowns have only the caller's units.
template <class T>
struct MeasureStep : Columns {
    Elements<const T> x, anchor;
    Profiles profiles;
    bool has_anchor = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        has_anchor = test(j).has_anchor();
        return test(j).doubtful() && test(j).surveys();
    }
    KRYLITH_FUNCTION Movement operator()(Index i, Index j) const {
        const bool weighs = has_anchor && profiles.data != nullptr;
        return Movement::of(x(i, j), has_anchor ? x(i, j) - anchor(i, j) : Number<T>(0),
                            weighs ? profiles(i, j) : RowProfile::of_size(0));
    }
    KRYLITH_FUNCTION void finish(Index j, const Movement& step) const { test(j).note_step(step); }
};

/// A copy of the residual near the size 1, so that its product with the adjoint stays in range.
template <class T>
struct NormaliseResidual : Columns {
    Elements<const T> r;
    Elements<T> unit;
    double* norms;
    int exponent = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        exponent = binary_exponent(test(j).residual_scale());
        return test(j).doubtful();
    }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(unit(i, j) = Number<T>(times_power(r(i, j), -exponent)));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const { norms[j] = sum.root(); }
};

template <class T>
struct MeasureNormalResidual : Columns {
    Elements<const T> image;
    const double* norms;

    KRYLITH_FUNCTION bool begin(Index j) const { return test(j).doubtful(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(image(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        test(j).note_normal_residual(norms[j] > 0 ? sum.root() / norms[j] : 0);
    }
};

/// r holds the accurate residual times its boost, and loses that.
template <class T>
struct JudgeAccurateResidual : Columns {
    struct Sum {
        SumOfSquares boosted, plain;
        Survey survey;

        KRYLITH_FUNCTION void operator+=(const Sum& other) {
            boosted += other.boosted;
            plain += other.plain;
            survey += other.survey;
        }
    };
    Elements<const T> b;
    Elements<T> r;
    Profiles profiles;
    /// A row's terms count as at least this times its largest entry and the norm of x.
    double least_share;
    double inverse_boost = 0, least = 0;
    int boost = 0;
    bool surveys = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        inverse_boost = 1 / test(j).boost();
        boost = binary_exponent(test(j).boost()) - 1;
        least = least_share * test(j).assessment().x_norm;
        surveys = test(j).surveys();
        return test(j).doubtful();
    }
    KRYLITH_FUNCTION Sum operator()(Index i, Index j) const {
        const Number<T> boosted = r(i, j), plain = times(boosted, inverse_boost);
        if (inverse_boost != 1) r(i, j) = plain;
        return {SumOfSquares::of(boosted), SumOfSquares::of(plain),
                surveys ? Survey::of(boosted, boost, b(i, j), profiles(i, j), least) : Survey{}};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sum& sum) const {
        test(j).judge_accurately(sum.boosted.root(), sum.plain.root() != 0, sum.survey);
    }
};

template <class T>
struct DropSolvedRows : Columns {
    Elements<T> r;
    Profiles profiles;
    double order;

    KRYLITH_FUNCTION bool begin(Index j) const { return test(j).deepening(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        if (test(j).drops(magnitude(r(i, j)), profiles(i, j), order)) r(i, j) = 0;
        return SumOfSquares::of(r(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        test(j).deepen(sum.root());
    }
};

}  // namespace krylith::detail::verdicts
