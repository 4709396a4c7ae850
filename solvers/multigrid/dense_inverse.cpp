// Gauss-Jordan exchange steps with complete pivoting, in double precision. The tableau says how
// each y depends on x in y = A x; a step makes one x depend on one y instead. Where A is singular
// the steps end early, and the rows and columns that are left hold its null vectors. Most matrices
// need no pivoting, which is several times as quick, so that is tried first.

#include "solvers/multigrid/dense_inverse.hpp"

#include <limits>

#include <krylith/kernels.hpp>

#include "device/team.hpp"
#include "device/total.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A thread takes this many rows of one column.
constexpr int rows_per_thread = 8;
/// Without pivoting, one launch takes so many steps.
constexpr int block_pivots = 4;
/// Even, so that the last one writes where the first has read. Each about halves the digits of a
/// tilt.
constexpr int tilting_steps = 8;

/// As a sum: the largest, and of equals the first.
struct Pivot {
    double size;
    int row, column;

    KRYLITH_FUNCTION void operator+=(const Pivot& other) {
        const bool is_before = other.row < row || (other.row == row && other.column < column);
        if (other.size > size || (other.size == size && is_before)) *this = other;
    }
};

struct Elimination {
    /// The next one; its size is 0 if none is left.
    Pivot pivot;
    int rank;
    /// Named, so that no uninitialised byte is copied.
    int padding = 0;
};

template <class T>
struct Tableau {
    int order;
    /// Each step goes from one to the other.
    Wide<T>*even, *odd;
    /// One over the size of each row, so that the choice of pivots does not depend on units.
    double* weights;
    /// Each row counts so many times more, and its column so many times less.
    const double* tilts;
    /// The column that each row was exchanged with, or -1; and the other way round.
    int *of_row, *of_column;
    Elimination* state;

    KRYLITH_FUNCTION Wide<T>* after(int steps) const { return steps % 2 == 0 ? even : odd; }
    KRYLITH_FUNCTION Wide<T> at(int i, int j) const { return after(state->rank)[i * order + j]; }
};

template <class T>
struct WeighRow {
    CsrView<T> A;
    double *weights, *tilts;

    KRYLITH_FUNCTION void operator()(Index i) const {
        tilts[i] = 1;
        double size = magnitude(A.at(i, i));
        const bool has_diagonal = size > 0;
        for (Index k = A.offsets[i]; !has_diagonal && k < A.offsets[i + 1]; ++k)
            size = std::fmax(size, magnitude(A.values[k]));
        weights[i] = size > 0 ? 1 / std::sqrt(size) : 0;
    }
};

/// Half a step towards rows that are as large as their columns (Osborne, "On pre-conditioning of
/// matrices", 1960). Where a field's equation and its unknown have unrelated units, a weak mode
/// would otherwise pass for a null vector.
template <class T>
struct TiltRow {
    CsrView<T> A;
    const double *weights, *before;
    double* after;

    KRYLITH_FUNCTION void operator()(Index i) const {
        double row = 0, column = 0;
        for (Index j = 0; j < A.rows; ++j) {
            row += magnitude(A.at(i, j)) * weights[j] * (before[i] / before[j]);
            column += magnitude(A.at(j, i)) * weights[j] * (before[j] / before[i]);
        }
        const double factor = std::sqrt(std::sqrt(column / row));
        after[i] = before[i] * (factor > 0 && is_finite(factor) ? factor : 1);
    }
};

/// Writes A, plus `left` times `right` transposed, which have `nullity` columns.
template <class T>
struct LoadTableau : Tableau<T> {
    CsrView<T> A;
    const Wide<T>*left, *right;
    int nullity;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const int order = this->order, i = static_cast<int>(k / order),
                  j = static_cast<int>(k % order);
        Wide<T> value = widen(A.at(i, j));
        for (int c = 0; c < nullity; ++c) value += left[c * order + i] * right[c * order + j];
        this->even[k] = value;
        if (i == 0) this->of_row[j] = this->of_column[j] = -1;
        if (k == 0) *this->state = {};
    }
};

