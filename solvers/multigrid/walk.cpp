#include "solvers/multigrid/walk.hpp"

#include <krylith/algebra.hpp>

namespace krylith::detail {
namespace {

/// Each of two visits is stretched by this factor, since coarse corrections fall short. Below 2
/// the cycle stays definite.
constexpr double stretch_of_two = 1.3;
/// The same for a single visit. A vector that all levels hold is stretched by each of them, and a
/// cycle must still reduce it by itself.
constexpr double stretch_of_one = 1.1, stretch_above_two = 1.15, most_whole_stretch = 1.62;
/// Second visits may make a cycle this many times as dear. Those to the top levels gain the most.
constexpr double most_added_cost = 1.5;
/// A pass on a GPU costs as much as this many entries, however small its level is.
constexpr double entries_of_a_launch = 1e6;

/// A level's row-major vectors as one column, which an elementwise pass reads in order.
template <Scalar T>
View<T> in_one_run(const View<T>& x) {
    if (x.row_stride() == 1) return x;
    return {Unchecked{}, x.device(), x.data(), x.rows() * x.cols(), 1, 1, x.rows() * x.cols()};
}

template <Scalar T>
class Walk {
public:
    Walk(std::deque<Level<T>>& levels, Op op, bool hermitian)
        : levels_(levels), op_(op), hermitian_(hermitian) {}

    /// Improves x on level l.
    void visit(std::size_t l, const View<const T>& b, Iterate<T>& x) const {
        Level<T>& level = levels_[l];
        if (level.solver) return level.solver->apply(b, x.current, op_);
        level.smoother->smooth(Stage::before, op_, b, x);
        if (level.P) correct(l, b, x);
        level.smoother->smooth(Stage::after, op_, b, x);
    }

private:
    void correct(std::size_t l, const View<const T>& b, Iterate<T>& x) const {
        Level<T>&level = levels_[l], &next = levels_[l + 1];
        const bool is_flipped = op_ != Op::none && level.is_oblique;
        const Op op = is_flipped ? Op::adjoint : Op::none;
        const View<T> coarse_b = next.work(b.cols(), 2);
        Iterate<T> coarse{next.work(b.cols(), 0), next.work(b.cols(), 1)};

        level.smoother->relaxer(op_)({}, b, x.current, x.spare);
        (is_flipped ? *level.P : *level.R).apply(x.spare, coarse_b, op);
        visit(l + 1, coarse_b, coarse);
        double factor = hermitian_ ? next.gain : 1;
        if (next.visits > 1) {
            // These two factors make the pair of visits leave (1 - stretch B A)^2 of the error.
            const double stretch = hermitian_ ? stretch_of_two : 1;
            if (stretch != 1)
                scale(static_cast<Real<T>>(stretch / (2 - stretch)), in_one_run(coarse.current));
            visit(l + 1, coarse_b, coarse);
            factor *= stretch * (2 - stretch);
        }
        (is_flipped ? *level.R : *level.P)
            .apply(static_cast<Real<T>>(factor), coarse.current, 1, x.current, op);
    }

    std::deque<Level<T>>& levels_;
    Op op_;
    bool hermitian_;
};

/// In entries read, for one cycle.
template <Scalar T>
double cost_of_cycle(const std::deque<Level<T>>& levels) {
    double cost = 0, visits = 1;
    for (const Level<T>& level : levels) {
        visits *= level.visits;
        const double pass = static_cast<double>(level.A.entries()) + entries_of_a_launch;
        cost += visits * (level.solver ? entries_of_a_launch : pass);
    }
    return cost;
}

}  // namespace

template <Scalar T>
View<T> Level<T>::work(Index columns, Index set) {
    View<T> plain = vectors.get(columns, set);
    if (columns < 4 || !has_free_layout || A.is_distributed() ||
        !storage_of(A.block()).favours_row_major())
        return plain;
    return {Unchecked{}, plain.device(), plain.data(), plain.rows(), columns, columns, 1};
}

template <Scalar T>
void Walking<T>::visit_twice(Levels& levels, bool at_any_cost) {
    const double budget = most_added_cost * cost_of_cycle(levels);
    for (std::size_t l = 1; l < levels.size() && !levels[l].solver; ++l) {
        levels[l].visits = 2;
        if (at_any_cost || cost_of_cycle(levels) <= budget) continue;
        levels[l].visits = 1;
        return;
    }
}

template <Scalar T>
void Walking<T>::stretch_visits(Levels& levels) {
    // Two visits bound what the levels below them give, and diverge if that is much too large.
    if (levels.size() > 1 && levels[1].visits > 1) {
        levels[1].gain = stretch_above_two;
        return;
    }
    const auto coarse_levels = static_cast<double>(levels.size() - 1);
    for (Level<T>& level : levels)
        level.gain = std::min(stretch_of_one, std::pow(most_whole_stretch, 1 / coarse_levels));
}

template <Scalar T>
void Walking<T>::prepare(Levels& levels, Op op, Index columns) {
    for (Level<T>& level : levels) {
        level.vectors.reserve(columns);
        level.solver ? level.solver->prepare(op, columns) : level.smoother->prepare(op, columns);
        if (!level.P) continue;
        for (const SystemMatrix<T>& transfer : {*level.P, *level.R})
            transfer.prepare(level.is_oblique ? op : Op::none, columns);
    }
}

template <Scalar T>
void Walking<T>::run(Levels& levels, Op op, bool hermitian, const View<const T>& b,
                     const View<T>& x) {
    Iterate<T> iterate{x, levels.front().work(b.cols(), 0)};
    Walk<T>(levels, op, hermitian).visit(0, b, iterate);
}

KRYLITH_INSTANTIATE_CLASS(Level);
KRYLITH_INSTANTIATE_CLASS(Walking);

}  // namespace krylith::detail
