#include "solvers/sequence/guesses.hpp"

#include <algorithm>
#include <limits>

#include <krylith/kernels.hpp>

#include "solvers/config/kinds.hpp"

namespace krylith::detail {
namespace guessing {

using namespace kernels;

constexpr int most_sets = SequenceOptions::most_guesses + 1;
/// A row of the Gram matrix, that row's right-hand side, and from `plain` on the same row without
/// A.
constexpr int plain = most_sets + 1, row_length = plain + most_sets;
/// A vector on which A is so much weaker than on a solution is mostly a null vector. The Gram
/// matrix cannot see such a part, and the weights would multiply it from step to step.
constexpr double least_share = 1e-3, least_share_of_guess = 1e-10;

/// Vector `set` of column j is column `set * columns + j`.
template <class Element>
struct Sets {
    Elements<Element> vectors;
    Index columns;

    KRYLITH_FUNCTION auto& operator()(Index i, Index j, int set) const {
        return vectors(i, set * columns + j);
    }
};

template <Scalar T>
struct TakeGuess {
    Elements<const T> x;
    Sets<T> basis;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        basis(i, j, 0) = x(i, j) - basis(i, j, 1);
    }
};

/// Each of its columns is one row of one Gram matrix, so that a thread holds few sums. The row
/// after the last has the squared norms of b and of the guess's residual.
template <Scalar T>
struct SumGramRows {
    Sets<const T> tests, basis, images;
    Elements<const T> b;
    int sets;
    bool is_square;
    Wide<T>* sums;
    Index j = 0;
    int row = 0;

    KRYLITH_FUNCTION bool begin(Index column) {
        j = column / (sets + 1);
        row = static_cast<int>(column % (sets + 1));
        return true;
    }
    KRYLITH_FUNCTION Sums<Wide<T>, row_length> operator()(Index i, Index /*column*/) const {
        Sums<Wide<T>, row_length> terms{};
        const Wide<T> residual = widen(b(i, j)) - widen(images(i, j, 1));
        if (row == sets) {
            terms[0] = magnitude_squared(b(i, j));
            terms[1] = magnitude_squared(residual - widen(images(i, j, 0)));
            return terms;
        }
        const Wide<T> test = conj(widen(tests(i, j, row)));
        for (int k = 0; k < most_sets; ++k) {
            if (k > row) continue;
            terms[k] = test * widen(images(i, j, k));
            if (is_square) terms[plain + k] = inner(basis(i, j, row), basis(i, j, k));
        }
        terms[most_sets] = test * residual;
        return terms;
    }
    KRYLITH_FUNCTION void finish(Index column, const Sums<Wide<T>, row_length>& total) const {
        for (int k = 0; k < row_length; ++k) sums[column * row_length + k] = total[k];
    }
};

/// Solves each Gram system by L D L^H in place. It passes over a vector that depends on the earlier
/// ones, so each that it takes only lowers the error. The guess comes first.
template <Scalar T>
struct FindWeights {
    int sets;
    double rtol, least_pivot;
    /// After a column's weights comes whether they are to be used.
    Wide<T>*sums, *weights;
    /// For each column, the most that A has given a solution, over its squared norm.
    double* quotients;

    /// The squared norm of what the earlier vectors leave of vector a. `inverses` are their
    /// pivots'.
    KRYLITH_FUNCTION static double norm_of_rest(const Wide<T>* G, const double* inverses, int a) {
        Wide<T> shares[most_sets];
        double squares = 0;
        for (int c = a; c >= 0; --c) {
            shares[c] = c == a ? 1.0 : 0.0;
            for (int k = c + 1; k <= a; ++k)
                shares[c] -= conj(G[k * row_length + c]) * inverses[c] * shares[k];
            squares += magnitude_squared(shares[c]) * real(G[c * row_length + plain + c]);
            for (int k = c + 1; k <= a; ++k)
                squares += 2 * real(conj(shares[k]) * G[k * row_length + plain + c] * shares[c]);
        }
        return squares;
    }
    KRYLITH_FUNCTION void operator()(Index j) const {
        Wide<T>*const G = sums + j * (sets + 1) * row_length, *const w = weights + j * row_length;
        const Wide<T>* norms = G + sets * row_length;
        double inverses[most_sets], sign = 0;
        bool is_sound = real(norms[1]) > rtol * rtol * real(norms[0]) && is_finite(norms[1]);
        const double quotient = magnitude(G[row_length + 1]) / real(G[row_length + plain + 1]);
        if (is_finite(quotient)) quotients[j] = std::fmax(quotients[j], quotient);
        for (int a = 0; a < sets; ++a) {
            Wide<T>* const row = G + a * row_length;
            const double size = real(row[a]);
            double pivot = size;
            w[a] = row[most_sets];
            for (int c = 0; c < a; ++c) {
                const Wide<T>* above = G + c * row_length;
                for (int k = 0; k < c; ++k) row[c] -= row[k] * (conj(above[k]) * inverses[k]);
                pivot -= real(row[c] * (conj(row[c]) * inverses[c]));
                w[a] -= row[c] * w[c];
            }
            // A definite matrix may have either sign.
            if (sign == 0 && size != 0) sign = size < 0 ? -1 : 1;
            const double weakest = (a == 0 ? least_share_of_guess : least_share) * quotients[j] *
                                   norm_of_rest(G, inverses, a);
            const bool is_taken =
                sign * pivot > std::fmax(std::fmax(least_pivot * std::fabs(size), weakest), 1e-290);
            inverses[a] = is_taken ? 1 / pivot : 0;
            w[a] = w[a] * inverses[a];
            is_sound = is_sound && is_finite(pivot) && is_finite(w[a]);
        }
        bool has_any = false;
        for (int a = sets - 1; a >= 0; --a) {
            for (int c = a + 1; c < sets; ++c)
                w[a] -= conj(G[c * row_length + a]) * inverses[a] * w[c];
            has_any = has_any || inverses[a] != 0;
        }
        w[most_sets] = is_sound && has_any ? 1.0 : 0.0;
    }
};

template <Scalar T>
struct Combine {
    Sets<const T> basis;
    int sets;
    const Wide<T>* weights;
    Elements<T> x;

