// Kolotilina and Yeremin, "Factorized sparse approximate inverse preconditionings I. Theory", 1993.
// Each row of G solves a small dense system of its own, so all rows are made at once.

#include <krylith/kernels.hpp>
#include <krylith/preconditioners.hpp>

#include "device/total.hpp"
#include "formats/analysis/analyser.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

constexpr int row_limit = 64;
constexpr Index scratch_bytes = Index{1} << 27;
/// Of a longer row, only so many entries next to the diagonal are looked at: one thread does it.
constexpr Index most_candidates = 4096;

KRYLITH_FUNCTION Index diagonal_position(const PatternView& A, Index row) {
    return A.columns.lower_bound(A.offsets[row], A.offsets[row + 1], row);
}

struct CountRow {
    PatternView A;
    int limit;
    Index* lengths;
    KRYLITH_FUNCTION void operator()(Index row) const {
        const Index left = diagonal_position(A, row) - A.offsets[row];
        lengths[row] = left < limit ? left + 1 : limit;
    }
};

/// The strongest entries left of the diagonal, in their order, and then the diagonal.
template <class T>
struct ChooseColumns {
    CsrView<T> A;
    Elements<const T> inverse_diagonal;
    PatternView G;

    KRYLITH_FUNCTION double strength(Index k) const {
        const double value =
            magnitude(A.values[k]) * std::sqrt(real(inverse_diagonal(A.columns[k])));
        return is_finite(value) ? value : DBL_MAX;
    }
    KRYLITH_FUNCTION void operator()(Index row) const {
        const Index first = G.offsets[row], room = G.length(row) - 1;
        const Index end = diagonal_position(A, row), start = A.offsets[row];
        Index chosen[row_limit];
        double dropped = -1;
        int count = 0;
        for (Index k = end - start > most_candidates ? end - most_candidates : start;
             k < end && room > 0; ++k) {
            if (count == room && strength(k) < dropped) continue;
            chosen[count++] = k;
            if (count <= room) continue;
            int weakest = 0;
            for (int c = 1; c < count; ++c)
                weakest = strength(chosen[c]) < strength(chosen[weakest]) ? c : weakest;
            dropped = strength(chosen[weakest]);
            for (--count; weakest < count; ++weakest) chosen[weakest] = chosen[weakest + 1];
        }
        for (int c = 0; c < count; ++c) G.columns.set(first + c, A.columns[chosen[c]]);
        G.columns.set(first + room, row);
    }
};

/// With A on the row's columns equal to L L^H, the row is the last of L^-1. Worker w takes every
/// `workers`-th row, and the workers' triangles are interleaved.
template <class T>
struct SolveRows {
    CsrView<T> A, G;
    Wide<T>* scratch;
    Index workers;

    KRYLITH_FUNCTION FirstFound operator()(Index worker) const {
        for (Index row = worker; row < G.rows; row += workers) {
            if (!solve(row, scratch + worker)) return FirstFound::at(row, true);
        }
        return {};
    }
    KRYLITH_FUNCTION bool solve(Index row, Wide<T>* triangle) const {
        const Index first = G.offsets[row];
        const int size = static_cast<int>(G.length(row));
        const auto L = [&](int r, int c) -> Wide<T>& {
            return triangle[(r * (r + 1) / 2 + c) * workers];
        };
        for (int r = 0; r < size; ++r) {
            for (int c = 0; c <= r; ++c) {
                Wide<T> rest = widen(A.at(G.columns[first + r], G.columns[first + c]));
                for (int k = 0; k < c; ++k) rest -= L(r, k) * conj(L(c, k));
                if (c == r && !(real(rest) > 0 && is_finite(rest))) return false;
                L(r, c) = c == r ? Wide<T>(std::sqrt(real(rest))) : rest / real(L(c, c));
            }
        }
        // Each element of the row takes the place of a diagonal entry that is used up.
        for (int c = size - 1; c >= 0; --c) {
            Wide<T> rest = c == size - 1 ? 1 : 0;
            for (int r = c + 1; r < size; ++r) rest -= L(r, r) * L(r, c);
            L(c, c) = rest / real(L(c, c));
            G.values[first + c] = Number<T>(L(c, c));
        }
        return true;
    }
};

