#include "solvers/krylov/null_vectors.hpp"

#include <krylith/algebra.hpp>
#include <krylith/solve.hpp>

#include "device/build.hpp"
#include "solvers/precond/directions.hpp"

namespace krylith::detail {
namespace {

/// Factors that are shifted remove a null space of any size, and others one vector in each round.
constexpr Index most_null_vectors = 8;

}  // namespace

template <Scalar T>
NullVectors<T>::NullVectors(const Operator<T>& A, Op op)
    : A_(A),
      op_(op),
      sources_(op == Op::none ? A.domain() : A.range(), 2),
      images_(op == Op::none ? A.range() : A.domain(), 3),
      parts_(A.device(), most_null_vectors + 1) {}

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
void NullVectors<T>::discount(const View<const T>& step, const std::optional<Operator<T>>& M,
                              bool fits, Outcome& outcome) {
    constexpr double rounding = 8 * std::numeric_limits<Real<T>>::epsilon();
    if (sources_.cols() == 2) sources_ = MultiVector<T>(sources_.space(), 5 + most_null_vectors);
    const View<T> rest = sources_.column(2), next = sources_.column(3);
    const double whole = norm(step)[0];
    Index found = 0;
    const auto basis = [&] { return sources_.columns(4, found); };
    const auto place = [&] { return sources_.column(4 + found); };
    const auto take = [&] {
        const View<T> vector = place();
        if (!(share(vector) <= rounding)) return false;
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
        if (error <= outcome.target) outcome.error = error;
        return error <= outcome.target;
    };

    copy(step, rest);
    fill(place(), 1);
    if ((take() && settles()) || mimics_null_vector<T>(outcome.contrast)) return;
    // Least squares counts a direction that rounding hides as null, as LAPACK does.
    if (fits && share(rest) <= rounding * 100) {
        fill(rest, 0);
        settles();
    }
    // M A keeps a true error, so what it changes in the step is a null vector, or M is too rough.
    for (Index round = 0; M && !fits && round < most_null_vectors; ++round) {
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
