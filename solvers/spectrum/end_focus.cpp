// A preconditioner for the lowest eigenvalues approximates the inverse of A - shift M, with a shift
// just below them. That is 0 for most stiffness matrices. Otherwise the Ritz values show where it
// lies. The highest are the lowest of -A, so here all values carry the `side` as a factor.

#include <chrono>

#include <krylith/lapack.hpp>

#include "solvers/auto/plan.hpp"
#include "solvers/config/building.hpp"
#include "solvers/spectrum/focus.hpp"

namespace krylith::detail {
namespace {

/// After so many iterations the shift is first looked at again, and then at each doubling.
constexpr Index first_review = 20;
/// An iteration costs about so many of CG's, for as many columns.
constexpr Index dearer_than_cg = 3;
/// A new preconditioner must prove definite in so many applications.
constexpr int probation = 4;

template <Scalar T>
class EndFocus final : public Focus<T> {
public:
    EndFocus(const Pencil<T>& pencil, Spectrum which, Config config, Inputs inputs, Index width)
        : pencil_(pencil),
          side_(which == Spectrum::lowest    ? 1
                : which == Spectrum::highest ? -1
                                             : 0),
          asked_(std::move(config)),
          inputs_(std::move(inputs)),
          width_(width),
          adapts_(side_ != 0 && pencil.has_entries() && !has_given(asked_) &&
                  asked_.kind() != "none") {
        if (asked_ != Config())
            choose(pencil.A, Config("fgmres").with_child("pc", asked_), inputs_);
        if (!adapts_ && asked_ != Config()) {
            take(asked_, pencil.A);
            reason_ = "as asked";
            return;
        }
        go_plain();
        // A singular matrix has factors only with a shift.
        if (adapts_ && pencil.sign_of_diagonal() == side_ && !set_up_at(0))
            set_up_at(-least_margin());
    }

    void apply(const View<const T>& x, const View<const T>& /*Mx*/, const View<T>& y) override {
        pencil_.A.apply(x, y);
    }
    double rank(double value) const override {
        return side_ != 0 ? side_ * value : -std::abs(value);
    }
    bool has_two_sides() const override { return side_ == 0; }

    void precondition(const View<const T>& r, const View<T>& w) override {
        if (!preconditioner_) return copy(r, w);
        const ProductScope scope;
        preconditioner_->apply(r, w);
        if (!shift_ || ++uses_ > probation) return;
        const auto is_positive = [](T product) { return std::real(product) > 0; };
        if (std::ranges::all_of(dot(r, w), is_positive)) return;
        // Some eigenvalue lies below the shift, and plain iterations will find out how far.
        ceiling_ = *shift_;
        go_plain();
        next_review_ = iteration_ + first_review;
        copy(r, w);
    }

    bool review(const Outset& now) override {
        iteration_ = now.iteration;
        if (!adapts_) return false;
        const double first = side_ * now.ritz_values.front(), last = side_ * now.ritz_values.back(),
                     noise = 1000 * Pencil<T>::epsilon * pencil_.usual_size;
        const double margin =
            std::max({2 * now.radius, (last - first) / 20, noise, least_margin()});
        if (shift_ && first < *shift_ - noise) {
            set_up_below(first, std::max(margin, *shift_ - first));
        } else if (now.iteration >= next_review_) {
            next_review_ = 2 * now.iteration;
            const double top = std::min(first, ceiling_);
            if (!shift_ || last - *shift_ > 4 * (last - top + margin)) set_up_below(top, margin);
        } else if (shift_ && budget_ > 0 && now.iteration > built_at_ + budget_) {
            ++passed_over_;
            budget_ = 0;
            if (!set_up_at(*shift_)) set_up_at(*shift_ - noise);
        }
        return false;
    }