template <Scalar T>
std::shared_ptr<const Pattern> choose_pattern(const Matrix<T>& A, const Csr<T>& csr, int limit) {
    const MultiVector<T> inverse_diagonal = Entries<T>::invert_diagonal("fsai", A.diagonal(), true);
    Array<Index> lengths(A.device(), A.rows() + 1);
    for_each(A.device(), A.rows(), CountRow{csr.pattern->view(), limit, lengths.data()});
    Pattern pattern = Pattern::from_lengths(A.cols(), std::move(lengths));
    for_each(A.device(), A.rows(),
             ChooseColumns<T>{CsrView<T>(csr), inverse_diagonal, pattern.view()});
    return std::make_shared<const Pattern>(std::move(pattern));
}

template <Scalar T>
Csr<T> solve_rows(const Csr<T>& A, const std::shared_ptr<const Pattern>& pattern) {
    const Device& device = pattern->device();
    Csr<T> G{pattern, Values<T>(device, pattern->entries())};
    const Index size = pattern->longest_row(), triangle = size * (size + 1) / 2;
    const Index workers =
        std::min<Index>(pattern->rows, scratch_bytes / (triangle * sizeof(Wide<T>) + 1));
    const Array<Wide<T>> scratch(device, workers * triangle);
    const FirstFound bad =
        total(device, workers, SolveRows<T>{CsrView<T>(A), CsrView<T>(G), scratch.data(), workers});
    if (bad.found()) {
        refuse_row("fsai", "a pivot of", bad.position(),
                   "is not positive, so the matrix is not positive definite; ",
                   "try MINRES or GMRES without a preconditioner");
    }
    return G;
}

template <Scalar T>
class Fsai final : public Composite<T> {
public:
    Fsai(const SystemMatrix<T>& A, int limit) : Fsai(A.block(), entries_of(A), limit) {}

private:
    Fsai(const Matrix<T>& A, const Csr<T>& csr, int limit)
        : Composite<T>("fsai", A.range(), A.domain()),
          A_(A),
          G_(make_sliced(solve_rows(csr, choose_pattern(A, csr, limit)))),
          work_(this->scratch(A.range())) {
        this->set_hermitian(true);
        this->part("G", G_);
        G_.prepare(Op::adjoint, 1);
    }

    static Csr<T> entries_of(const SystemMatrix<T>& A) {
        Symmetry<T>::require("fsai", A, "; expected both triangles; try ILU(0)");
        return A.csr();
    }
    void multiply(const View<const T>& x, const View<T>& y) override {
        G_.apply(x, work_.get(x.cols()));
        G_.apply(work_.get(x.cols()), y, Op::adjoint);
    }
    void prepare_own(Op /*op*/, Index columns) override { G_.prepare(Op::adjoint, columns); }
    void refresh_own() override {
        storage_of(G_).store_values(
            solve_rows(entries_of(A_), storage_of(G_).pattern()).values.data());
    }

    Matrix<T> A_, G_;
    Scratch<T>& work_;
};

}  // namespace
}  // namespace detail

template <class T>
Operator<T> fsai(const Matrix<T>& A, const FsaiOptions& options) {
    using namespace detail;
    if (options.max_row_entries < 1 || options.max_row_entries > row_limit) {
        refuse("fsai: max_row_entries is ", options.max_row_entries, "; expected 1 to ", row_limit);
    }
    return set_up<Fsai<T>, T>(require_square("fsai", A), {.regularize = true, .positive = true},
                              options.max_row_entries);
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> fsai(const Matrix<T>&, const FsaiOptions&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
