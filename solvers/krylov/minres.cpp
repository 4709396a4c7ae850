// Paige and Saunders, "Solution of sparse indefinite systems of linear equations", 1975. With a
// preconditioner their estimate is not the 2-norm, so r itself is carried along (Choi, "Iterative
// methods for singular linear equations and least-squares problems", 2006).

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::minres {

using namespace kernels;

namespace {

struct Lanczos {
    /// -1 while the first vector is made.
    Index steps;
    /// -1 for a negative definite preconditioner, whose negative is then used.
    double sign;
    double alpha, beta, cosine, sine, delta_bar, next_epsilon, phi_bar, start_norm;
    /// The newest column of the triangular factor, and the step along its direction.
    double epsilon, delta, gamma, phi;
    /// <z_k, v_(k-1)>, which is 0 but for rounding.
    double overlap;
    /// Of any column of the tridiagonal matrix: an estimate of the operator's norm.
    double largest_norm;
    /// <w_k, w_k>, <w_k, w_(k-1)> and <w_(k-1), w_(k-1)>, times that norm squared.
    double ww[3];
    /// How far rounding may have moved the true residual from r.
    double drift;

    /// The error of a step grows with the square of the condition (Sleijpen, van der Vorst and
    /// Modersitzki, "Differences in the effects of rounding errors in Krylov solvers for symmetric
    /// indefinite linear systems", 2000).
    KRYLITH_FUNCTION void add_drift(double unit) {
        const double own = largest_norm / gamma, a = delta / gamma, b = epsilon / gamma;
        const double newest = own * own + a * a * ww[0] + 2 * a * b * ww[1] + b * b * ww[2];
        ww[1] = -a * ww[0] - b * ww[1];
        ww[2] = ww[0];
        ww[0] = newest;
        drift = std::hypot(drift, unit * newest * phi);
    }
};

/// What every pass holds. z = M v, and `mq` is M q, or q itself where M is diagonal.
template <class T>
struct Vectors {
    Column* columns;
    Lanczos* states;
    Diagonal<T> diagonal;
    bool folded;
    Elements<T> r, z, q, mq, dots, x, v_pairs, w_pairs;

    /// Only the last two of each are kept.
    KRYLITH_FUNCTION Number<T>& v(Index i, Index k, Index j) const {
        return v_pairs(i, 2 * j + (k & 1));
    }
    KRYLITH_FUNCTION Number<T>& w(Index i, Index k, Index j) const {
        return w_pairs(i, 2 * j + (k & 1));
    }

    /// Takes <q, M q>, the next beta squared, and rotates it into the triangular factor.
    KRYLITH_FUNCTION void rotate(Index j, double beta_squared) const {
        Lanczos& s = states[j];
        Column& column = columns[j];
        if (!is_finite(beta_squared)) return column.end_cycle(Status::non_finite);
        if (s.steps < 0) s.sign = beta_squared < 0 ? -1 : 1;
        beta_squared *= s.sign;
        if (beta_squared < 0 || (beta_squared == 0 && s.steps < 0))
            return column.end_cycle(Status::indefinite_preconditioner);
        const double beta = s.beta = std::sqrt(beta_squared);
        if (s.steps < 0) {
            s.start_norm = s.phi_bar = beta;
            return;
        }
        const double gamma_bar = s.sine * s.delta_bar - s.cosine * s.alpha;
        s.epsilon = s.next_epsilon;
        s.delta = s.cosine * s.delta_bar + s.sine * s.alpha;
        s.next_epsilon = s.sine * beta;
        s.delta_bar = -s.cosine * beta;
        s.largest_norm = std::fmax(s.largest_norm, std::hypot(s.alpha, beta));
        // |A r| / |r|: once r lies in the null space, further steps only blow x up.
        if (std::hypot(gamma_bar, s.delta_bar) <= 64 * column.epsilon() * s.largest_norm)
            return column.end_cycle(Status::breakdown);
        s.gamma = std::hypot(gamma_bar, beta);
        s.cosine = gamma_bar / s.gamma;
        s.sine = beta / s.gamma;
        s.phi = s.cosine * s.phi_bar;
        s.phi_bar *= s.sine;
        s.add_drift(column.epsilon());
        if (s.drift > 1 * s.start_norm) column.end_cycle(Status::breakdown);
    }
};

/// q = r / scale, and all else 0
template <class T>
struct Start : Vectors<T> {
    KRYLITH_FUNCTION bool begin(Index j) const { return this->columns[j].iterating(); }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        const Number<T> q = this->q(i, j) = times(this->r(i, j), 1 / this->columns[j].scale());
        this->z(i, j) = this->v(i, 1, j) = this->w(i, 0, j) = this->w(i, 1, j) = 0;
        return real(inner(q, this->diagonal(i, q)));
    }
    KRYLITH_FUNCTION void finish(Index j, double beta_squared) const {
        this->states[j] = {};
        this->states[j].steps = -1;
        this->states[j].cosine = -1;
        this->states[j].gamma = 1;
        if (this->folded) this->rotate(j, beta_squared);
    }
};

/// q = A z - alpha v_k - beta v_(k-1), <q, M q>
template <class T>
struct Orthogonalise : Vectors<T> {
    Index k = 0;
    double alpha = 0, beta = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        const Lanczos& s = this->states[j];
        k = s.steps;
        beta = s.beta;
        alpha = real(this->dots(0, j)) - beta * s.overlap;
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        const auto q = Number<T>(widen(this->q(i, j)) - widen(this->v(i, k - 1, j)) * beta -
                                 widen(this->v(i, k, j)) * alpha);
        const double term = real(inner(q, this->diagonal(i, q)));
        this->q(i, j) = q;
        return term;
    }
    KRYLITH_FUNCTION void finish(Index j, double beta_squared) const {
        this->states[j].alpha = alpha;
        if (this->folded) this->rotate(j, beta_squared);
    }
};

