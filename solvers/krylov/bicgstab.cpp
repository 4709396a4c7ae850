// Van der Vorst, "Bi-CGSTAB: a fast and smoothly converging variant of Bi-CG for the solution of
// nonsymmetric linear systems", 1992. Preconditioned on the right, so r is the residual of A x = b.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::bicgstab {

using namespace kernels;

namespace {

template <class T>
struct Recurrence {
    Wide<T> rho, alpha, omega, beta;
};

/// What every pass holds. Without a preconditioner, y is p and z is s; s takes the place of r.
template <class T>
struct Vectors {
    Column* columns;
    Recurrence<T>* recurrences;
    Diagonal<T> diagonal;
    Elements<T> r, shadow, p, y, v, z, t, shadow_v;

    KRYLITH_FUNCTION Wide<T> next_alpha(Index j) const {
        return recurrences[j].rho / widen(shadow_v(0, j));
    }
    KRYLITH_FUNCTION bool folds() const { return !diagonal.is_identity(); }
};

/// r /= scale, shadow = r, p = v = 0
template <class T>
struct Start : Vectors<T> {
    double inverse_scale = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        const Column& column = this->columns[j];
        inverse_scale = 1 / column.scale();
        return column.iterating();
    }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        const Number<T> r = times(this->r(i, j), inverse_scale);
        this->r(i, j) = this->shadow(i, j) = r;
        this->p(i, j) = this->v(i, j) = 0;
        return magnitude_squared(r);
    }
    KRYLITH_FUNCTION void finish(Index j, double rho) const {
        this->recurrences[j] = {rho, 0, 0, 0};
    }
};

/// p = r + beta (p - omega v), y = M p
template <class T>
struct UpdateDirection : Vectors<T> {
    Number<T> beta{}, omega{};

    KRYLITH_FUNCTION bool begin(Index j) {
        beta = Number<T>(this->recurrences[j].beta);
        omega = Number<T>(this->recurrences[j].omega);
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Number<T> p = this->r(i, j) + beta * (this->p(i, j) - omega * this->v(i, j));
        if (this->folds()) this->y(i, j) = this->diagonal(i, p);
        this->p(i, j) = p;
    }
};

/// alpha = rho / <shadow, v>, s = r - alpha v, z = M s
template <class T>
struct HalfStep : Vectors<T> {
    Number<T> alpha{};

    KRYLITH_FUNCTION bool begin(Index j) {
        alpha = Number<T>(this->next_alpha(j));
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Number<T> s = this->r(i, j) - alpha * this->v(i, j);
        if (this->folds()) this->z(i, j) = this->diagonal(i, s);
        this->r(i, j) = s;
    }
};

/// omega = <t, s> / <t, t>
template <class T>
struct Stabilise : Vectors<T> {
    struct Sum {
        Wide<T> ts;
        SumOfSquares tt;
        KRYLITH_FUNCTION void operator+=(const Sum& other) {
            ts += other.ts;
            tt += other.tt;
        }
    };

    KRYLITH_FUNCTION bool begin(Index j) const { return this->columns[j].iterating(); }
    KRYLITH_FUNCTION Sum operator()(Index i, Index j) const {
        return {inner(this->t(i, j), this->r(i, j)), SumOfSquares::of(this->t(i, j))};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sum& sum) const {
        Recurrence<T>& recurrence = this->recurrences[j];
        const double t_norm = sum.tt.root();
        recurrence.alpha = this->next_alpha(j);
        recurrence.omega = t_norm == 0 ? Wide<T>(0) : sum.ts / t_norm / t_norm;
        if (!is_finite(this->shadow_v(0, j))) this->columns[j].end_cycle(Status::non_finite);
        if (!is_finite(Number<T>(recurrence.alpha)) || !is_finite(Number<T>(recurrence.omega))) {
            this->columns[j].end_cycle(Status::breakdown);
        }
    }
};

/// x += alpha y + omega z, r = s - omega t, <shadow, r>, <r, r>
template <class T>
struct FullStep : Vectors<T> {
    Elements<T> x;
    Number<T> alpha{}, omega{};
    double scale = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        alpha = Number<T>(this->recurrences[j].alpha);
        omega = Number<T>(this->recurrences[j].omega);
        scale = this->columns[j].scale();
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION Sums<Wide<T>, 2> operator()(Index i, Index j) const {
        const Number<T> shadow = this->shadow(i, j), r = this->r(i, j) - omega * this->t(i, j);
        x(i, j) += times(alpha * this->y(i, j) + omega * this->z(i, j), scale);
        this->r(i, j) = r;
        return {inner(shadow, r), magnitude_squared(r)};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sums<Wide<T>, 2>& sums) const {
        Column& column = this->columns[j];
        Recurrence<T>& recurrence = this->recurrences[j];
        const double r_norm = std::sqrt(real(sums[1]));
        column.count_iteration(r_norm);
        recurrence.beta = (sums[0] / recurrence.rho) * (recurrence.alpha / recurrence.omega);
        recurrence.rho = sums[0];
        // The shadow has become orthogonal to r; the next cycle takes a new one.
        const double noise = column.epsilon() * column.epsilon() * column.first_norm() * r_norm;
        if (magnitude(recurrence.rho) <= noise || !is_finite(Number<T>(recurrence.beta)))
            column.end_cycle(Status::breakdown);
    }
};

template <Scalar T>
class BicgstabMethod final : public Method<T> {
public:
    explicit BicgstabMethod(const System<T>& system)
        : shadow_(system.make_vectors()),
          p_(system.make_vectors()),
          v_(system.make_vectors()),
          t_(system.make_vectors()),
          y_(system.make_vectors(system.is_preconditioned() ? 1 : 0)),
          z_(zeros_like(y_)),
          shadow_v_(system.make_scalars()),
          recurrences_(system.device(), system.count) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        const View<T> y = system.is_preconditioned() ? y_.view() : p_.view();
        const View<T> z = system.is_preconditioned() ? z_.view() : system.r;
        const Vectors<T> vectors{system.columns,
                                 recurrences_.data(),
                                 system.diagonal,
                                 system.r,
                                 shadow_,
                                 p_,
                                 y,
                                 v_,
                                 z,
                                 t_,
                                 shadow_v_};

        reduce(system.space, system.count, Start<T>{vectors});
        system.iterate([&] {
            for_each(system.space, system.count, UpdateDirection<T>{vectors});
            if (M) M->apply(p_, y);
            system.A.apply_and_dot(y, v_, shadow_, shadow_v_);
            for_each(system.space, system.count, HalfStep<T>{vectors});
            if (M) M->apply(system.r, z);
            system.A.apply(z, t_);
            reduce(system.space, system.count, Stabilise<T>{vectors});
            reduce(system.space, system.count, FullStep<T>{vectors, x});
        });
    }

private:
    MultiVector<T> shadow_, p_, v_, t_, y_, z_, shadow_v_;
    Array<Recurrence<T>> recurrences_;
};

}  // namespace
}  // namespace detail::bicgstab

template <Scalar T>
std::unique_ptr<kernels::Method<T>> Bicgstab<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::bicgstab::BicgstabMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(Bicgstab);

}  // namespace krylith
