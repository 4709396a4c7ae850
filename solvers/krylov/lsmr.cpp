// Fong and Saunders, "LSMR: an iterative algorithm for sparse least-squares problems", 2011, on
// B = A M. Its directions h are kept multiplied by M, so that they add straight to x.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::lsmr {

using namespace kernels;

namespace {

struct Rotation {
    double length, cosine, sine;

    KRYLITH_FUNCTION Rotation(double a, double b)
        : length(std::hypot(a, b)), cosine(a / length), sine(b / length) {}
};

/// The paper's scalars, with its names.
struct Recurrence {
    bool starting;
    /// u is stored at this length, not at 1, which would take another pass.
    double u_norm;
    double alpha, beta, alpha_bar, zeta, zeta_bar, rho, rho_bar, cosine_bar, sine_bar;
    /// For the estimate of |r|.
    double beta_dot, beta_double_dot, rho_dot, tau_tilde, theta_tilde, r_norm;
    /// h_bar = h - keep_h_bar h_bar, x += step h_bar, h = M v - keep_h h
    double keep_h_bar, step, keep_h;
    /// Of any column of the bidiagonal matrices of this solve, and so at most |B|.
    double b_norm;
    /// Of all but the last diagonal entries of the second triangular factor, and the condition
    /// number that those and the last give.
    double largest_pivot, least_pivot, condition;

    KRYLITH_FUNCTION void start() {
        alpha_bar = alpha;
        zeta_bar = alpha * beta;
        rho = rho_bar = cosine_bar = rho_dot = 1;
        r_norm = beta_double_dot = beta;
        least_pivot = DBL_MAX;
    }
    KRYLITH_FUNCTION void advance() {
        const Rotation first(alpha_bar, beta);
        const double theta = first.sine * alpha, theta_bar = sine_bar * first.length;
        const Rotation second(cosine_bar * first.length, theta), third(rho_dot, theta_bar);
        const double pivot = cosine_bar * first.length;
        condition = std::fmax(largest_pivot, pivot) / std::fmin(least_pivot, pivot);
        largest_pivot = std::fmax(largest_pivot, second.length);
        least_pivot = std::fmin(least_pivot, second.length);
        tau_tilde = (zeta - theta_tilde * tau_tilde) / third.length;
        keep_h_bar = theta_bar / rho * (first.length / rho_bar);
        alpha_bar = first.cosine * alpha;
        rho = first.length;
        rho_bar = second.length;
        cosine_bar = second.cosine;
        sine_bar = second.sine;
        zeta = cosine_bar * zeta_bar;
        zeta_bar *= -sine_bar;
        step = zeta / rho / rho_bar;
        keep_h = theta / rho;

        beta_dot = third.cosine * first.cosine * beta_double_dot - third.sine * beta_dot;
        beta_double_dot *= -first.sine;
        theta_tilde = third.sine * rho_bar;
        rho_dot = third.cosine * rho_bar;
        r_norm = std::hypot(beta_dot - (zeta - theta_tilde * tau_tilde) / rho_dot, beta_double_dot);
    }
};

/// What every pass holds. u and `az` are as long as b, and the others as x. `g` is A^H u, times
/// M^H unless that is diagonal. z is M v, or v itself where M is diagonal, until `Update`.
template <class T>
struct Vectors {
    Column* columns;
    Recurrence* recurrences;
    Diagonal<T> diagonal;
    Elements<T> u, az, g, v, mv, z, h, h_bar, x;
    Recurrence now{};

    KRYLITH_FUNCTION bool begin(Index j) {
        now = recurrences[j];
        return columns[j].iterating();
    }
};

KRYLITH_FUNCTION double inverse_or_zero(double norm) { return norm == 0 ? 0 : 1 / norm; }

/// beta u = r / scale
template <class T>
struct Start : Vectors<T> {
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(this->u(i, j) = times(this->u(i, j), 1 / this->columns[j].scale()));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        Recurrence& recurrence = this->recurrences[j] = {};
        recurrence.starting = true;
        recurrence.beta = recurrence.u_norm = sum.root();
        recurrence.b_norm = this->columns[j].operator_norm();
    }
};

/// beta u = B v - alpha u, stored over alpha so that it stays near 1.
template <class T>
struct NextU : Vectors<T> {
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        const Wide<T> u = widen(this->az(i, j)) * (1 / this->now.alpha) -
                          widen(this->u(i, j)) * (1 / this->now.u_norm);
        return SumOfSquares::of(this->u(i, j) = Number<T>(u));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        Recurrence& recurrence = this->recurrences[j];
        recurrence.u_norm = sum.root();
        recurrence.beta = recurrence.u_norm * recurrence.alpha;
        recurrence.b_norm =
            std::fmax(recurrence.b_norm, std::hypot(recurrence.alpha, recurrence.beta));
    }
};