/// Exchanges at the pivot, unless it is the first pass, and finds the next pivot.
template <class T>
struct Exchange : Tableau<T> {
    /// What rounding leaves of a pivot that should be zero.
    double noise;
    bool is_first;
    Elimination now{};

    KRYLITH_FUNCTION bool begin(Index /*column*/) {
        now = *this->state;
        return is_first || now.pivot.size > 0;
    }
    KRYLITH_FUNCTION Pivot operator()(Index thread, Index /*column*/) const {
        const int order = this->order, p = now.pivot.row, q = now.pivot.column;
        const int j = static_cast<int>(thread) % order,
                  first = static_cast<int>(thread) / order * rows_per_thread;
        const Wide<T>* from = this->after(now.rank);
        Wide<T>* to = this->after(now.rank + 1);
        const Wide<T> inverse = is_first ? Wide<T>(0) : Wide<T>(1) / from[p * order + q];
        const Wide<T> of_pivot_row = j == q ? inverse : -from[p * order + j] * inverse;
        Pivot best{};
        for (int i = first; i < first + rows_per_thread && i < order; ++i) {
            Wide<T> value = from[i * order + j];
            if (!is_first) {
                value = i == p ? of_pivot_row
                               : (j == q ? Wide<T>(0) : value) + from[i * order + q] * of_pivot_row;
                to[i * order + j] = value;
            }
            if (this->of_row[i] >= 0 || this->of_column[j] >= 0) continue;
            // The diagonal is favoured, so that a definite matrix keeps its symmetry.
            const double size = (std::fabs(real(value)) + std::fabs(imag(value))) *
                                this->weights[i] * this->weights[j] *
                                (i == j ? 1 : 0.25 * this->tilts[i] / this->tilts[j]);
            if (size > best.size) best = {size, i, j};
        }
        return best;
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, Pivot next) const {
        *this->state = {next.size > noise ? next : Pivot{}, now.rank + int{!is_first}};
        if (!(next.size > noise)) return;
        this->of_row[next.row] = next.column;
        this->of_column[next.column] = next.row;
    }
};

/// Exchanges at a few diagonal entries at once. It passes over empty rows.
template <class T>
struct ExchangeInOrder : Tableau<T> {
    int step;
    Wide<T> inverse[block_pivots][block_pivots]{};

    KRYLITH_FUNCTION bool is_pivot(int k) const { return k<this->order&& this->weights[k]> 0; }
    KRYLITH_FUNCTION bool begin(Index /*column*/) {
        const int p = step * block_pivots;
        for (int r = 0; r < block_pivots; ++r) {
            for (int c = 0; c < block_pivots; ++c)
                inverse[r][c] = is_pivot(p + r) && is_pivot(p + c)
                                    ? this->after(step)[(p + r) * this->order + p + c]
                                    : Wide<T>(0);
        }
        for (int k = 0; k < block_pivots; ++k) {
            const Wide<T> pivot = is_pivot(p + k) ? Wide<T>(1) / inverse[k][k] : Wide<T>(0);
            for (int c = 0; c < block_pivots; ++c)
                inverse[k][c] = c == k ? pivot : -inverse[k][c] * pivot;
            for (int r = 0; r < block_pivots; ++r) {
                if (r == k) continue;
                const Wide<T> factor = inverse[r][k];
                for (int c = 0; c < block_pivots; ++c)
                    inverse[r][c] = (c == k ? Wide<T>(0) : inverse[r][c]) + factor * inverse[k][c];
            }
        }
        return true;
    }
    KRYLITH_FUNCTION void operator()(Index thread, Index /*column*/) const {
        const int order = this->order, p = step * block_pivots,
                  j = static_cast<int>(thread) % order,
                  first = static_cast<int>(thread) / order * block_pivots;
        const Wide<T>* from = this->after(step);
        const auto entry = [&](int row, int column) {
            return row < order && column < order ? from[row * order + column] : Wide<T>(0);
        };
        const bool is_pivot_column = j / block_pivots == step;
        Wide<T> of_pivot_rows[block_pivots]{};
        for (int c = 0; c < block_pivots; ++c) {
            const Wide<T> given = is_pivot_column ? Wide<T>(j == p + c ? 1 : 0) : -entry(p + c, j);
            for (int r = 0; r < block_pivots; ++r) of_pivot_rows[r] += inverse[r][c] * given;
        }
        for (int r = 0; r < block_pivots; ++r) {
            Wide<T> value = is_pivot_column ? Wide<T>(0) : entry(first + r, j);
            for (int c = 0; c < block_pivots; ++c)
                value += entry(first + r, p + c) * of_pivot_rows[c];
            if (first + r < order)
                this->after(step + 1)[(first + r) * order + j] =
                    first == p ? of_pivot_rows[r] : value;
        }
    }
};

