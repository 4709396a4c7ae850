// O'Leary, "The block conjugate gradient algorithm and related methods", 1980, in the form of Ji
// and Li, "A breakdown-free block conjugate gradient method", 2017, which inverts only P^H A P.
// A pivoted Cholesky factorization of that leaves out the directions that depend on others. A
// column that has stopped keeps its x, but its residual goes on giving directions to the rest.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

#include "solvers/krylov/exact_sums.hpp"

namespace krylith {
namespace detail::block_cg {

using namespace kernels;

namespace {

/// Right-hand sides that share directions. More are cut into several blocks.
constexpr int block_size = 8;

template <class T>
struct Square {
    /// The elements, column by column.
    Wide<T> at[block_size][block_size];
};

template <class T>
struct Block {
    /// P^H A P, and the right-hand sides that become alpha or beta.
    Square<T> curvature, coefficients;
    /// Whether any column iterated when the iteration began.
    bool active;
    /// Why the last solve with the curvature cannot be used, or else `converged`.
    Status fault;
};

/// What every pass holds.
template <class T>
struct Blocks {
    Column* columns;
    Block<T>* blocks;
    Index count;
    Index first = 0;
    int width = 0;

    KRYLITH_FUNCTION bool begin(Index block) {
        first = block * block_size;
        width = static_cast<int>(count - first < block_size ? count - first : block_size);
        return blocks[block].active;
    }
    KRYLITH_FUNCTION void note_activity(Index block) const {
        bool active = false;
        for (int c = 0; c < width; ++c) active = active || columns[first + c].iterating();
        blocks[block].active = active;
    }
    KRYLITH_FUNCTION void load(const Elements<T>& vectors, Index i,
                               Number<T> (&row)[block_size]) const {
        for (int c = 0; c < block_size; ++c)
            row[c] = c < width ? vectors(i, first + c) : Number<T>(0);
    }
};

/// The coefficients of one column, as the passes multiply by them.
template <class T, class E>
struct Factors {
    typename E::Sum of_row[block_size];

    KRYLITH_FUNCTION typename E::Sum times(const Number<T> (&row)[block_size]) const {
        typename E::Sum sum{};
        for (int l = 0; l < block_size; ++l) sum += E::product(row[l], of_row[l]);
        return sum;
    }
};

/// R /= scale, P = Q = 0. A column that takes no part has R = 0.
template <class T>
struct Start {
    Blocks<T> all;
    Elements<T> r, p, q;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Column& column = all.columns[j];
        r(i, j) = column.iterating() ? times(r(i, j), 1 / column.scale()) : Number<T>(0);
        p(i, j) = q(i, j) = 0;
    }
};

template <class T>
struct NoteActivity {
    Blocks<T> all;

    KRYLITH_FUNCTION void operator()(Index block) const {
        Blocks<T> own = all;
        own.begin(block);
        own.note_activity(block);
    }
};

/// U^H (D V) into the coefficients, and with twice the pass columns, U^H W into the curvature too.
/// A pass column is a few columns of one block.
template <class T, class E>
struct Gram : Blocks<T> {
    static constexpr int share = is_complex<T> ? 2 : 4, parts = block_size / share;
    using Sum = Sums<typename E::Sum, share * block_size>;
    static constexpr bool is_in_floats = !std::is_same_v<typename E::Sum, Wide<T>>;

    /// For each pass column, the exponent of its last result. Sums in floats are scaled by that, so
    /// that they stay in range however far the residual falls.
    int* exponents;
    Elements<T> u, v, w;
    Diagonal<T> diagonal{};
    Index own_block = 0;
    int offset = 0;
    bool is_curvature = false;
    Real<T> unit = 1;

