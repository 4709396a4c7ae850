#include "solvers/spectrum/lobpcg.hpp"

#include <algorithm>
#include <iomanip>
#include <numeric>

#include <krylith/interruption.hpp>

namespace krylith::detail {
namespace {

/// The products with the basis are computed anew after so many iterations.
constexpr Index renewal_period = 10;
/// A residual within `near_floor` times its floor has come to rest if it stays for `short_rest`
/// iterations, and one within `far_floor` if it also stays for a third of all. Any other has after
/// `long_rest`.
constexpr double near_floor = 10, far_floor = 300;
constexpr Index short_rest = 20, long_rest = 200;
/// Values count as zero only if the next is so many times what rounding can make of zero.
constexpr double gap_above_zero = 30;

}  // namespace

template <Scalar T>
Lobpcg<T>::Lobpcg(const Pencil<T>& pencil, Focus<T>& focus, Index count, Index width,
                  std::optional<MultiVector<T>> constraints, PairRule rule)
    : pencil_(pencil),
      focus_(focus),
      count_(count),
      width_(width),
      rule_(std::move(rule)),
      space_(pencil, focus, width, std::move(constraints)),
      signs_(pencil.space()),
      pairs_(width) {
    Algebra<T>::fill_randomly(signs_);
    scale(static_cast<Real<T>>(std::sqrt(12.0)), signs_);
}

template <Scalar T>
bool Lobpcg<T>::start(const View<const T>& guesses) {
    const auto lengths = norm(guesses);
    if (!std::ranges::all_of(lengths, [](Real<T> length) { return std::isfinite(length); }))
        refuse("eigenpairs: a first guess in x holds an Inf or a NaN");
    // Constraints and guesses may come from an earlier search. In a repeated eigenvalue's space,
    // they have used up the directions that its random columns had.
    const Index seed =
        (space_.constraint_count() << 32) + 3 * (count_ - std::ranges::count(lengths, 0));
    pencil_.draw(space_.next(width_), seed);
    for (Index j = 0; j < count_; ++j) {
        if (lengths[j] > 0) copy(guesses.column(j), space_.next(width_).column(j));
    }
    if (!space_.add(width_)) return false;
    // Guesses may depend on each other.
    for (Index round = 1; space_.size() < width_; ++round) {
        if (round == 3) refuse_indefinite_mass("it maps too many vectors to zero");
        const Index missing = width_ - space_.size();
        Algebra<T>::fill_randomly(space_.next(missing), seed + round);
        if (!space_.add(missing)) return false;
    }
    return space_.extract({});
}

template <Scalar T>
void Lobpcg<T>::measure(bool afresh) {
    const View<T> x = space_.x(), Mx = space_.masses_of_x(), r = space_.spare(0, width_),
                  other = space_.spare(1, width_),
                  Ax = focus_.inverts() ? space_.spare(2, width_) : space_.images_of_x();
    std::vector<double> values = space_.ritz_values();
    if (afresh) {
        focus_.inverts() ? pencil_.A.apply(x, Ax) : space_.renew();
        if (focus_.inverts() && pencil_.M) pencil_.M->apply(x, Mx);
        const auto energies = dot(x, Ax), masses = dot(x, Mx);
        multiply_elementwise(signs_, x, other);
        pencil_.A.apply(other, r);
        const auto of_A = norm(r);
        if (pencil_.M) pencil_.M->apply(other, r);
        const auto of_M = norm(pencil_.M ? r : other);
        for (Index j = 0; j < width_; ++j) {
            values[j] = static_cast<double>(std::real(energies[j])) / std::real(masses[j]);
            pairs_[j].terms = of_A[j] + std::abs(values[j]) * of_M[j];
        }
    }
    space_.subtract(Ax, Mx, values, r);
    space_.remove_reactions(r);
    const auto residuals = norm(r), masses = pencil_.M ? norm(Mx) : std::vector<Real<T>>(width_, 1);
    if (focus_.inverts()) space_.subtract(space_.images_of_x(), x, space_.ritz_values(), r);
    const auto searched = focus_.inverts() ? norm(r) : residuals;
    const auto lengths = focus_.inverts() && pencil_.M ? norm(x) : masses;
    for (Index j = 0; j < width_; ++j) {
        Pair& pair = pairs_[j];
        pair.value = values[j];
        pair.residual = residuals[j];
        pair.mass = masses[j];
        pair.search_residual = searched[j] / static_cast<double>(lengths[j]);
    }
}

template <Scalar T>
void Lobpcg<T>::note_progress() {
    for (Pair& pair : pairs_) {
        const bool has_moved =
            !(std::abs(pair.value - pair.marked_value) * pair.mass <= 4 * floor_of(pair));
        // A value below the floor of its residual may still be on its way.
        const double gain =
            focus_.inverts() ? 0 : focus_.rank(pair.marked_value) - focus_.rank(pair.value);
        const bool has_gained =
            gain > 0.003 * std::abs(pair.value) && gain * pair.mass > floor_of(pair) / 1e4;
        if (!has_moved && !has_gained && !(pair.residual < 0.7 * pair.best)) continue;
        pair.best = has_moved ? pair.residual : std::min(pair.best, pair.residual);
        pair.marked_value = pair.value;
        pair.moved_at = iteration_;
    }
}

/// A vector may have no large terms at all, as that of an empty row. Rounding in the basis still
/// mixes others into it.
template <Scalar T>
double Lobpcg<T>::size_of(const Pair& pair) const {
    return std::max(pair.terms, pencil_.usual_size * pair.mass);
}

template <Scalar T>
bool Lobpcg<T>::meets_rule(const Pair& pair) const {
    return pair.residual <= std::max(rule_.rtol * std::abs(pair.value) * pair.mass, rule_.atol);
}

template <Scalar T>
bool Lobpcg<T>::is_at_floor(const Pair& pair) const {
    const Index rest = iteration_ - pair.moved_at;
    if (rest < short_rest) return pair.residual <= floor_of(pair);
    if (pair.residual <= (3 * rest < iteration_ ? near_floor : far_floor) * floor_of(pair))
        return true;
    // In an eigenspace that is larger than the block, only the values tell the better vectors from
    // the worse, and they show no more than the square of a residual.
    return std::abs(pair.value - pairs_.back().value) * pair.mass <= floor_of(pair) &&
           pair.residual <= std::sqrt(floor_of(pair) * size_of(pair));
}

template <Scalar T>
bool Lobpcg<T>::has_all_wanted() const {
    return std::all_of(pairs_.begin(), pairs_.begin() + count_,
                       [&](const Pair& pair) { return is_settled(pair); });
}

/// A guess may be an exact eigenvector, and yet not one of those wanted. So the next vector at each
/// end must have come near enough to an eigenvector to show that it belongs beyond the last.
template <Scalar T>
bool Lobpcg<T>::has_clear_border() const {
    const std::vector<double>& values = space_.ritz_values();
    const double last = values[count_ - 1];
    const auto is_clear = [&](Index j) {
        const double gap = focus_.has_two_sides() ? std::abs(last) - std::abs(values[j])
                                                  : std::abs(values[j] - last),
                     spread = focus_.has_two_sides() ? std::abs(last) / 10
                                                     : std::abs(values[j] - values[0]);
        return is_settled(pairs_[j]) ||
               pairs_[j].search_residual <= std::max(gap / 5, spread / 100);
    };
    if (count_ == width_) return true;
    const auto other = std::find_if(values.begin() + count_, values.end(), [&](double value) {
        return focus_.has_two_sides() && (value > 0) != (values[count_] > 0);
    });
    return is_clear(count_) && (other == values.end() || is_clear(other - values.begin()));
}

template <Scalar T>
bool Lobpcg<T>::has_stalled() const {
    const Index watched = has_all_wanted() ? width_ : count_;
    return std::all_of(pairs_.begin(), pairs_.begin() + watched, [&](const Pair& pair) {
        return is_settled(pair) || iteration_ >= pair.moved_at + long_rest;
    });
}

/// False if something is not finite.
template <Scalar T>
bool Lobpcg<T>::iterate() {
    std::vector<Index> active;
    const View<T> r = space_.spare(0, width_), picked = space_.spare(1, width_);
    for (Index j = 0; j < width_; ++j) {
        const Pair& pair = pairs_[j];
        if (is_settled(pair)) continue;
        // A preconditioner in single precision needs them within its range.
        const double length = pair.search_residual * (focus_.inverts() ? 1 : pair.mass);
        axpby(static_cast<Real<T>>(length > 0 ? std::min(1 / length, 1e30) : 0), r.column(j), 0,
              picked.column(std::ssize(active)));
        active.push_back(j);
    }
    const Index count = std::ssize(active);
    focus_.precondition(picked.columns(0, count), space_.next(count));
    const std::optional<Index> added = space_.add(count);
    // Without a new direction, no pair will move again.
    if (added == 0)
        for (Pair& pair : pairs_) pair.moved_at -= long_rest / 2;
    return added && space_.extract(active);
}

template <Scalar T>
double Lobpcg<T>::noise_in_value(const Pair& pair) const {
    // Entries that should cancel are often rounded more than once.
    return (std::same_as<Real<T>, float> ? 2 : 1000) * floor_of(pair) / pair.mass;
}

/// Without a gap above them, they are only the small end of a spectrum that this precision cannot
/// resolve.
template <Scalar T>
bool Lobpcg<T>::may_call_zero() const {
    // In single precision, that is likelier than a null space that fills the block.
    if (std::same_as<Real<T>, float> &&
        std::ranges::all_of(pairs_, [&](const Pair& pair) { return is_noise(pair); }))
        return false;
    return std::ranges::none_of(pairs_, [&](const Pair& pair) {
        return !is_noise(pair) && std::abs(pair.value) < gap_above_zero * noise_in_value(pair);
    });
}

template <Scalar T>
PairReport Lobpcg<T>::verdict(const Pair& pair, Status unfinished) const {
    const double own = std::abs(pair.value) * pair.mass;
    const bool is_zero = own == 0 || (is_noise(pair) && may_call_zero());
    const double unit = is_zero ? size_of(pair) : own;
    PairReport report{unfinished, pair.residual == 0 ? 0 : pair.residual / unit, pair.residual};
    if (unfinished == Status::non_finite) return report;
    if (meets_rule(pair) || (is_zero && is_at_floor(pair))) {
        report.status = Status::converged;
    } else if (is_at_floor(pair)) {
        report.status = Status::stagnation;
        report.residual_floor = std::max(report.residual, floor_of(pair) / unit);
    }
    return report;
}

template <Scalar T>
void Lobpcg<T>::record(EigenReport& report, Status unfinished) {
    // Fresh products may have turned the order of equal values round.
    order_.resize(count_);
    std::iota(order_.begin(), order_.end(), 0);
    if (!focus_.inverts() && unfinished != Status::non_finite)
        std::ranges::stable_sort(order_, {}, [&](Index j) { return focus_.rank(pairs_[j].value); });
    report.values.clear();
    report.pairs.clear();
    report.residual = 0;
    for (const Index j : order_) {
        report.values.push_back(pairs_[j].value);
        report.pairs.push_back(verdict(pairs_[j], unfinished));
        if (!(report.pairs.back().residual <= report.residual))
            report.residual = report.pairs.back().residual;
    }
    report.iterations = iteration_;
    report.value_history.resize(iteration_ + 1);
    report.pair_history.resize(iteration_ + 1);
    report.value_history.back() = report.values;
    report.pair_history.back() = report.pairs;
}

template <Scalar T>
std::optional<EigenReport> Lobpcg<T>::run(const View<const T>& guesses, double least) {
    EigenReport report;
    Status unfinished = Status::iteration_limit;
    bool is_finite = start(guesses), is_fresh = false;
    const auto has_ended = [&] {
        if (has_all_wanted() && has_clear_border()) return true;
        if (unfinished != Status::stopped)
            unfinished = has_stalled() ? Status::stagnation : Status::iteration_limit;
        return unfinished != Status::iteration_limit || iteration_ >= rule_.max_iterations;
    };
    for (; is_finite; ++iteration_) {
        Interruption::poll_active();
        if (space_.ritz_values()[0] < least) return std::nullopt;
        const bool is_due = iteration_ % renewal_period == renewal_period - 1;
        // The first solves have the largest errors, which would stay in the basis.
        if (focus_.inverts() && (is_due || iteration_ == 2)) space_.renew();
        measure(is_fresh = is_due || focus_.inverts());
        note_progress();
        record(report, unfinished);
        if (iteration_ > 0 && rule_.monitor && !rule_.monitor({iteration_, report.residual}))
            unfinished = Status::stopped;
        if (has_ended() && !is_fresh) measure(true);
        if (has_ended()) break;
        if (focus_.review({iteration_, space_.ritz_values(), pairs_[0].search_residual})) {
            space_.renew();
            is_finite = space_.extract({});
        } else {
            is_finite = iterate();
        }
    }
    if (!is_finite) iteration_ = std::max<Index>(iteration_ - 1, 0);
    record(report, is_finite ? unfinished : Status::non_finite);
    focus_.tell(report);
    if (is_finite && has_all_wanted() && !has_clear_border())
        report.warnings.emplace_back(
            "the iteration ended before it had shown that no wanted eigenvalue is missing");
    const auto is_in_doubt = [&](const Pair& pair) { return is_noise(pair) && pair.residual > 0; };
    if (is_finite && std::ranges::all_of(pairs_, is_in_doubt) && !meets_rule(pairs_[0]))
        report.warnings.push_back(
            text("all the eigenvalues that were found are zero within rounding, which is about ",
                 std::setprecision(1), noise_in_value(pairs_[0]),
                 " here; unless A has so many null vectors, this precision cannot resolve them"));
    return report;
}

template <Scalar T>
void Lobpcg<T>::copy_vectors(const View<T>& x) {
    if (space_.width() < count_) return;
    for (Index j = 0; j < count_; ++j) copy(space_.x().column(order_[j]), x.column(j));
}

KRYLITH_INSTANTIATE_CLASS(Lobpcg);

}  // namespace krylith::detail
