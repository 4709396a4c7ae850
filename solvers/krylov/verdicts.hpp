#pragma once

#include <krylith/method.hpp>

#include "solvers/krylov/convergence_test.hpp"

// The passes that measure a solve's vectors for the convergence test, and carry out what it
// decides.
namespace krylith::detail::verdicts {

using namespace kernels;

struct Columns {
    Column* columns;
    Assessment* assessments;
    Index count;

    KRYLITH_FUNCTION ConvergenceTest test(Index j) const { return {columns[j], assessments[j]}; }
};

template <class T>
struct MeasureRhs : Columns {
    Elements<const T> b;
    const StopRule* rule;
    double* history;
    Index history_stride;
    bool from_zero;

    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(b(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        test(j).start(*rule, sum.root(),
                      history == nullptr ? nullptr : history + j * history_stride);
        if (from_zero) test(j).judge(sum.root());
    }
};

/// Also gives a zero column of b its zero column of x.
template <class T>
struct InspectIterate : Columns {
    Elements<T> x;
    bool clears = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        clears = test(j).has_zero_rhs();
        return !test(j).done();
    }
    KRYLITH_FUNCTION Largest<int> operator()(Index i, Index j) const {
        if (clears) x(i, j) = 0;
        return {is_finite(x(i, j)) ? 0 : 1};
    }
    KRYLITH_FUNCTION void finish(Index j, Largest<int> faults) const {
        test(j).note_iterate(faults.value == 0);
    }
};

/// r holds A x, and becomes b - A x.
template <class T>
struct JudgeResidual : Columns {
    Elements<const T> b;
    Elements<T> r;

    KRYLITH_FUNCTION bool begin(Index j) const { return !test(j).done(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(r(i, j) = b(i, j) - r(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        test(j).judge(sum.root());
    }
};

/// A product starts from zero, and passes on that b is not finite.
template <class T>
struct StartProduct : Columns {
    Elements<T> x;
    Real<T> first = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        first = test(j).is_non_finite() ? NAN : 0;
        return true;
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { x(i, j) = first; }
};

/// Moves x to its copy or to the anchor, or back, as the convergence test has decided.
template <class T>
struct KeepIterates : Columns {
    using Anchoring = Assessment::Anchoring;
    Elements<T> x, saved, anchor;
    Anchoring anchoring = Anchoring::none;
    bool saves = false, restores = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        saves = test(j).saves_x();
        restores = test(j).restores_x();
        anchoring = test(j).assessment().anchoring;
        return !test(j).is_settled() && (saves || restores || anchoring != Anchoring::none);
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Number<T> own = x(i, j);
        if (anchoring == Anchoring::move) anchor(i, j) = own;
        if (anchoring == Anchoring::keep_step) anchor(i, j) = own - anchor(i, j);
        if (anchoring == Anchoring::rewind) x(i, j) = anchor(i, j);
        if (saves) saved(i, j) = own;
        if (restores) x(i, j) = saved(i, j);
    }
};

/// One of two vectors that add up to x: each element goes to one of them at random.
template <class T>
struct TakeHalf : Columns {
    Elements<const T> x;
    Elements<T> half;
    Index first_row;
    bool first;

    KRYLITH_FUNCTION bool begin(Index j) const { return test(j).awaits_halves(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        half(i, j) = (scramble(first_row + i) >> 63 == 0) == first ? x(i, j) : Number<T>(0);
    }
};

template <class T>
struct MeasureHalves : Columns {
    Elements<const T> r;

    KRYLITH_FUNCTION bool begin(Index j) const { return test(j).awaits_halves(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(r(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        test(j).compare_halves(sum.root());
    }
};

/// The columns that await a probe: for the floor under a stalled solve, or else to be confirmed.
struct Probed : Columns {
    bool for_floor;

    KRYLITH_FUNCTION bool awaits_probe(Index j) const {
        return for_floor ? test(j).stalled() : test(j).unconfirmed();
    }
};

/// x times random weights between -1 and 1.
template <class T>
struct MakeProbe : Probed {
    Elements<const T> x;
    Elements<T> probe;
    Index first_row, seed = 0;
    double least_size = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        seed = (Index{test(j).probes()} << 40) + first_row;
        // Subnormal numbers lie as far apart as the least normal ones.
        least_size = for_floor ? test(j).least_normal() : 0;
        return awaits_probe(j);
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const double weight = static_cast<double>(scramble(i + seed) >> 40) * 0x1p-23 - 1;
        const Wide<T> own = widen(x(i, j));
        const bool is_tiny = std::fabs(real(own)) + std::fabs(imag(own)) < least_size;
        probe(i, j) = Number<T>((is_tiny ? Wide<T>(least_size) : own) * weight);
    }
};

template <class T>
struct MeasureProbe : Probed {
    Elements<const T> image;

    KRYLITH_FUNCTION bool begin(Index j) const { return awaits_probe(j); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(image(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        for_floor ? test(j).measure_floor(sum.root()) : test(j).confirm(sum.root());
    }
};

}  // namespace krylith::detail::verdicts
