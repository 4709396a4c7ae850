#include "solvers/multigrid/smoothers.hpp"

#include <krylith/algebra.hpp>

#include "vectors/blend.hpp"

namespace krylith::detail {
namespace {

/// Smoothing damps the eigenvalues down to the largest over this. An unsymmetric matrix has them
/// off the real axis, where a polynomial for a wider range would grow.
constexpr double hermitian_ratio = 5, outliers_ratio = 12, general_ratio = 3;
constexpr int power_steps = 10;

template <Scalar T>
class ChebyshevSmoother final : public Smoother<T> {
public:
    ChebyshevSmoother(const Operator<T>& A, MultiVector<T> scaling, bool hermitian,
                      bool has_outliers, std::optional<int> steps)
        : asked_steps_(steps),
          hermitian_(hermitian),
          reaches_far_(has_outliers && steps.value_or(3) >= 3),
          iteration_(A, std::move(scaling), ratio()) {}

    void smooth(Stage /*stage*/, Op op, const View<const T>& b, Iterate<T>& x) override {
        oriented(op).run(b, x.current, x.spare, steps(), x.is_zero);
        for (int step = 0; step < steps(); ++step) x.swap();
    }
    Relaxer<T>& relaxer(Op op) override { return oriented(op).relax; }
    void refresh(const View<const T>& scalings, bool hermitian) override {
        hermitian_ = hermitian;
        iteration_.update(scalings, ratio());
    }
    std::string describe() const override {
        return text(steps(), " Chebyshev steps on ", hermitian_ ? "Jacobi" : "l1-Jacobi",
                    " before and after");
    }
    std::size_t bytes() const override { return iteration_.bytes(); }

private:
    double ratio() const {
        return !hermitian_ ? general_ratio : reaches_far_ ? outliers_ratio : hermitian_ratio;
    }
    int steps() const { return asked_steps_.value_or(!hermitian_ ? 4 : reaches_far_ ? 3 : 2); }
    ChebyshevSteps<T>& oriented(Op op) {
        return op == Op::none ? iteration_ : iteration_.adjoint();
    }

    std::optional<int> asked_steps_;
    bool hermitian_, reaches_far_;
    ChebyshevSteps<T> iteration_;
};

/// A smoother with a relaxer for A, and one for its adjoint.
template <Scalar T>
class TwoWaySmoother : public Smoother<T> {
public:
    explicit TwoWaySmoother(const Operator<T>& A) : plain_(A), adjoint_(adjoint_view(A)) {}
    Relaxer<T>& relaxer(Op op) final { return op == Op::none ? plain_ : adjoint_; }

private:
    Relaxer<T> plain_, adjoint_;
};

/// Manteuffel, Ruge and Southworth, "Nonsymmetric algebraic multigrid based on local approximate
/// ideal restriction", 2018: with convection, it is the fine points that need smoothing most.
template <Scalar T>
class PointSmoother final : public TwoWaySmoother<T> {
public:
    PointSmoother(const Operator<T>& A, MultiVector<T> scalings, int steps)
        : TwoWaySmoother<T>(A), steps_(steps), scalings_(std::move(scalings)) {}

    void smooth(Stage stage, Op op, const View<const T>& b, Iterate<T>& x) override {
        const View<T> scalings = op == Op::none || !is_complex<T> ? scalings_ : *conjugates_;
        for (int sweep = 0; sweep < sweeps(op == Op::none ? stage : other(stage)); ++sweep) {
            const Relaxation<T> jacobi{.d = kernels::numbers(scalings.column(sweep % 2).data()),
                                       .gamma = 1};
            x.is_zero ? Relaxer<T>::from_zero(jacobi, b, x.spare)
                      : this->relaxer(op)(jacobi, b, x.current, x.spare);
            x.swap();
        }
    }
    void prepare(Op op, Index columns) override {
        this->relaxer(op).prepare(columns);
        if (op != Op::none && is_complex<T> && !conjugates_)
            Blending<T>::conjugate(conjugates_.emplace(clone(scalings_)));
    }
    void refresh(const View<const T>& scalings, bool /*hermitian*/) override {
        copy(scalings, scalings_);
        if (!conjugates_) return;
        copy(scalings, *conjugates_);
        Blending<T>::conjugate(*conjugates_);
    }
    std::string describe() const override {
        return text("Jacobi sweeps on the fine and the coarse points in turn, ",
                    sweeps(Stage::before), " before and ", sweeps(Stage::after), " after");
    }
    std::size_t bytes() const override {
        return (conjugates_ ? 4 : 2) * static_cast<std::size_t>(scalings_.rows()) * sizeof(T);
    }

private:
    static Stage other(Stage stage) {
        return stage == Stage::before ? Stage::after : Stage::before;
    }
    /// Odd, so that each stage begins and ends with the fine points.
    int sweeps(Stage stage) const { return 2 * steps_ + (stage == Stage::before ? -1 : 1); }

