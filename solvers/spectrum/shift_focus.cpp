// Ericsson and Ruhe, "The spectral transformation Lanczos method for the numerical solution of
// large sparse generalized symmetric eigenvalue problems", 1980: the eigenvalues nearest to a shift
// are the largest of (A - shift M)^-1 M.

#include <chrono>

#include <krylith/solve.hpp>

#include "solvers/krylov/outcome.hpp"
#include "solvers/spectrum/focus.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
class ShiftFocus final : public Focus<T> {
    static constexpr double epsilon = Pencil<T>::epsilon;
    static constexpr int most_moves = 4;

public:
    ShiftFocus(const Pencil<T>& pencil, double shift, const Config& config, Inputs inputs,
               Index count, double rtol)
        : pencil_(pencil),
          shift_(shift),
          config_(as_solver(config)),
          inputs_(std::move(inputs)),
          count_(count) {
        // The pairs get their own verdict, so the solves need no estimate of their error.
        const double digits = std::round(-std::log10(std::clamp(rtol / 1000, 100 * epsilon, 1e-4)));
        if (!config_.value("rtol")) config_ = config_.with_value("rtol", 1 / std::pow(10, digits));
        if (!config_.value("etol")) config_ = config_.with_value("etol", 0.0);
        // A zero matrix has no size by which to move a shift of zero.
        if (shift == 0 && pencil.usual_size == 0) offset_ = 1;
        set_up();
    }

    bool inverts() const override { return true; }
    void apply(const View<const T>& /*x*/, const View<const T>& Mx, const View<T>& y) override {
        while (true) {
            fill(y, 0);
            last_ = solver_.value().solve(Mx, y);
            setting_up_ += std::chrono::duration<double>(last_.setup_seconds);
            if (is_solved(last_.status) || last_.residual_floor > 0 || last_.residual < 1e-3) break;
            // The shift may be an eigenvalue, but only the first solve can start over.
            if (has_solved_ || moves_ == 2) throw NotConverged(last_);
            move_by(std::max(100 * offset_,
                             std::sqrt(epsilon) * (std::abs(shift_) + pencil_.usual_size / 100)));
        }
        has_solved_ = true;
    }
    double rank(double value) const override { return std::abs(1 / value - offset_); }
    bool has_two_sides() const override { return true; }

    /// An eigenvalue far nearer than the others would leave those few digits.
    bool review(const Outset& now) override {
        const double nearest = std::abs(now.ritz_values.front()),
                     next = std::abs(
                         now.ritz_values[std::min(count_, std::ssize(now.ritz_values) - 1)]);
        const double allowed = std::max(300.0, std::pow(epsilon, -0.3));
        if (moves_ >= most_moves || !(nearest > allowed * next) || next == 0) return false;
        move_by(offset_ + 10 / (allowed * next));
        return true;
    }
    void tell(EigenReport& report) const override {
        report.config = last_.config;
        report.reason = last_.reason;
        if (offset_ != 0)
            report.reason +=
                text("; the shift is nearly an eigenvalue, so the solves lower it by ", offset_);
        report.setup_seconds += setting_up_.count();
        if (const auto M = solver_.value().preconditioner()) report.warnings = Tree::warnings(*M);
    }

private:
    void move_by(double offset) {
        offset_ = offset;
        ++moves_;
        set_up();
    }
    void set_up() {
        const auto began = std::chrono::steady_clock::now();
        solver_.reset();
        solver_ = build(pencil_.shifted(shift_ - offset_), config_, inputs_);
        setting_up_ += std::chrono::steady_clock::now() - began;
    }

    const Pencil<T>& pencil_;
    /// The solves are with a shift that is lower by the offset.
    double shift_, offset_ = 0;
    Config config_;
    Inputs inputs_;
    Index count_;
    std::optional<Solver<T>> solver_;
    Report last_;
    int moves_ = 0;
    bool has_solved_ = false;
    std::chrono::duration<double> setting_up_{};
};

}  // namespace

template <Scalar T>
std::unique_ptr<Focus<T>> focus_on_shift(const Pencil<T>& pencil, double shift,
                                         const Config& config, const Inputs& inputs, Index count,
                                         double rtol) {
    return std::make_unique<ShiftFocus<T>>(pencil, shift, config, inputs, count, rtol);
}

#define KRYLITH_INSTANTIATE(T)                                                                 \
    template std::unique_ptr<Focus<T>> focus_on_shift(const Pencil<T>&, double, const Config&, \
                                                      const Inputs&, Index, double);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