    KRYLITH_FUNCTION bool begin(Index j) {
        weights += j * row_length;
        return real(weights[most_sets]) != 0;
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        Wide<T> step = 0;
        for (int k = 0; k < sets; ++k) step += weights[k] * widen(basis(i, j, k));
        x(i, j) = Number<T>(widen(basis(i, j, 1)) + step);
    }
};

/// For the columns from `first` on, which then have so many solutions.
template <Scalar T>
struct UpdateDifferences {
    Elements<const T> x;
    Sets<T> basis;
    Index first;
    int known;

    KRYLITH_FUNCTION void operator()(Index i, Index column) const {
        const Index j = first + column;
        Number<T> next = x(i, j);
        for (int k = 1; k <= known; ++k) {
            const Number<T> earlier = basis(i, j, k);
            basis(i, j, k) = next;
            next -= earlier;
        }
    }
};

}  // namespace guessing

template <Scalar T>
Guesses<T>::Guesses(const Operator<T>& A, Op op, int depth, Index columns)
    : A_(A),
      op_(op),
      depth_(depth),
      columns_(columns),
      basis_(op == Op::none ? A.domain() : A.range(), (depth + 1) * columns),
      images_(op == Op::none ? A.range() : A.domain(), (depth + 1) * columns),
      sums_(A.device(), (depth + 2) * columns * guessing::row_length),
      weights_(A.device(), columns * guessing::row_length),
      quotients_(A.device(), columns),
      known_(columns) {
    quotients_.clear();
    A.prepare(op, basis_.cols());
}

template <Scalar T>
std::size_t Guesses<T>::bytes() const {
    return static_cast<std::size_t>((basis_.pitch() + images_.pitch()) * basis_.cols()) *
               sizeof(T) +
           sums_.bytes() + weights_.bytes() + quotients_.bytes();
}

template <Scalar T>
void Guesses<T>::improve(const View<const T>& b, const View<T>& x, bool is_definite, double rtol) {
    using namespace guessing;
    const int sets = 1 + std::ranges::max(known_);
    if (sets == 1) return;
    for_each(basis_.space(), columns_, TakeGuess<T>{x, {basis_, columns_}});
    A_.apply(basis_.columns(0, sets * columns_), images_.columns(0, sets * columns_), op_);
    const Sets<const T> basis{basis_, columns_}, images{images_, columns_};
    reduce(images_.space(), (sets + 1) * columns_,
           SumGramRows<T>{is_definite ? basis : images, basis, images, b, sets,
                          same_rows(basis_.space(), images_.space()), sums_.data()});
    // Below this share of its own size, a pivot may be mostly the rounding of the products.
    const double least_pivot = std::same_as<Real<T>, float> ? 1e-4 : 1e-11;
    for_each(
        A_.device(), columns_,
        FindWeights<T>{sets, rtol, least_pivot, sums_.data(), weights_.data(), quotients_.data()});
    for_each(basis_.space(), columns_, Combine<T>{basis, sets, weights_.data(), x});
}

template <Scalar T>
void Guesses<T>::remember(const View<const T>& x, const std::vector<bool>& usable) {
    for (Index j = 0; j < columns_; ++j) {
        if (usable[j]) known_[j] = std::min(known_[j] + 1, depth_);
    }
    // Columns that have fared alike share a pass.
    for (Index first = 0, end = 0; first < columns_; first = end) {
        while (end < columns_ && usable[end] == usable[first] && known_[end] == known_[first])
            ++end;
        if (usable[first])
            kernels::for_each(
                basis_.space(), end - first,
                guessing::UpdateDifferences<T>{x, {basis_, columns_}, first, known_[first]});
    }
}

KRYLITH_INSTANTIATE_CLASS(Guesses);

}  // namespace krylith::detail
