#pragma once

#include "solvers/spectrum/search_space.hpp"

namespace krylith::detail {

struct PairRule {
    double rtol, atol;
    Index max_iterations;
    std::function<bool(const Progress&)> monitor{};
};

/// Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
/// conjugate gradient method", 2001. A pair that has converged is locked softly: it gets no new
/// directions, but stays in the Rayleigh-Ritz step.
template <Scalar T>
class Lobpcg {
public:
    /// `count` pairs are wanted, and the block has `width` vectors.
    Lobpcg(const Pencil<T>& pencil, Focus<T>& focus, Index count, Index width,
           std::optional<MultiVector<T>> constraints, PairRule rule);

    /// Empty once a Ritz value lies below `least`.
    std::optional<EigenReport> run(const View<const T>& guesses, double least);
    /// After that, in the order of the report.
    void copy_vectors(const View<T>& x);

private:
    /// What is known of one Ritz vector.
    struct Pair {
        double value = NAN;
        /// The lengths of its residual and of M x, and of the residual that the iteration works on.
        double residual = HUGE_VAL, mass = 1, search_residual = HUGE_VAL;
        /// The size of the terms that its residual is the sum of.
        double terms = 0;
        /// The least residual so far, the value then, and when either last moved.
        double best = HUGE_VAL, marked_value = NAN;
        Index moved_at = 0;
    };

    bool start(const View<const T>& guesses);
    /// Leaves the residuals in the first spare set. Only `afresh` are they true ones.
    void measure(bool afresh);
    void note_progress();
    bool iterate();

    double size_of(const Pair& pair) const;
    double floor_of(const Pair& pair) const { return 8 * Pencil<T>::epsilon * size_of(pair); }
    bool meets_rule(const Pair& pair) const;
    bool is_at_floor(const Pair& pair) const;
    bool is_settled(const Pair& pair) const { return meets_rule(pair) || is_at_floor(pair); }
    bool has_all_wanted() const;
    bool has_clear_border() const;
    bool has_stalled() const;
    double noise_in_value(const Pair& pair) const;
    bool is_noise(const Pair& pair) const { return std::abs(pair.value) <= noise_in_value(pair); }
    bool may_call_zero() const;
    PairReport verdict(const Pair& pair, Status unfinished) const;
    void record(EigenReport& report, Status unfinished);

    const Pencil<T>& pencil_;
    Focus<T>& focus_;
    Index count_, width_;
    PairRule rule_;
    SearchSpace<T> space_;
    /// Random factors that keep a product's terms from cancelling.
    MultiVector<T> signs_;
    std::vector<Pair> pairs_;
    std::vector<Index> order_;
    Index iteration_ = 0;
};

}  // namespace krylith::detail
