// Saad and Schultz, "GMRES: a generalized minimal residual algorithm for solving nonsymmetric
// linear systems", 1986, preconditioned on the right. Modified Gram-Schmidt is applied in the form
// that reads the basis only twice: h = (I + L)^-1 V^H w, with L the lower part of V^H V
// (Swirydowicz, Langou, Ananthan, Yang and Thomas, "Low synchronization Gram-Schmidt and
// generalized minimal residual algorithms", 2021). The flexible form keeps each M v_k, and makes x
// from those (Saad, "A flexible inner-outer preconditioned GMRES algorithm", 1993). Where the
// preconditioner knows the rows' units, the basis is orthogonal in those, and a recurrence gives
// the plain residual.

#include <algorithm>

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

#include "solvers/krylov/exact_sums.hpp"
#include "solvers/precond/row_units.hpp"

namespace krylith {
namespace detail::gmres {

using namespace kernels;

namespace {

/// Basis vectors whose inner products share a pass.
constexpr int group_size = 8;

struct Arnoldi {
    /// Steps done in this cycle.
    int steps;
    /// Of w, which is the next basis vector.
    double w_norm;
    /// Of any column of the Hessenberg matrix: an estimate of the operator's norm.
    double largest_norm;
};

/// One right-hand side's small matrices, laid over its share of an array.
template <class T>
struct SmallProblem {
    Wide<T>* data;
    Index restart;

    KRYLITH_FUNCTION static Index size(Index restart) {
        return 2 * restart * restart + 4 * restart + 1;
    }
    /// The Hessenberg matrix after its rotations.
    KRYLITH_FUNCTION Wide<T>& triangle(int i, int k) const { return data[k * restart + i]; }
    /// <v_k, v_i> for i < k.
    KRYLITH_FUNCTION Wide<T>& gram(int k, int i) const { return data[(restart + k) * restart + i]; }
    /// The coefficients of the pass that combines basis vectors.
    KRYLITH_FUNCTION Wide<T>& h(int i) const { return data[2 * restart * restart + i]; }
    KRYLITH_FUNCTION Wide<T>& cosine(int i) const { return data[(2 * restart + 1) * restart + i]; }
    KRYLITH_FUNCTION Wide<T>& sine(int i) const { return data[(2 * restart + 2) * restart + i]; }
    KRYLITH_FUNCTION Wide<T>& rhs(int i) const { return data[(2 * restart + 3) * restart + i]; }
};

/// What every pass holds.
template <class T>
struct Basis {
    Column* columns;
    Arnoldi* states;
    Wide<T>* small_data;
    int restart;
    Diagonal<T> diagonal;
    Elements<T> vectors, w, z;