    void tell(EigenReport& report) const override {
        report.config = to_string(config_);
        report.reason = reason_;
        report.setup_seconds += setting_up_.count();
        if (preconditioner_) report.warnings = Tree::warnings(*preconditioner_);
        report.warnings.insert(report.warnings.end(), refusals_.begin(), refusals_.end());
    }

private:
    /// A shift that is nearer to an eigenvalue would drown all other directions in its vector.
    double least_margin() const {
        return 0.01 * std::sqrt(Pencil<T>::epsilon) * pencil_.usual_size;
    }
    void take(const Config& config, const Operator<T>& matrix) {
        const auto began = std::chrono::steady_clock::now();
        preconditioner_ =
            config.kind() == "none"
                ? std::nullopt
                : std::optional(build_with_spare_inputs(matrix, config, inputs_, false));
        config_ = config;
        setting_up_ += std::chrono::steady_clock::now() - began;
    }
    /// Far from any shift, A - shift M is like M.
    void go_plain() {
        const bool scales = pencil_.M && SystemMatrix<T>::of(*pencil_.M);
        take(scales ? "jacobi" : "none", pencil_.M.value_or(pencil_.A));
        shift_.reset();
        reason_ = !pencil_.has_entries() ? "an operator has no entries to look at"
                  : side_ == 0           ? "no preconditioner serves both ends of the spectrum"
                                         : "no shift beyond the wanted eigenvalues was known yet";
    }
    void set_up_below(double value, double margin) {
        for (int tries = 0; tries < 3; ++tries, margin *= 8) {
            if (set_up_at(value - margin)) return;
        }
        if (shift_ && *shift_ > value) go_plain();
    }

    /// Those of `solve` that suit a definite matrix.
    std::vector<Candidate> candidates_for(const Operator<T>& matrix) {
        if (asked_ != Config()) return {{asked_}};
        const SolverPlan plan = make_plan(matrix, {}, inputs_, width_);
        planned_reason_ = plan.reason;
        std::vector<Candidate> list;
        for (const Candidate& own : plan.candidates) {
            const Config pc = !has_factors(own.config)       ? own.config.child("pc")
                              : plan.traits.value().is_dense ? "cholesky"
                                                             : "sparse-cholesky";
            const bool suits = own.config.kind() == "cg" || has_factors(own.config);
            if (suits && std::ranges::count(list, pc, &Candidate::config) == 0)
                list.push_back({pc, has_factors(pc) ? 0 : own.budget / dearer_than_cg});
        }
        return list;
    }
    /// False if the shifted matrix is not definite, or nothing could be built.
    bool set_up_at(double shift) {
        const Operator<T> matrix = pencil_.shifted(side_ * shift, side_);
        const RowStatistics rows = SystemMatrix<T>::of(matrix).value().properties().rows;
        if (rows.negative + rows.zero > 0) return false;
        const std::vector<Candidate> list = candidates_for(matrix);
        for (std::size_t k = std::min(passed_over_, list.size() - 1); k < list.size(); ++k) {
            try {
                take(list[k].config, matrix);
            } catch (const Error& error) {
                if (error.cause() == Error::Cause::singular) return false;
                if (asked_ != Config() || error.kind() == Error::Kind::device ||
                    inputs_.has(error.input()))
                    throw;
                refusals_.push_back(
                    text(to_string(list[k].config), " was refused: ", error.what()));
                passed_over_ = k + 1;
                continue;
            }
            shift_ = shift;
            budget_ = k + 1 < list.size() ? list[k].budget : 0;
            built_at_ = iteration_;
            uses_ = 0;
            reason_ = text(asked_ != Config() ? "as asked" : planned_reason_,
                           passed_over_ > 0 ? "; the first choice did not do" : "",
                           shift != 0 ? text("; it is built with a shift of ", side_ * shift) : "");
            return true;
        }
        return false;
    }

    const Pencil<T>& pencil_;
    /// 0 for both ends.
    int side_;
    Config asked_, config_;
    Inputs inputs_;
    Index width_;
    bool adapts_;
    std::optional<Operator<T>> preconditioner_;
    /// Empty unless the preconditioner is one of a shifted matrix.
    std::optional<double> shift_;
    /// A shift that has proved too high.
    double ceiling_ = HUGE_VAL;
    Index iteration_ = 0, next_review_ = first_review, built_at_ = 0, budget_ = 0;
    int uses_ = 0;
    std::size_t passed_over_ = 0;
    std::string reason_, planned_reason_;
    std::vector<std::string> refusals_;
    std::chrono::duration<double> setting_up_{};
};

}  // namespace

template <Scalar T>
std::unique_ptr<Focus<T>> focus_on_end(const Pencil<T>& pencil, Spectrum which,
                                       const Config& config, const Inputs& inputs, Index width) {
    if (which == Spectrum::largest && pencil.is_surely_semidefinite())
        which = pencil.sign_of_diagonal() > 0 ? Spectrum::highest : Spectrum::lowest;
    return std::make_unique<EndFocus<T>>(pencil, which, config, inputs, width);
}

#define KRYLITH_INSTANTIATE(T)                                                                 \
    template std::unique_ptr<Focus<T>> focus_on_end(const Pencil<T>&, Spectrum, const Config&, \
                                                    const Inputs&, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