    KRYLITH_FUNCTION bool begin(Index part) {
        const Index block_count = (this->count + block_size - 1) / block_size;
        is_curvature = part / parts >= block_count;
        if (is_curvature) v = w;
        own_block = part / parts % block_count;
        offset = static_cast<int>(part % parts) * share;
        if (is_in_floats) unit = static_cast<Real<T>>(std::ldexp(1.0, -exponents[part] / 2));
        return Blocks<T>::begin(own_block) && offset < this->width;
    }
    KRYLITH_FUNCTION Sum operator()(Index i, Index /*part*/) const {
        Number<T> left[block_size];
        this->load(u, i, left);
        Sum sum;
        for (int c = 0; c < share; ++c) {
            const Number<T> right = offset + c < this->width
                                        ? diagonal(i, v(i, this->first + offset + c))
                                        : Number<T>(0);
            for (int l = 0; l < block_size; ++l)
                sum[c * block_size + l] = is_in_floats ? E::inner(left[l] * unit, right * unit)
                                                       : E::inner(left[l], right);
        }
        return sum;
    }
    KRYLITH_FUNCTION void finish(Index part, const Sum& sum) const {
        Block<T>& block = this->blocks[own_block];
        Square<T>& target = is_curvature ? block.curvature : block.coefficients;
        const double rescaling = 1 / (static_cast<double>(unit) * unit);
        double largest = 0;
        for (int c = 0; c < share; ++c) {
            for (int l = 0; l < block_size; ++l) {
                const Wide<T> value = target.at[offset + c][l] =
                    E::value(sum[c * block_size + l]) * rescaling;
                largest = std::fmax(largest, std::fabs(real(value)));
            }
        }
        if (is_in_floats && largest > 0 && is_finite(largest))
            std::frexp(largest, exponents + part);
    }
};

/// One column of the coefficients becomes (P^H A P)^+ times itself.
template <class T, class E>
struct SolveCurvature {
    Blocks<T> all;
    Factors<T, E>* factors;

    KRYLITH_FUNCTION void operator()(Index j) const {
        Blocks<T> own = all;
        if (!own.begin(j / block_size)) return;
        Block<T>& block = own.blocks[j / block_size];
        Wide<T>* solution = block.coefficients.at[j % block_size];
        const Status fault = solve(block.curvature, solution, own.width, own.columns[j]);
        if (j % block_size == 0) block.fault = fault;
        for (int l = 0; l < block_size; ++l)
            factors[j].of_row[l] = E::of(fault == Status::converged ? solution[l] : Wide<T>(0));
    }

    /// Eliminates with the pivot that has lost least of its first size, while any has digits left.
    KRYLITH_FUNCTION static Status solve(Square<T> g, Wide<T>* y, int width, Column& column) {
        const double noise = std::fmax(1e-13, 1e4 * column.epsilon() * column.epsilon());
        double sizes[block_size];
        int order[block_size], rank = 0;
        // A negative definite system is the positive one with both sides negated.
        double trace = 0;
        for (int l = 0; l < width; ++l) trace += real(g.at[l][l]);
        for (int l = 0; l < width && trace < 0; ++l) {
            y[l] = -y[l];
            for (int row = 0; row < width; ++row) g.at[l][row] = -g.at[l][row];
        }
        if (trace != 0 && is_finite(trace) && !column.keeps_operator_sign(trace))
            return Status::indefinite_operator;
        for (int l = 0; l < width; ++l) {
            sizes[l] = real(g.at[l][l]);
            if (!is_finite(sizes[l])) return Status::non_finite;
            if (sizes[l] < 0) return Status::indefinite_operator;
        }
        for (; rank < width; ++rank) {
            int pivot = -1;
            double best = noise;
            for (int l = 0; l < width; ++l) {
                const double left = sizes[l] > 0 ? real(g.at[l][l]) / sizes[l] : 0;
                if (left > best) pivot = l;
                best = std::fmax(best, left);
            }
            if (pivot < 0) break;
            order[rank] = pivot;
            sizes[pivot] = 0;
            for (int row = 0; row < width; ++row) {
                if (sizes[row] == 0) continue;
                const Wide<T> factor = g.at[pivot][row] / real(g.at[pivot][pivot]);
                for (int l = 0; l < width; ++l) {
                    if (sizes[l] > 0) g.at[l][row] -= factor * conj(g.at[pivot][l]);
                }
                y[row] -= factor * y[pivot];
            }
        }
        Wide<T> solution[block_size]{};
        for (int k = rank - 1; k >= 0; --k) {
            const int pivot = order[k];
            Wide<T> rest = y[pivot];
            for (int later = k + 1; later < rank; ++later)
                rest -= conj(g.at[pivot][order[later]]) * solution[order[later]];
            solution[pivot] = rest / real(g.at[pivot][pivot]);
        }
        for (int l = 0; l < block_size; ++l) y[l] = solution[l];
        return rank > 0 ? Status::converged : Status::breakdown;
    }
};

/// P = Z - P (P^H Q)^+ Q^H Z
template <class T, class E>
struct UpdateDirections : Blocks<T> {
    const Factors<T, E>* factors;
    Diagonal<T> diagonal;
    Elements<T> z, p;