    KRYLITH_FUNCTION SmallProblem<T> small(Index j) const {
        return {small_data + j * SmallProblem<T>::size(restart), restart};
    }
    KRYLITH_FUNCTION Number<T>& v(Index i, int k, Index j) const {
        return vectors(i, j * restart + k);
    }
    /// The sum of h[k] v_k over the first `count` vectors.
    template <class E>
    KRYLITH_FUNCTION typename E::Sum combination(Index i, Index j, int count,
                                                 const typename E::Sum* h) const {
        typename E::Sum sum{};
        for (int first = 0; first < count; first += group_size) {
            Number<T> loaded[group_size];
            for (int g = 0; g < group_size; ++g)
                loaded[g] = first + g < count ? v(i, first + g, j) : Number<T>(0);
            for (int g = 0; g < group_size; ++g) {
                if (first + g < count) sum += E::product(loaded[g], h[first + g]);
            }
        }
        return sum;
    }
};

template <class T>
struct Start : Basis<T> {
    KRYLITH_FUNCTION void operator()(Index j) const {
        const Column& column = this->columns[j];
        this->states[j] = {0, column.first_norm() * column.scale(), 0};
        this->small(j).rhs(0) = column.first_norm();
    }
};

/// After it, where `diagonal` holds the rows' units.
template <class T>
struct StartInUnits : Basis<T> {
    double scale = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        scale = this->columns[j].scale();
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        const Wide<T> w = widen(this->w(i, j)) / scale / real(this->diagonal.entries(i));
        return SumOfSquares::of(this->w(i, j) = Number<T>(w));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        this->states[j] = {0, sum.root(), 0};
        this->small(j).rhs(0) = sum.root();
    }
};

template <class T>
struct PutInUnits : Basis<T> {
    KRYLITH_FUNCTION bool begin(Index j) const { return this->columns[j].iterating(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        this->w(i, j) = this->w(i, j) * (1 / real(this->diagonal.entries(i)));
    }
};

/// v_k = w / |w|, z = M v_k
template <class T>
struct Normalise : Basis<T> {
    Arnoldi state{};
    /// Saves a division, and cannot overflow where w is in single precision.
    double inverse_norm = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        state = this->states[j];
        inverse_norm = 1 / state.w_norm;
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Wide<T> w = widen(this->w(i, j));
        const auto v = Number<T>(sizeof(Real<T>) == 4 ? w * inverse_norm : w / state.w_norm);
        this->z(i, j) = this->diagonal(i, v);
        this->v(i, state.steps, j) = v;
    }
};

/// <v_i, w> and <v_k, v_i>, for one group of i. Each right-hand side has `groups` pass columns.
template <class T, class E>
struct Project : Basis<T> {
    int groups;
    Index j = 0;
    int first = 0, k = 0;
    using Sum = Sums<typename E::Sum, 2 * group_size>;

    KRYLITH_FUNCTION bool begin(Index column) {
        j = column / groups;
        first = static_cast<int>(column % groups) * group_size;
        k = this->states[j].steps;
        return this->columns[j].iterating() && first <= k;
    }
    KRYLITH_FUNCTION Sum operator()(Index i, Index /*column*/) const {
        const Number<T> w = this->w(i, j), newest = this->v(i, k, j);
        Sum sum;
        for (int g = 0; g < group_size; ++g) {
            const Number<T> v = first + g < k ? this->v(i, first + g, j) : newest;
            sum[g] = E::inner(v, w);
            sum[group_size + g] = E::inner(newest, v);
        }
        return sum;
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, const Sum& sum) const {
        for (int g = 0; g < group_size; ++g) {
            if (first + g > k) continue;
            this->small(j).h(first + g) = E::value(sum[g]);
            this->small(j).gram(k, first + g) = E::value(sum[group_size + g]);
        }
    }
};

/// h = (I + L)^-1 h
template <class T, class E>
struct Correct : Basis<T> {
    /// For each right-hand side, h as the next pass multiplies by it.
    typename E::Sum* factors;

    KRYLITH_FUNCTION void operator()(Index j) const {
        if (!this->columns[j].iterating()) return;
        const SmallProblem<T> small = this->small(j);
        const int k = this->states[j].steps;
        for (int row = 0; row <= k; ++row) {
            Wide<T> h = small.h(row);
            for (int i = 0; i < row; ++i) h -= small.gram(row, i) * small.h(i);
            small.h(row) = h;
            factors[j * this->restart + row] = E::of(h);
        }
    }
};

/// w -= V h, |w|; then the new column of the Hessenberg matrix is rotated into the triangle.
template <class T, class E>
struct Orthogonalise : Basis<T> {
    const typename E::Sum* factors;
    /// `FollowResidual` then counts the iteration.
    bool is_in_units;
    int k = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        k = this->states[j].steps;
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        const Number<T> w = this->w(i, j);
        const auto sum = this->template combination<E>(i, j, k + 1, factors + j * this->restart);
        return SumOfSquares::of(this->w(i, j) = E::less(w, sum));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        Column& column = this->columns[j];
        const SmallProblem<T> small = this->small(j);
        const double w_norm = sum.root();
        Wide<T> carried = small.h(0);
        double largest = this->states[j].largest_norm;
        for (int i = 0; i < k; ++i) {
            const Wide<T> next = small.h(i + 1), cosine = small.cosine(i), sine = small.sine(i);
            const Wide<T> rotated = conj(cosine) * carried + sine * next;
            carried = cosine * next - sine * carried;
            small.triangle(i, k) = rotated;
            largest = std::fmax(largest, std::fabs(real(rotated)) + std::fabs(imag(rotated)));
        }
        const double pivot = std::hypot(magnitude(carried), w_norm);
        if (!is_finite(pivot)) return column.end_cycle(Status::non_finite);
        // The operator is singular on the basis, and this step would only add noise to x.
        if (pivot <= 8 * column.epsilon() * largest) return column.end_cycle(Status::breakdown);

