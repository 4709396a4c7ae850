#include "solvers/multigrid/equilibration.hpp"

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/derived.hpp"
#include "solvers/multigrid/symmetrizer.hpp"
#include "vectors/blend.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Empty stands for all ones.
using Factors = std::optional<Array<double>>;

struct FactorView {
    const double* factors;

    FactorView(const Factors& given) : factors(given ? given->data() : nullptr) {}
    KRYLITH_FUNCTION double operator[](Index i) const {
        return factors != nullptr ? factors[i] : 1;
    }
};

/// Higher-order elements beside a boundary have about this much deficit in any units.
constexpr double usual_deficit = 0.1;
constexpr int polishing_sweeps = 12;

struct Survey {
    double skew, opposed;
    /// How far the entries beside the diagonal outweigh it, in all and beyond the usual. With
    /// diffusion in the right units they never do.
    double whole_deficit, deficit;
    /// The same for the column, where the skew is measured. It misses entries without a mirror.
    double column_deficit;
    Largest<double> largest_diagonal, inverse_of_least;

    KRYLITH_FUNCTION void operator+=(const Survey& other) {
        skew += other.skew;
        opposed += other.opposed;
        whole_deficit += other.whole_deficit;
        deficit += other.deficit;
        column_deficit += other.column_deficit;
        largest_diagonal += other.largest_diagonal;
        inverse_of_least += other.inverse_of_least;
    }
    double range() const { return largest_diagonal.value * inverse_of_least.value; }
};

/// Of diag(left) A diag(right).
template <class T>
struct SurveyRow : RowTeams<T> {
    Elements<const T> diagonal;
    FactorView left, right;
    bool measures_skew;

    KRYLITH_FUNCTION Survey operator()(Index thread) const {
        const Index i = this->row(thread);
        const double own = magnitude(diagonal(i));
        const Wide<T> phase = conj(widen(diagonal(i))) / own;
        double sum = 0, size = 0, column_sum = 0, column_size = 0, gaps = 0, shared = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            const Wide<T> value = widen(this->A.values[k]) * right[j];
            sum += real(value * phase);
            size += magnitude(value);
            if (!measures_skew) return;
            const Wide<T> mirror = conj(widen(this->A.at(j, i))) * (left[j] * right[i]);
            column_sum += real(conj(mirror) * phase);
            column_size += magnitude(mirror);
            if (j == i) return;
            gaps += magnitude(value * left[i] - mirror);
            shared += magnitude(value * left[i] + mirror);
        });
        sum = this->team.sum(sum);
        size = this->team.sum(size);
        gaps = this->team.sum(gaps);
        shared = this->team.sum(shared);
        column_sum = this->team.sum(column_sum);
        column_size = this->team.sum(column_size);
        if (!this->leads(thread)) return {};
        // A row that is alone is a boundary value, and no sign of convection.
        const double beside = size - own * right[i], weight = std::fabs(left[i]);
        const double pairs = weight * (beside - own * right[i]) + column_size;
        const bool has_pairs = measures_skew && beside > 1e-6 * size;
        return {has_pairs ? gaps / pairs : 0,
                has_pairs ? 1 - shared / pairs : 0,
                std::fmax(0.0, -sum / size),
                std::fmax(0.0, -sum / size - usual_deficit),
                measures_skew ? std::fmax(0.0, -column_sum / column_size - usual_deficit) : 0,
                {own},
                {1 / own}};
    }
};

/// |left|^of_left |diagonal|^of_diagonal
template <class T>
struct Guess {
    Elements<const T> diagonal;
    FactorView left;
    double of_left, of_diagonal;
    double* guess;

    KRYLITH_FUNCTION void operator()(Index i) const {
        guess[i] =
            std::pow(std::fabs(left[i]), of_left) * std::pow(magnitude(diagonal(i)), of_diagonal);
    }
};

/// A Jacobi sweep on A v = 0 that keeps v positive.
template <class T>
struct Polish : RowTeams<T> {
    Elements<const T> diagonal;
    const double* before;
    double* after;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        const Wide<T> inverse = Wide<T>(1) / widen(diagonal(i));
        double sum = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            sum += real(widen(this->A.values[k]) * inverse) * before[j];
        });
        sum = this->team.sum(sum);
        if (this->leads(thread)) after[i] = std::fmax(before[i] - 0.6 * sum, 0.4 * before[i]);
    }
};

template <class T>
struct MultiplyFactors {
    FactorView first, second;
    Elements<T> product;

    KRYLITH_FUNCTION void operator()(Index i) const {
        product(i) = static_cast<Real<T>>(first[i] * second[i]);
    }
};

