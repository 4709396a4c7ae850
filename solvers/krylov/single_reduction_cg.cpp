// Chronopoulos and Gear, "s-step iterative methods for symmetric linear systems", 1989, with s = 1.
// A p follows a recurrence of its own, so that all the sums of an iteration come after its product.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::single_reduction_cg {

using namespace kernels;

namespace {

struct Recurrence {
    double rho, alpha, beta;
};

/// What every pass holds. z = M r, w = A z and q = A p. Without a preconditioner, z is r itself.
template <class T>
struct Vectors {
    Column* columns;
    Recurrence* recurrences;
    Diagonal<T> diagonal;
    Elements<T> r, z, w, p, q, x;
    Recurrence now{};

    KRYLITH_FUNCTION bool begin(Index j) {
        now = recurrences[j];
        return columns[j].iterating();
    }
    KRYLITH_FUNCTION void set_residual(Index i, Index j, Number<T> value) const {
        r(i, j) = value;
        if (!diagonal.is_identity()) z(i, j) = diagonal(i, value);
    }
};

/// r /= scale, p = q = 0
template <class T>
struct Start : Vectors<T> {
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        this->set_residual(i, j, times(this->r(i, j), 1 / this->columns[j].scale()));
        this->p(i, j) = this->q(i, j) = 0;
    }
};

/// p = z + beta p, q = w + beta q, x += alpha p, r -= alpha q
template <class T>
struct Step : Vectors<T> {
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const auto beta = static_cast<Real<T>>(this->now.beta);
        const Number<T> p = this->z(i, j) + this->p(i, j) * beta;
        const Number<T> q = this->w(i, j) + this->q(i, j) * beta;
        const Number<T> x = this->x(i, j), r = this->r(i, j);
        this->p(i, j) = p;
        this->q(i, j) = q;
        this->x(i, j) = x + times(p, this->now.alpha * this->columns[j].scale());
        this->set_residual(i, j, r - times(q, this->now.alpha));
    }
};

/// <r, r>, rho = <r, z> and <z, w>, from which <p, A p> of the next p follows.
template <class T>
struct Measure : Vectors<T> {
    KRYLITH_FUNCTION Sums<double, 3> operator()(Index i, Index j) const {
        const Number<T> r = this->r(i, j), z = this->z(i, j);
        return {magnitude_squared(r), real(inner(r, z)), real(inner(z, this->w(i, j)))};
    }
    KRYLITH_FUNCTION void finish(Index j, const Sums<double, 3>& sums) const {
        Column& column = this->columns[j];
        const Recurrence& now = this->now;
        const bool first = now.rho == 0;
        if (!first) column.count_iteration(std::sqrt(sums[0]));
        const double rho = sums[1], beta = first ? 0 : rho / now.rho;
        const double curvature = first ? sums[2] : sums[2] - beta * rho / now.alpha;
        this->recurrences[j] = {rho, rho / curvature, beta};
        if (!is_finite(rho) || !is_finite(curvature)) column.end_cycle(Status::non_finite);
        if (!column.keeps_preconditioner_sign(rho))
            column.end_cycle(Status::indefinite_preconditioner);
        // A difference just past zero may be its own rounding, which a restart gets rid of.
        const double share = curvature / sums[2];
        if (!column.keeps_operator_sign(sums[2]) || share < -std::sqrt(column.epsilon()))
            column.end_cycle(Status::indefinite_operator);
        if (share <= 0 || !is_finite(rho / curvature)) column.end_cycle(Status::breakdown);
    }
};

template <Scalar T>
class SingleReductionMethod final : public Method<T> {
public:
    explicit SingleReductionMethod(const System<T>& system)
        : z_(system.make_vectors(system.is_preconditioned() ? 1 : 0)),
          w_(system.make_vectors()),
          p_(system.make_vectors()),
          q_(system.make_vectors()),
          recurrences_(system.device(), system.count) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const View<T> z = system.is_preconditioned() ? z_.view() : system.r;
        const Vectors<T> vectors{
            system.columns, recurrences_.data(), system.diagonal, system.r, z, w_, p_, q_, x};
        const auto measure = [&] {
            if (system.preconditioner) system.preconditioner->apply(system.r, z);
            system.A.apply(z, w_);
            reduce(system.space, system.count, Measure<T>{vectors});
        };
        recurrences_.clear();
        for_each(system.space, system.count, Start<T>{vectors});
        measure();
        system.iterate([&] {
            for_each(system.space, system.count, Step<T>{vectors});
            measure();
        });
    }

private:
    MultiVector<T> z_, w_, p_, q_;
    Array<Recurrence> recurrences_;
};

}  // namespace
}  // namespace detail::single_reduction_cg

template <Scalar T>
std::unique_ptr<kernels::Method<T>> SingleReductionCg<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::single_reduction_cg::SingleReductionMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(SingleReductionCg);

}  // namespace krylith