        const Wide<T> cosine = carried / pivot, rhs = small.rhs(k);
        const double sine = w_norm / pivot;
        small.triangle(k, k) = pivot;
        small.cosine(k) = cosine;
        small.sine(k) = sine;
        small.rhs(k) = conj(cosine) * rhs;
        small.rhs(k + 1) = -rhs * sine;
        this->states[j] = {k + 1, w_norm, std::fmax(largest, pivot)};
        if (is_in_units) return;
        column.count_iteration(magnitude(rhs) * sine);
        if (k + 1 == this->restart) column.end_cycle(Status::iteration_limit);
    }
};

/// The residual is the last element of `rhs` times a unit vector, which each rotation turns towards
/// the newest basis vector.
template <class T>
struct FollowResidual : Basis<T> {
    Elements<T> direction;
    int steps = 0;
    double of_earlier = 0;
    Wide<T> of_w = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        if (!this->columns[j].iterating()) return false;
        const Arnoldi state = this->states[j];
        steps = state.steps;
        of_earlier = -real(this->small(j).sine(steps - 1));
        if (state.w_norm > 0) of_w = conj(this->small(j).cosine(steps - 1)) / state.w_norm;
        return true;
    }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        const Wide<T> turned = widen(steps == 1 ? this->v(i, 0, j) : direction(i, j)) * of_earlier +
                               widen(this->w(i, j)) * of_w;
        direction(i, j) = Number<T>(turned);
        return SumOfSquares::of(turned * static_cast<double>(real(this->diagonal.entries(i))));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        Column& column = this->columns[j];
        const double in_units = magnitude(this->small(j).rhs(steps));
        column.count_iteration(in_units * sum.root(), in_units);
        if (steps == this->restart) column.end_cycle(Status::iteration_limit);
    }
};

/// h = R^-1 rhs
template <class T>
struct SolveTriangle : Basis<T> {
    KRYLITH_FUNCTION void operator()(Index j) const {
        if (!this->columns[j].in_cycle()) return;
        const SmallProblem<T> small = this->small(j);
        const int steps = this->states[j].steps;
        for (int row = steps - 1; row >= 0; --row) {
            Wide<T> h = small.rhs(row);
            for (int k = row + 1; k < steps; ++k) h -= small.triangle(row, k) * small.h(k);
            small.h(row) = h / real(small.triangle(row, row));
            if (!is_finite(small.h(row))) this->states[j].steps = 0;
        }
    }
};

/// z = M V h, or without a diagonal M, z = V h
template <class T>
struct Combine : Basis<T> {
    int steps = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        steps = this->states[j].steps;
        return this->columns[j].in_cycle();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        this->z(i, j) = this->diagonal(i, Number<T>(this->template combination<Exact<T, false>>(
                                              i, j, steps, &this->small(j).h(0))));
    }
};

/// z_k = M v_k is kept. The basis that it holds is that of the z_k.
template <class T>
struct Keep : Basis<T> {
    Elements<const T> preconditioned;
    int k = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        k = this->states[j].steps;
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        this->v(i, k, j) = preconditioned(i, j);
    }
};

/// x += scale d
template <class T>
struct AddCorrection {
    const Column* columns;
    Elements<const T> d;
    Elements<T> x;
    double scale = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        scale = columns[j].scale();
        return columns[j].in_cycle();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { x(i, j) += times(d(i, j), scale); }
};