/// alpha v = B^H u - beta v; then the rotations.
template <class T>
struct NextV : Vectors<T> {
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        Wide<T> v =
            widen(conj(this->diagonal(i, conj(this->g(i, j))))) * inverse_or_zero(this->now.u_norm);
        if (!this->now.starting) v -= widen(this->v(i, j)) * this->now.beta;
        return SumOfSquares::of(this->v(i, j) = Number<T>(v));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        Recurrence& recurrence = this->recurrences[j];
        Column& column = this->columns[j];
        recurrence.alpha = sum.root();
        if (!is_finite(recurrence.alpha)) return column.end_cycle(Status::non_finite);
        if (!recurrence.starting) return recurrence.advance();
        recurrence.start();
        if (recurrence.alpha == 0) column.end_cycle(Status::least_squares);
    }
};

/// v /= alpha, z = M v, and the updates of h_bar, x and h.
template <class T>
struct Update : Vectors<T> {
    double condition_limit;

    KRYLITH_FUNCTION int operator()(Index i, Index j) const {
        const Recurrence& now = this->now;
        const double inverse_alpha = inverse_or_zero(now.alpha);
        const Number<T> z = this->diagonal(i, times(this->mv(i, j), inverse_alpha));
        const Number<T> h = now.starting ? Number<T>(0) : this->h(i, j);
        const Number<T> h_bar = now.starting ? h : h - times(this->h_bar(i, j), now.keep_h_bar);
        this->x(i, j) += times(h_bar, now.step * this->columns[j].scale());
        this->v(i, j) = times(this->v(i, j), inverse_alpha);
        this->z(i, j) = z;
        this->h_bar(i, j) = h_bar;
        this->h(i, j) = z - times(h, now.keep_h);
        return 0;
    }
    KRYLITH_FUNCTION void finish(Index j, int /*nothing*/) const {
        const Recurrence& now = this->now;
        Column& column = this->columns[j];
        this->recurrences[j].starting = false;
        if (now.starting) return;
        const double normal_residual = std::fabs(now.zeta_bar);
        const double share = normal_residual / now.b_norm / now.r_norm;
        column.note_normal(share, now.b_norm);
        column.count_iteration(now.r_norm, normal_residual);
        if (share <= column.normal_goal()) column.end_cycle(Status::least_squares);
        if (condition_limit > 0 && now.condition >= condition_limit)
            column.end_cycle(Status::stopped);
    }
};

template <Scalar T>
class LsmrMethod final : public Method<T> {
public:
    explicit LsmrMethod(const System<T>& system)
        : az_(system.make_vectors()),
          v_(system.A.domain(), system.count),
          g_(zeros_like(v_)),
          z_(zeros_like(v_)),
          h_(zeros_like(v_)),
          h_bar_(zeros_like(v_)),
          recurrences_(system.device(), system.count) {
        recurrences_.clear();
    }

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        const View<T>& u = system.r;
        const Vectors<T> vectors{system.columns,
                                 recurrences_.data(),
                                 system.diagonal,
                                 u,
                                 az_,
                                 g_,
                                 v_,
                                 M ? z_ : v_,
                                 z_,
                                 h_,
                                 h_bar_,
                                 x};
        const auto next_v = [&] {
            system.A.apply(u, M ? z_ : g_, Op::adjoint);
            if (M) M->apply(z_, g_, Op::adjoint);
            reduce(system.A.domain(), system.count, NextV<T>{vectors});
            if (M) M->apply(v_, z_);
            // It sums nothing, so the ranks need not meet.
            reduce(Space(system.device(), system.A.cols()), system.count,
                   Update<T>{vectors, system.options.condition_limit});
        };
        const auto iteration = [&] {
            system.A.apply(z_, az_);
            reduce(system.space, system.count, NextU<T>{vectors});
            next_v();
        };
        reduce(system.space, system.count, Start<T>{vectors});
        next_v();
        system.iterate(iteration);
    }

private:
    MultiVector<T> az_, v_, g_, z_, h_, h_bar_;
    Array<Recurrence> recurrences_;
};

}  // namespace
}  // namespace detail::lsmr

template <Scalar T>
std::unique_ptr<kernels::Method<T>> Lsmr<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::lsmr::LsmrMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(Lsmr);

}  // namespace krylith
