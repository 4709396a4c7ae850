// Notay, "Flexible conjugate gradients", 2000: each direction is made conjugate to the one before
// it by an explicit inner product, which holds whatever the preconditioner returned.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::flexible_cg {

using namespace kernels;

namespace {

template <class T>
struct Recurrence {
    Wide<T> zr, beta;
    /// <p, A p> of the last direction, or 0 before the first.
    double curvature;
};

/// What every pass holds. With a diagonal preconditioner or none, z is r.
template <class T>
struct Vectors {
    Column* columns;
    Recurrence<T>* recurrences;
    Diagonal<T> diagonal;
    Elements<T> r, z, p, q, pq, x;
};

/// r /= scale, p = q = 0
template <class T>
struct Start : Vectors<T> {
    KRYLITH_FUNCTION bool begin(Index j) const { return this->columns[j].iterating(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        this->r(i, j) = times(this->r(i, j), 1 / this->columns[j].scale());
        this->p(i, j) = this->q(i, j) = 0;
    }
};

/// <z, r>, beta = -<q, z> / <p, q>
template <class T>
struct Project : Vectors<T> {
    KRYLITH_FUNCTION bool begin(Index j) const { return this->columns[j].iterating(); }
    KRYLITH_FUNCTION Sums<Wide<T>, 2> operator()(Index i, Index j) const {
        const Number<T> z = this->diagonal(i, this->z(i, j));
        return {inner(z, this->r(i, j)), inner(this->q(i, j), z)};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sums<Wide<T>, 2>& sums) const {
        Recurrence<T>& recurrence = this->recurrences[j];
        recurrence.zr = sums[0];
        recurrence.beta = recurrence.curvature == 0 ? Wide<T>(0) : -sums[1] / recurrence.curvature;
        if (!is_finite(sums[0])) this->columns[j].end_cycle(Status::non_finite);
        if (sums[0] == Wide<T>(0)) this->columns[j].end_cycle(Status::breakdown);
    }
};

/// p = z + beta p
template <class T>
struct UpdateDirection : Vectors<T> {
    Number<T> beta{};

    KRYLITH_FUNCTION bool begin(Index j) {
        beta = Number<T>(this->recurrences[j].beta);
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        this->p(i, j) = this->diagonal(i, this->z(i, j)) + beta * this->p(i, j);
    }
};

/// alpha = <z, r> / <p, q>, x += alpha p, r -= alpha q, <r, r>
template <class T>
struct Step : Vectors<T> {
    double curvature = 0, scale = 0;
    Wide<T> alpha{};

    KRYLITH_FUNCTION bool begin(Index j) {
        curvature = real(this->pq(0, j));
        alpha = curvature != 0 && is_finite(curvature) ? this->recurrences[j].zr / curvature
                                                       : Wide<T>(0);
        scale = this->columns[j].scale();
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        const Number<T> r = this->r(i, j) - times(this->q(i, j), alpha);
        this->x(i, j) += times(this->p(i, j), alpha * scale);
        return magnitude_squared(this->r(i, j) = r);
    }
    KRYLITH_FUNCTION void finish(Index j, double rr) const {
        Column& column = this->columns[j];
        if (!is_finite(curvature)) return column.end_cycle(Status::non_finite);
        if (!column.keeps_operator_sign(curvature))
            return column.end_cycle(Status::indefinite_operator);
        this->recurrences[j].curvature = curvature;
        column.count_iteration(std::sqrt(rr));
    }
};

template <Scalar T>
class FlexibleCgMethod final : public Method<T> {
public:
    explicit FlexibleCgMethod(const System<T>& system)
        : z_(system.make_vectors(system.preconditioner ? 1 : 0)),
          p_(system.make_vectors()),
          q_(system.make_vectors()),
          pq_(system.make_scalars()),
          recurrences_(system.device(), system.count) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        const View<T> z = M ? z_.view() : system.r;
        const Vectors<T> vectors{
            system.columns, recurrences_.data(), system.diagonal, system.r, z, p_, q_, pq_, x};
        const auto iteration = [&] {
            if (M) M->apply(system.r, z);
            reduce(system.space, system.count, Project<T>{vectors});
            for_each(system.space, system.count, UpdateDirection<T>{vectors});
            system.A.apply_and_dot(p_, q_, p_, pq_);
            reduce(system.space, system.count, Step<T>{vectors});
        };
        recurrences_.clear();
        for_each(system.space, system.count, Start<T>{vectors});
        system.iterate(iteration);
    }

private:
    MultiVector<T> z_, p_, q_, pq_;
    Array<Recurrence<T>> recurrences_;
};

}  // namespace
}  // namespace detail::flexible_cg

template <Scalar T>
std::unique_ptr<kernels::Method<T>> FlexibleCg<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::flexible_cg::FlexibleCgMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(FlexibleCg);

}  // namespace krylith