template <class T>
struct Rotate : Vectors<T> {
    KRYLITH_FUNCTION void operator()(Index j) const {
        if (this->columns[j].iterating()) this->rotate(j, real(this->dots(0, j)));
    }
};

/// w_k = (z - delta w_(k-1) - epsilon w_(k-2)) / gamma, x += phi w_k, v_(k+1) = q / beta,
/// z = M v_(k+1), r = sine^2 r - cosine phi_bar v_(k+1)
template <class T>
struct Advance : Vectors<T> {
    Lanczos s{};
    double step = 0, inverse_beta = 0, inverse_gamma = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        s = this->states[j];
        step = s.phi * this->columns[j].scale();
        inverse_beta = s.beta == 0 ? 0 : 1 / s.beta;
        inverse_gamma = 1 / s.gamma;
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION Sums<double, 2> operator()(Index i, Index j) const {
        const Index k = s.steps;
        const Wide<T> w = (widen(this->z(i, j)) - widen(this->w(i, k - 1, j)) * s.delta -
                           widen(this->w(i, k, j)) * s.epsilon) *
                          inverse_gamma;
        const Number<T> v = times(this->q(i, j), inverse_beta), earlier = this->v(i, k, j);
        const Number<T> z = this->diagonal(i, times(this->mq(i, j), s.sign * inverse_beta));
        const Number<T> r = times(this->r(i, j), s.sine * s.sine) - times(v, s.cosine * s.phi_bar);
        this->x(i, j) += Number<T>(w * step);
        this->w(i, k, j) = Number<T>(w);
        this->v(i, k + 1, j) = v;
        this->z(i, j) = z;
        this->r(i, j) = r;
        return {magnitude_squared(r), real(inner(z, earlier))};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sums<double, 2>& sums) const {
        this->states[j].overlap = sums[1];
        if (++this->states[j].steps > 0)
            this->columns[j].count_iteration(std::sqrt(sums[0]), s.phi_bar);
    }
};

template <Scalar T>
class MinresMethod final : public Method<T> {
public:
    explicit MinresMethod(const System<T>& system)
        : z_(system.make_vectors()),
          q_(system.make_vectors()),
          mq_(system.make_vectors(system.preconditioner ? 1 : 0)),
          dots_(system.make_scalars()),
          v_(system.make_vectors(2)),
          w_(system.make_vectors(2)),
          states_(system.device(), system.count) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        const Vectors<T> vectors{system.columns,
                                 states_.data(),
                                 system.diagonal,
                                 !M,
                                 system.r,
                                 z_,
                                 q_,
                                 M ? mq_ : q_,
                                 dots_,
                                 x,
                                 v_,
                                 w_};
        const auto advance = [&] {
            if (M) {
                M->apply_and_dot(q_, mq_, q_, dots_);
                for_each(system.device(), system.count, Rotate<T>{vectors});
            }
            reduce(system.space, system.count, Advance<T>{vectors});
        };
        const auto iteration = [&] {
            system.A.apply_and_dot(z_, q_, z_, dots_);
            reduce(system.space, system.count, Orthogonalise<T>{vectors});
            advance();
        };
        reduce(system.space, system.count, Start<T>{vectors});
        advance();
        system.iterate(iteration);
    }

private:
    MultiVector<T> z_, q_, mq_, dots_, v_, w_;
    Array<Lanczos> states_;
};

}  // namespace
}  // namespace detail::minres

template <Scalar T>
std::unique_ptr<kernels::Method<T>> Minres<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::minres::MinresMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(Minres);

}  // namespace krylith
