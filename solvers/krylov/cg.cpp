// Hestenes and Stiefel, "Methods of conjugate gradients for solving linear systems", 1952.
// The update of x is put off to the next iteration's first pass, which reads p anyway.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::cg {

using namespace kernels;

namespace {

struct Recurrence {
    double rho, alpha, beta;
};

/// The scalar steps, on one column.
struct CgScalars {
    Column* columns;
    Recurrence* recurrences;
    /// The passes themselves apply the preconditioner, and so give rho.
    bool folded;

    /// Takes rho = <r, z>; beta = rho / the rho before it.
    KRYLITH_FUNCTION void take_rho(Index j, double rho) const {
        Recurrence& recurrence = recurrences[j];
        recurrence.beta = recurrence.rho == 0 ? 0 : rho / recurrence.rho;
        recurrence.rho = rho;
        if (!is_finite(rho)) columns[j].end_cycle(Status::non_finite);
        if (!columns[j].keeps_preconditioner_sign(rho))
            columns[j].end_cycle(Status::indefinite_preconditioner);
    }
};

/// r /= scale, p = 0, <r, z>
template <class T>
struct Start : CgScalars {
    Diagonal<T> diagonal;
    Elements<T> r, p;
    double inverse_scale = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        inverse_scale = 1 / columns[j].scale();
        return columns[j].iterating();
    }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        const Number<T> residual = r(i, j) = times(r(i, j), inverse_scale);
        p(i, j) = 0;
        return real(inner(residual, diagonal(i, residual)));
    }
    KRYLITH_FUNCTION void finish(Index j, double rho) const {
        recurrences[j] = {};
        if (folded) take_rho(j, rho);
    }
};

/// x += alpha p, p = z + beta p
template <class T>
struct UpdateDirection : CgScalars {
    Diagonal<T> diagonal;
    Elements<const T> z;
    Elements<T> p, x;
    double step = 0;
    Real<T> beta = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        step = recurrences[j].alpha * columns[j].scale();
        beta = static_cast<Real<T>>(recurrences[j].beta);
        return columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Number<T> direction = p(i, j), solution = x(i, j), search = diagonal(i, z(i, j));
        x(i, j) = solution + times(direction, step);
        p(i, j) = search + direction * beta;
    }
};

/// alpha = rho / <p, q>, r -= alpha q, <r, r>, <r, z>
template <class T>
struct UpdateResidual : CgScalars {
    Diagonal<T> diagonal;
    Elements<const T> pq, q;
    Elements<T> r;
    double curvature = 0, alpha = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        curvature = real(pq(0, j));
        alpha = recurrences[j].rho / curvature;
        return columns[j].iterating();
    }
    KRYLITH_FUNCTION Sums<double, 2> operator()(Index i, Index j) const {
        const Number<T> residual = r(i, j) - q(i, j) * static_cast<Real<T>>(alpha);
        const Number<T> search = diagonal(i, residual);
        r(i, j) = residual;
        return {magnitude_squared(residual), real(inner(residual, search))};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sums<double, 2>& sums) const {
        const bool is_definite = columns[j].keeps_operator_sign(curvature) || !is_finite(curvature);
        const bool usable = is_definite && is_finite(curvature) && is_finite(sums[0]);
        recurrences[j].alpha = usable ? alpha : 0;
        if (!usable) {
            return columns[j].end_cycle(is_definite ? Status::non_finite
                                                    : Status::indefinite_operator);
        }
        columns[j].count_iteration(std::sqrt(sums[0]));
        if (folded) take_rho(j, sums[1]);
    }
};

template <class T>
struct TakeRho : CgScalars {
    Elements<const T> rz;

    KRYLITH_FUNCTION void operator()(Index j) const {
        if (columns[j].iterating()) take_rho(j, real(rz(0, j)));
    }
};

/// x += alpha p
template <class T>
struct LastStep : CgScalars {
    Elements<const T> p;
    Elements<T> x;
    double step = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        step = recurrences[j].alpha * columns[j].scale();
        return columns[j].in_cycle() && step != 0;
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { x(i, j) += times(p(i, j), step); }
};

template <Scalar T>
class CgMethod final : public Method<T> {
public:
    explicit CgMethod(const System<T>& system)
        : p_(system.make_vectors()),
          q_(system.make_vectors()),
          dots_(system.make_scalars()),
          recurrences_(system.device(), system.count) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        const CgScalars scalars{system.columns, recurrences_.data(), !M};
        const View<T>& r = system.r;
        // z = M r is used up before q = A p takes its place. A diagonal M is applied on the way.
        const View<T> z = M ? q_.view() : r;

        reduce(system.space, system.count, Start<T>{scalars, system.diagonal, r, p_});
        system.iterate([&] {
            if (M) {
                M->apply_and_dot(r, z, r, dots_);
                for_each(system.device(), system.count, TakeRho<T>{scalars, dots_});
            }
            for_each(system.space, system.count,
                     UpdateDirection<T>{scalars, system.diagonal, z, p_, x});
            system.A.apply_and_dot(p_, q_, p_, dots_);
            reduce(system.space, system.count,
                   UpdateResidual<T>{scalars, system.diagonal, dots_, q_, r});
        });
        for_each(system.space, system.count, LastStep<T>{scalars, p_, x});
    }

private:
    MultiVector<T> p_, q_, dots_;
    Array<Recurrence> recurrences_;
};

}  // namespace
}  // namespace detail::cg

template <Scalar T>
std::unique_ptr<kernels::Method<T>> Cg<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::cg::CgMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(Cg);

}  // namespace krylith