/// Counts the rows that show such steps to have lost digits, or the matrix to be nearly singular.
template <class T>
struct DoubtInverse : Tableau<T> {
    Team team;
    CsrView<T> A;
    int steps;
    double noise;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const int order = this->order;
        const auto i = static_cast<int>(team.row(thread));
        const Wide<T>* inverse = this->after(steps);
        const bool counts = i<order&& this->weights[i]> 0;
        Wide<T> product = 0;
        bool is_huge = false;
        for (int j = team.lane(thread); counts && j < order; j += team.size) {
            product += widen(A.at(i, j)) * inverse[j * order + i];
            is_huge |= !(100 * noise * magnitude(inverse[i * order + j]) <=
                         this->weights[i] * this->weights[j]);
        }
        product = team.sum(product);
        if (i < order && team.lane(thread) == 0)
            this->of_row[i] = this->of_column[i] = counts ? i : -1;
        if (thread == 0) *this->state = {{}, steps};
        return Index{counts && (is_huge || !(magnitude(product - Wide<T>(1)) < 1e-11))};
    }
};

/// Counts the rows that were left, but for empty ones.
template <class T>
struct CountLeft : Tableau<T> {
    KRYLITH_FUNCTION Index operator()(Index i) const {
        return Index{this->of_row[i] < 0 && this->weights[i] > 0};
    }
};

/// The null vectors w and v of one row and one column that were left, scaled so that w v^H is as
/// large as the diagonal is where they lie.
template <class T>
struct ReadNullVectors : Tableau<T> {
    Wide<T>*left, *right;
    Elements<T> vectors;

    KRYLITH_FUNCTION int left_over(const int* partners, Index ordinal) const {
        for (int at = 0; at < this->order; ++at) {
            if (partners[at] < 0 && this->weights[at] > 0 && ordinal-- == 0) return at;
        }
        return -1;
    }
    KRYLITH_FUNCTION void operator()(Index c) const {
        const int order = this->order, row = left_over(this->of_row, c),
                  column = left_over(this->of_column, c);
        Wide<T>*w = left + c * order, *v = right + c * order;
        double w_squares = 0, v_squares = 0, energy = 0;
        for (int k = 0; k < order; ++k) {
            const int p = column < 0 ? -1 : this->of_column[k], q = this->of_row[k];
            v[k] = p >= 0 ? conj(this->at(p, column)) : Wide<T>(k == column ? 1 : 0);
            w[k] = q >= 0 ? -conj(this->at(row, q)) : Wide<T>(k == row ? 1 : 0);
            vectors(k, c) = Number<T>(conj(v[k]));
            w_squares += magnitude_squared(w[k]);
            v_squares += magnitude_squared(v[k]);
            if (this->weights[k] > 0) energy += magnitude_squared(v[k] / this->weights[k]);
        }
        const double factor =
            energy > 0 ? energy / v_squares / std::sqrt(w_squares * v_squares) : 0;
        for (int k = 0; k < order; ++k) w[k] = w[k] * factor;
    }
};