template <Scalar T>
struct UnitFinder {
    RowTeams<T> rows;
    Overlap known;
    View<const T> diagonal;

    Survey survey(const Factors& left, const Factors& right, bool measures_skew) const {
        return total(known, rows.team, SurveyRow<T>{rows, diagonal, left, right, measures_skew});
    }
    /// A positive vector that A nearly annihilates, where the constant, with its `plain` survey, is
    /// not. `left` makes A symmetric, if it is given.
    Factors near_null_vector(const Survey& plain, const Factors& left, bool hermitian) const {
        const Device& device = diagonal.device();
        const Index count = diagonal.rows();
        const auto guess = [&](double of_left, double of_diagonal) {
            Factors vector(std::in_place, device, count);
            for_each(device, count, Guess<T>{diagonal, left, of_left, of_diagonal, vector->data()});
            return vector;
        };
        Factors best;
        double least = plain.deficit / 2;
        const auto consider = [&](Factors vector) {
            const double own = survey({}, vector, false).deficit;
            if (!(own < least)) return;
            least = own;
            best = std::move(vector);
        };
        // Only the unknowns were scaled; or the rows and the unknowns alike.
        if (least > 0 && !hermitian) consider(left ? guess(-1, 0) : guess(0, -1));
        if (least > 0) consider(guess(-0.5, -0.5));
        if (best) {
            best = polished(std::move(best), polishing_sweeps);
        } else if (!hermitian && !left &&
                   plain.deficit > usual_deficit * known.space().global_rows()) {
            // Each had units of its own, which leaves no good guess.
            consider(polished(guess(0, -0.5), 4 * polishing_sweeps));
        }
        // A deficit that stays comes from the equation, as with waves, and not from its units.
        if (best && !(survey({}, best, false).whole_deficit < plain.whole_deficit / 4))
            best.reset();
        return best;
    }
    Factors polished(Factors vector, int sweeps) const {
        Array<double> next(diagonal.device(), diagonal.rows());
        for (int sweep = 0; sweep < sweeps; ++sweep) {
            for_each(diagonal.device(), rows.threads(),
                     Polish<T>{rows, diagonal, vector->data(), next.data()});
            known.share(next);
            std::swap(*vector, next);
        }
        return vector;
    }
    std::optional<MultiVector<T>> product_of(const Factors& first, const Factors& second) const {
        if (!first && !second) return std::nullopt;
        MultiVector<T> product(diagonal.device(), diagonal.rows());
        for_each(diagonal.device(), diagonal.rows(), MultiplyFactors<T>{first, second, product});
        return known.without_ghosts(std::move(product));
    }
};

}  // namespace

template <Scalar T>
Equilibration<T> Equilibration<T>::of(const DistributedCsr<T>& A, const View<const T>& diagonal,
                                      bool hermitian, bool expects_constant) {
    const Overlap& known = A.known_rows;
    if (known.space().global_rows() == 0 || (hermitian && !expects_constant)) return {};
    const UnitFinder<T> finder{RowTeams<T>::of(A), known, diagonal};
    const Survey plain = finder.survey({}, {}, !hermitian);
    Survey scaled = plain;

    Factors left, right;
    // A steady wind can be scaled away too, but by factors that the diagonal does not explain.
    if (!hermitian)
        left = Symmetrizer<T>::of(finder.rows, known, diagonal,
                                  std::min(1e16, 1e4 * plain.range() * plain.range()));
    if (left) {
        scaled = finder.survey(left, {}, true);
        if (!(scaled.skew < plain.skew / 2)) left.reset();
    }
    const bool is_symmetric = hermitian || left.has_value();
    if (expects_constant) right = finder.near_null_vector(plain, left, hermitian);
    if (!is_symmetric && expects_constant && (plain.column_deficit > 0 || plain.range() > 100)) {
        const Csr<T> adjoint = Derived<T>::adjoint_of(A);
        MultiVector<T> own = clone(diagonal);
        Blending<T>::conjugate(own);
        const UnitFinder<T> by_columns{RowTeams<T>::of(adjoint), known, own};
        left = by_columns.near_null_vector(by_columns.survey({}, {}, false), {}, false);
    }
    if (!is_symmetric) scaled = left || right ? finder.survey(left, right, true) : plain;
    const auto count = static_cast<double>(known.space().global_rows());
    return {{is_symmetric ? finder.product_of(left, right) : finder.product_of(left, {}),
             finder.product_of(right, {})},
            {scaled.skew / count, scaled.opposed / count}};
}

KRYLITH_INSTANTIATE_CLASS(Equilibration);

}  // namespace krylith::detail
