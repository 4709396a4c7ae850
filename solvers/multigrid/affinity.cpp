// Livne and Brandt, "Lean algebraic multigrid", 2012: two unknowns are near if relaxed random
// vectors are nearly parallel at them. Here the angle has a sign, and no units.

#include "solvers/multigrid/affinity.hpp"

#include <krylith/algebra.hpp>

#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/row_teams.hpp"
#include "solvers/precond/smoother.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Unrelated unknowns seem to be near by chance, and seldom enough only with so many vectors.
constexpr int test_vectors = 16;
/// Within a field the cosine is about 0.97. Below this one a tie counts for nothing.
constexpr double least_cosine = 0.6;

/// The share of a row beside its diagonal that has the diagonal's sign.
template <class T>
struct RepellingShare : RowTeams<T> {
    Elements<const T> diagonal;

    KRYLITH_FUNCTION double operator()(Index thread) const {
        const Index i = this->row(thread);
        double repelling = 0, all = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            if (j == i) return;
            const double size = magnitude(this->A.values[k]);
            all += size;
            if (real(inner(diagonal(i), this->A.values[k])) > 0) repelling += size;
        });
        repelling = this->team.sum(repelling);
        all = this->team.sum(all);
        return this->leads(thread) && all > 0 ? repelling / all : 0;
    }
};

template <class T>
struct ScaleForRelaxation {
    Elements<const T> scaling;
    Elements<T> vectors;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        vectors(i, j) = vectors(i, j) * static_cast<Real<T>>(std::sqrt(magnitude(scaling(i))));
    }
};

/// Makes each row a unit vector, with the phase of the near-null vector taken out.
template <class T>
struct KeepDirection {
    Elements<const T> near_null;
    Elements<T> vectors;
    int count;

    KRYLITH_FUNCTION void operator()(Index i) const {
        SumOfSquares sum{};
        for (int c = 0; c < count; ++c) sum += SumOfSquares::of(vectors(i, c));
        const double size = magnitude(near_null(i));
        const Wide<T> factor = conj(widen(near_null(i))) / size / sum.root();
        for (int c = 0; c < count; ++c)
            vectors(i, c) =
                is_finite(factor) ? Number<T>(widen(vectors(i, c)) * factor) : Number<T>(0);
    }
};

template <class T>
struct Angles {
    Elements<const T> directions;
    int count;

    KRYLITH_FUNCTION double cosine(Index i, Index j) const {
        double sum = 0;
        for (int c = 0; c < count; ++c) sum += real(inner(directions(i, c), directions(j, c)));
        return sum;
    }
};

/// The share of a row's ties whose ends move against each other.
template <class T>
struct OpposedShare : RowTeams<float> {
    Angles<T> angles;

    KRYLITH_FUNCTION double operator()(Index thread) const {
        const Index i = row(thread);
        double opposed = 0, all = 0;
        visit_entries(thread, [&](Index k, Index j) {
            if (j == i) return;
            all += A.values[k];
            if (angles.cosine(i, j) < 0) opposed += A.values[k];
        });
        opposed = team.sum(opposed);
        all = team.sum(all);
        return leads(thread) && all > 0 ? opposed / all : 0;
    }
};

template <class T>
struct WeighByAngle : RowTeams<float> {
    Angles<T> angles;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        visit_entries(thread, [&](Index k, Index j) {
            if (j == i || A.values[k] == 0) return;
            const double nearness = (angles.cosine(i, j) - least_cosine) / (1 - least_cosine);
            A.values[k] *= static_cast<float>(std::fmax(nearness, 0.0));
        });
    }
};

/// With the ghosts' rows too.
template <Scalar T>
MultiVector<T> directions_of_errors(const LevelEntries<T>& level, const View<const T>& near_null,
                                    int count) {
    const Space& rows = level.A.range();
    MultiVector<T> errors(rows, count);
    Algebra<T>::fill_randomly(errors);
    for_each(rows, count, ScaleForRelaxation<T>{level.own_scaling(), errors});
    {
        const ProductScope scope;
        MultiVector<T> spare(rows, count), zero(rows, count);
        // Off the real axis a polynomial for a wide range would grow.
        ChebyshevSteps<T> relaxation(level.A, clone(level.own_scaling()), level.hermitian ? 30 : 3);
        relaxation.relax.prepare(count);
        relaxation.run(zero, errors, spare, level.hermitian ? 16 : 64, false);
    }
    errors = level.csr.known_rows.with_ghosts(std::move(errors));
    for_each(rows.device(), errors.rows(), KeepDirection<T>{near_null, errors, count});
    return errors;
}

}  // namespace

template <Scalar T>
bool Affinity<T>::is_needed(const LevelEntries<T>& level, const View<const T>& near_null,
                            const Csr<float>& graph) {
    const auto mean = [&](const auto& pass) {
        return total(level.csr.known_rows, pass.team, pass) /
               static_cast<double>(level.A.range().global_rows());
    };
    // The entries between two fields sum to zero, so half of them repel. So do some of an element
    // of high order, but there all ties move together.
    if (mean(RepellingShare<T>{RowTeams<T>::of(level.csr), level.diagonal}) < 0.17) return false;
    const MultiVector<T> directions = directions_of_errors(level, near_null, 2);
    const double opposed = mean(OpposedShare<T>{RowTeams<float>::of(graph), {directions, 2}});
    // Beyond that, errors are rough within each field too, as those of a curl are.
    return opposed > 0.09 && opposed < 0.24;
}

template <Scalar T>
void Affinity<T>::weigh(const LevelEntries<T>& level, const View<const T>& near_null,
                        const Csr<float>& graph) {
    const MultiVector<T> directions = directions_of_errors(level, near_null, test_vectors);
    const auto teams = RowTeams<float>::of(graph, RowWork::writing);
    for_each(level.A.device(), teams.threads(), WeighByAngle<T>{teams, {directions, test_vectors}});
}

KRYLITH_INSTANTIATE_CLASS(Affinity);

}  // namespace krylith::detail