template <class T>
struct StoreInverse : Tableau<T> {
    CsrView<T> inverse;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index order = this->order;
        if (k <= order) inverse.offsets.set(k, k * order);
        if (k == order * order) return;
        const int p = this->of_column[k / order], q = this->of_row[k % order];
        inverse.columns.set(k, k % order);
        inverse.values[k] = p >= 0 && q >= 0 ? Number<T>(this->at(p, q)) : Number<T>(0);
    }
};

}  // namespace

template <Scalar T>
DenseInverse<T> DenseInverse<T>::of(const Csr<T>& A, Index terms, bool has_unlike_fields) {
    const double noise = std::max(sizeof(Real<T>) == 4 ? 1e-5 : 1e-11,
                                  2 * std::numeric_limits<Real<T>>::epsilon() * std::sqrt(terms));
    const Device& device = A.pattern->device();
    const Index order = A.pattern->rows, size = order * order;
    const Array<Wide<T>> values(device, 2 * size);
    const Array<double> weights(device, order), tilts(device, 2 * order);
    const Array<int> partners(device, 2 * order);
    const Array<Elimination> state(device, 1);
    const Tableau<T> tableau{static_cast<int>(order), values.data(), values.data() + size,
                             weights.data(),          tilts.data(),  partners.data(),
                             partners.data() + order, state.data()};
    for_each(device, order, WeighRow<T>{CsrView<T>(A), weights.data(), tilts.data()});
    for (int step = 0; has_unlike_fields && step < tilting_steps; ++step)
        for_each(device, order,
                 TiltRow<T>{CsrView<T>(A), weights.data(), tilts.data() + step % 2 * order,
                            tilts.data() + (1 - step % 2) * order});
    const auto eliminate = [&](const Wide<T>* left, const Wide<T>* right, Index nullity) {
        for_each(device, size,
                 LoadTableau<T>{tableau, CsrView<T>(A), left, right, static_cast<int>(nullity)});
        const Space threads(device, ceil_div(order, rows_per_thread) * order);
        for (Index step = 0; step <= order; ++step)
            reduce(threads, 1, Exchange<T>{tableau, noise, step == 0});
    };

    const auto needs_pivoting = [&] {
        for_each(device, size, LoadTableau<T>{tableau, CsrView<T>(A), nullptr, nullptr, 0});
        const auto steps = static_cast<int>(ceil_div(order, block_pivots));
        for (int step = 0; step < steps; ++step)
            for_each(device, steps * order, 1, ExchangeInOrder<T>{tableau, step});
        const Team team(device, warp_lanes);
        return total(device, team.threads(order),
                     DoubtInverse<T>{tableau, team, CsrView<T>(A), steps, noise}) > 0;
    };

    Index nullity = 0;
    if (order > 0 && (has_unlike_fields || needs_pivoting())) {
        eliminate(nullptr, nullptr, 0);
        nullity = total(device, order, CountLeft<T>{tableau});
    }
    MultiVector<T> vectors(device, order, nullity);
    if (nullity > 0) {
        const Array<Wide<T>> left(device, nullity * order), right(device, nullity * order);
        for_each(device, nullity, ReadNullVectors<T>{tableau, left.data(), right.data(), vectors});
        eliminate(left.data(), right.data(), nullity);
    }
    Csr<T> inverse = Csr<T>::on(Pattern::allocate(device, order, order, size));
    for_each(device, size + 1, StoreInverse<T>{tableau, CsrView<T>(inverse)});
    return {std::move(inverse), std::move(vectors)};
}

KRYLITH_INSTANTIATE_CLASS(DenseInverse);

}  // namespace krylith::detail