template <Scalar T, bool InPairs>
class GmresMethod final : public Method<T> {
    using E = Exact<T, InPairs>;

public:
    GmresMethod(const System<T>& system, bool flexible)
        : flexible_(flexible && system.preconditioner),
          restart_(static_cast<int>(
              std::clamp<Index>(system.space.global_rows(), 1, system.options.restart))),
          vectors_(system.make_vectors(restart_)),
          kept_(system.make_vectors(flexible_ ? restart_ : 0)),
          z_(system.make_vectors()),
          preconditioned_(system.make_vectors(system.preconditioner ? 1 : 0)),
          direction_(system.make_vectors(units_of(system) ? 1 : 0)),
          states_(system.device(), system.count),
          small_(system.device(), checked_product(system.count, SmallProblem<T>::size(restart_))),
          factors_(system.device(), system.count * restart_) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const Device& device = system.device();
        const auto units = direction_.cols() > 0 ? units_of(system) : std::nullopt;
        const Basis<T> basis{system.columns,
                             states_.data(),
                             small_.data(),
                             restart_,
                             units ? Diagonal<T>{*units} : system.diagonal,
                             vectors_,
                             system.r,
                             z_};
        Basis<T> search = basis;
        if (flexible_) {
            search.vectors = kept_;
            search.diagonal = {};
        }
        const auto groups = static_cast<int>(ceil_div(restart_, group_size));
        const auto precondition_z = [&]() -> View<const T> {
            if (!system.preconditioner) return z_;
            system.preconditioner->apply(z_, preconditioned_);
            return preconditioned_;
        };

        for_each(device, system.count, Start<T>{basis});
        if (units) reduce(system.space, system.count, StartInUnits<T>{basis});
        system.iterate(
            [&] {
                for_each(system.space, system.count, Normalise<T>{basis});
                system.A.apply(precondition_z(), system.r);
                if (units) for_each(system.space, system.count, PutInUnits<T>{basis});
                if (flexible_)
                    for_each(system.space, system.count, Keep<T>{search, preconditioned_});
                reduce(system.space, system.count * groups, Project<T, E>{basis, groups});
                for_each(device, system.count, Correct<T, E>{basis, factors_.data()});
                reduce(system.space, system.count,
                       Orthogonalise<T, E>{basis, factors_.data(), units.has_value()});
                if (units) reduce(system.space, system.count, FollowResidual<T>{basis, direction_});
            },
            restart_);
        for_each(device, system.count, SolveTriangle<T>{basis});
        for_each(system.space, system.count, Combine<T>{search});
        const View<const T> correction = flexible_ ? View<const T>(z_) : precondition_z();
        for_each(system.space, system.count, AddCorrection<T>{system.columns, correction, x});
    }

private:
    static std::optional<View<const T>> units_of(const System<T>& system) {
        return system.preconditioner ? RowUnits<T>::of(*system.preconditioner) : std::nullopt;
    }

    bool flexible_;
    int restart_;
    MultiVector<T> vectors_, kept_, z_, preconditioned_, direction_;
    Array<Arnoldi> states_;
    Array<Wide<T>> small_;
    Array<typename E::Sum> factors_;
};

}  // namespace
}  // namespace detail::gmres

template <Scalar T>
std::unique_ptr<kernels::Method<T>> Gmres<T>::make(const kernels::System<T>& system) {
    return detail::make_with_exact_sums<detail::gmres::GmresMethod>(system, false);
}

template <Scalar T>
std::unique_ptr<kernels::Method<T>> FlexibleGmres<T>::make(const kernels::System<T>& system) {
    return detail::make_with_exact_sums<detail::gmres::GmresMethod>(system, true);
}

KRYLITH_INSTANTIATE_CLASS(Gmres);
KRYLITH_INSTANTIATE_CLASS(FlexibleGmres);

}  // namespace krylith