    int steps_;
    MultiVector<T> scalings_;
    std::optional<MultiVector<T>> conjugates_;
};

template <Scalar T>
class GivenSmoother final : public TwoWaySmoother<T> {
public:
    GivenSmoother(const Operator<T>& A, const Operator<T>& S, int steps)
        : TwoWaySmoother<T>(A), S_(S), steps_(steps), damping_(A.device(), 1) {
        find_damping(A);
    }

    void smooth(Stage /*stage*/, Op op, const View<const T>& b, Iterate<T>& x) override {
        for (int step = 0; step < steps_; ++step) {
            if (x.is_zero) {
                S_.apply(damping_, b, 0, x.current, op);
            } else {
                this->relaxer(op)({}, b, x.current, x.spare);
                S_.apply(damping_, x.spare, 1, x.current, op);
            }
            x.is_zero = false;
        }
    }
    void prepare(Op op, Index columns) override {
        this->relaxer(op).prepare(columns);
        S_.prepare(op, columns);
    }
    void refresh(const View<const T>& /*scalings*/, bool /*hermitian*/) override {
        S_.refresh();
        find_damping(this->relaxer(Op::none).matrix());
    }
    bool replayable() const override { return S_.impl().replayable(); }
    std::string describe() const override {
        return text(steps_, steps_ == 1 ? " step of " : " steps of ", name_of(S_),
                    " before and after");
    }
    std::size_t bytes() const override { return S_.stored_bytes(); }

private:
    /// By the power method on S A, which comes out a little low.
    void find_damping(const Operator<T>& A) {
        MultiVector<T> v(A.range()), image(A.range());
        Algebra<T>::fill_randomly(v);
        Real<T> radius = norm(v)[0];
        for (int step = 0; step < power_steps && radius > 0 && std::isfinite(radius); ++step) {
            A.apply(1 / radius, v, 0, image);
            S_.apply(image, v);
            radius = norm(v)[0];
        }
        constexpr auto most = static_cast<Real<T>>(1.3);
        fill(damping_, radius > most && std::isfinite(radius) ? most / radius : 1);
    }

    Operator<T> S_;
    int steps_;
    /// On the device, so that a recorded cycle follows a refresh.
    MultiVector<T> damping_;
};

}  // namespace

template <Scalar T>
auto Smoothers<T>::chebyshev(const Operator<T>& A, MultiVector<T> scaling, bool hermitian,
                             bool has_outliers, std::optional<int> steps) -> Pointer {
    return std::make_unique<ChebyshevSmoother<T>>(A, std::move(scaling), hermitian, has_outliers,
                                                  steps);
}

template <Scalar T>
auto Smoothers<T>::by_points(const Operator<T>& A, MultiVector<T> scalings, int steps) -> Pointer {
    return std::make_unique<PointSmoother<T>>(A, std::move(scalings), steps);
}

template <Scalar T>
auto Smoothers<T>::given(const Operator<T>& A, const Operator<T>& S, std::optional<int> steps)
    -> Pointer {
    return std::make_unique<GivenSmoother<T>>(A, S, steps.value_or(1));
}

KRYLITH_INSTANTIATE_CLASS(Smoothers);

}  // namespace krylith::detail