    KRYLITH_FUNCTION void operator()(Index i, Index /*block*/) const {
        Number<T> directions[block_size], searches[block_size];
        this->load(p, i, directions);
        this->load(z, i, searches);
        for (int c = 0; c < block_size; ++c) {
            if (c < this->width)
                p(i, this->first + c) =
                    E::less(diagonal(i, searches[c]), factors[this->first + c].times(directions));
        }
    }
};

/// alpha = (P^H Q)^+ P^H R, X += P alpha, R -= Q alpha
template <class T, class E>
struct Step : Blocks<T> {
    const Factors<T, E>* factors;
    Elements<T> p, q, r, x;
    using Sum = Sums<double, block_size>;

    KRYLITH_FUNCTION Sum operator()(Index i, Index /*block*/) const {
        Number<T> directions[block_size], images[block_size];
        this->load(p, i, directions);
        this->load(q, i, images);
        Sum squares{};
        for (int c = 0; c < block_size; ++c) {
            if (c >= this->width) continue;
            const Index j = this->first + c;
            const Column& column = this->columns[j];
            const Number<T> residual = E::less(r(i, j), factors[j].times(images));
            if (column.iterating())
                x(i, j) += times(-E::less(0, factors[j].times(directions)), column.scale());
            squares[c] = magnitude_squared(r(i, j) = residual);
        }
        return squares;
    }
    KRYLITH_FUNCTION void finish(Index block, const Sum& squares) const {
        const Status fault = this->blocks[block].fault;
        for (int c = 0; c < block_size; ++c) {
            if (c >= this->width) continue;
            Column& column = this->columns[this->first + c];
            if (fault != Status::converged) column.end_cycle(fault);
            if (column.iterating()) column.count_iteration(std::sqrt(squares[c]));
        }
        this->note_activity(block);
    }
};

template <Scalar T, bool InPairs>
class BlockCgMethod final : public Method<T> {
    using E = Exact<T, InPairs>;

public:
    explicit BlockCgMethod(const System<T>& system)
        : z_(system.make_vectors(system.preconditioner ? 1 : 0)),
          p_(system.make_vectors()),
          q_(system.make_vectors()),
          blocks_(system.device(), ceil_div(system.count, block_size)),
          factors_(system.device(), system.count),
          exponents_(system.device(), 3 * blocks_.size() * Gram<T, E>::parts) {}

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        const Blocks<T> all{system.columns, blocks_.data(), system.count};
        const View<T>&r = system.r, z = M ? z_.view() : r;
        const Index parts = blocks_.size() * Gram<T, E>::parts;
        const auto iteration = [&] {
            if (M) M->apply(r, z);
            reduce(system.space, parts,
                   Gram<T, E>{all, exponents_.data(), q_, z, {}, system.diagonal});
            for_each(system.device(), system.count, SolveCurvature<T, E>{all, factors_.data()});
            for_each(system.space, blocks_.size(),
                     UpdateDirections<T, E>{all, factors_.data(), system.diagonal, z, p_});
            system.A.apply(p_, q_);
            reduce(system.space, 2 * parts, Gram<T, E>{all, exponents_.data() + parts, p_, r, q_});
            for_each(system.device(), system.count, SolveCurvature<T, E>{all, factors_.data()});
            reduce(system.space, blocks_.size(), Step<T, E>{all, factors_.data(), p_, q_, r, x});
        };
        blocks_.clear();
        exponents_.clear();
        for_each(system.space, system.count, Start<T>{all, r, p_, q_});
        for_each(system.device(), blocks_.size(), NoteActivity<T>{all});
        system.iterate(iteration);
    }

private:
    MultiVector<T> z_, p_, q_;
    Array<Block<T>> blocks_;
    Array<Factors<T, E>> factors_;
    Array<int> exponents_;
};

}  // namespace
}  // namespace detail::block_cg

template <Scalar T>
std::unique_ptr<kernels::Method<T>> BlockCg<T>::make(const kernels::System<T>& system) {
    return detail::make_with_exact_sums<detail::block_cg::BlockCgMethod>(system);
}

KRYLITH_INSTANTIATE_CLASS(BlockCg);

}  // namespace krylith
