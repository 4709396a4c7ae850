#include "solvers/krylov/null_vectors.hpp"

#include <krylith/algebra.hpp>
#include <krylith/solve.hpp>

#include "solvers/precond/directions.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {
namespace {

/// Factors that are shifted remove a null space of any size, and others one vector in each round.
constexpr Index most_null_vectors = 8;

/// Whether links this many powers of two apart could cause what looks like a null vector.
template <Scalar T>
bool mimics_null_vector(Index contrast) {
    return std::ldexp(std::numeric_limits<Real<T>>::epsilon(), static_cast<int>(contrast)) > 1e-4;
}

}  // namespace

template <Scalar T>
NullVectors<T>::NullVectors(const Operator<T>& A, Op op)
    : A_(A),
      op_(op),
      sources_(op == Op::none ? A.domain() : A.range(), 2),
      images_(op == Op::none ? A.range() : A.domain(), 3),
      parts_(A.device(), most_null_vectors + 1),
      boost_(A.device(), std::vector<double>{1}),
      profiles_(A.device()) {}

template <Scalar T>
double NullVectors<T>::share(const View<const T>& v) {
    const View<T> probes = sources_.columns(0, 2), images = images_.columns(0, 2),
                  weights = images_.column(2);
    Algebra<T>::fill_randomly(probes);
    A_.apply(probes, images, op_);
    const Real<T> usual = norm(images, Norm::infinity)[0];
    Algebra<T>::weigh_rows(images, usual > 0 ? usual : 1, weights);
    multiply_elementwise(v, probes.column(1), probes.column(1));
    copy(v, probes.column(0));
    A_.apply(probes, images, op_);
    // The weights are roots, since their squares may be out of range.
    for (int k = 0; k < 2; ++k) multiply_elementwise(weights, images, images);
    const std::vector<Real<T>> sizes = norm(images);
    // The random numbers have a root mean square of 0.29.
    return sizes[0] == 0 ? 0 : 0.29 * sizes[0] / sizes[1];
}

template <Scalar T>
bool NullVectors<T>::is_singular_along(const View<const T>& z, const View<const T>& v) {
    const View<T> zero = images_.column(0), image = images_.column(1), probe = sources_.column(0);
    if (profiles_.size() == 0) profiles_ = kernels::Array<RowProfile>(A_.device(), A_.rows());
    AccurateResiduals<T>& accurate = *AccurateResiduals<T>::of(A_, Op::none);
    accurate.prepare_residual(Op::none, 1);
    fill(zero, 0);
    accurate.accurate_residual(
        {zero, v, image, A_.rows(), 1, boost_.data(), profiles_.data(), true});
    const double rest = std::abs(dot(z, image)[0]);
    if (norm(image)[0] == 0) return true;
    Index contrast = 0;
    for (const RowProfile& row : profiles_.to_host())
        contrast = std::max<Index>(contrast, row.contrast);

    Algebra<T>::fill_randomly(probe);
    multiply_elementwise(v, probe, probe);
    A_.apply(probe, image);
    multiply_elementwise(z, image, image);
    return rest <= (std::same_as<Real<T>, float> ? 1e-12 : 2e-15) * norm(image, Norm::one)[0] &&
           !holds_anywhere(A_.range(), mimics_null_vector<T>(contrast));
}

template <Scalar T>
void NullVectors<T>::discount(const View<const T>& step, const std::optional<Operator<T>>& M,
                              bool fits, Outcome& outcome) {
    constexpr double rounding = 8 * std::numeric_limits<Real<T>>::epsilon();
    if (sources_.cols() == 2) sources_ = MultiVector<T>(sources_.space(), 5 + most_null_vectors);
    const View<T> rest = sources_.column(2), next = sources_.column(3);
    const double whole = norm(step)[0];
    Index found = 0;
    const auto basis = [&] { return sources_.columns(4, found); };
    const auto place = [&] { return sources_.column(4 + found); };
    const bool has_entries = AccurateResiduals<T>::of(A_, Op::none) != nullptr;
    // Least squares counts a direction that rounding hides as null, as LAPACK does.
    const auto is_null = [&](const View<const T>& vector, double tolerance) {
        const double own = share(vector);
        if (own == 0 || !(own <= tolerance)) return own == 0;
        return fits || std::same_as<Real<T>, double> ||
               (has_entries && is_singular_along(vector, vector));
    };
    const auto take = [&] {
        const View<T> vector = place();
        if (!is_null(vector, rounding)) return false;
        Directions<T>::remove(basis(), vector, parts_);
        const Real<T> size = norm(vector)[0];
        if (!(size > 0)) return false;
        scale(1 / size, vector);
        ++found;
        return true;
    };
    const auto settles = [&] {
        Directions<T>::remove(basis(), rest, parts_);
        const double error = std::max(outcome.step * (norm(rest)[0] / whole), outcome.other_error);
        if (!(error <= outcome.target)) return false;
        outcome.error = std::max(error, rounding);
        outcome.is_singular = true;
        if (has_entries && !fits && outcome.status == Status::stagnation)
            outcome.status = Status::converged;
        return true;
    };

    copy(step, rest);
    fill(place(), 1);
    if ((take() && settles()) || mimics_null_vector<T>(outcome.contrast)) return;
    // Only factors can split the step. Otherwise the earlier steps must speak for the rest.
    if (!M || fits) {
        if (!is_null(rest, 100 * rounding)) return;
        fill(rest, 0);
        settles();
        return;
    }
    // M A keeps a true error, so what it changes in the step is a null vector.
    for (Index round = 0; round < most_null_vectors; ++round) {
        A_.apply(rest, images_.column(0));
        M->apply(images_.column(0), next);
        copy(rest, place());
        axpby(-1, next, 1, place());
        copy(next, rest);
        if (!take() || settles()) return;
    }
}

KRYLITH_INSTANTIATE_CLASS(NullVectors);

template <class T>
std::vector<double> null_shares(const Operator<T>& A, const View<const T>& vectors, Op op) {
    NullVectors<T> test(A, op);
    std::vector<double> shares;
    for (Index k = 0; k < vectors.cols(); ++k) shares.push_back(test.share(vectors.column(k)));
    return shares;
}

#define KRYLITH_INSTANTIATE(T) \
    template std::vector<double> null_shares(const Operator<T>&, const View<const T>&, Op);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
