// Meijerink and van der Vorst, "An iterative solution method for linear systems of which the
// coefficient matrix is a symmetric M-matrix", 1977, as A = (I + L) D (I + U). For a Hermitian A,
// U is L^H, and this is IC(0). Jacobi sweeps may stand in for the triangular solves (Anzt, Chow and
// Dongarra, "Iterative sparse triangular solves for preconditioning", 2015); with as many for L as
// for U, the preconditioner of IC stays Hermitian and positive definite.

#include <krylith/algebra.hpp>
#include <krylith/preconditioners.hpp>

#include "formats/analysis/analyser.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/precond/triangle_solves.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

constexpr int default_sweeps_on_gpu = 2;

/// A warp subtracts each earlier row as soon as that is done, with its U divided by its pivot.
template <class T>
struct EliminateRow {
    CsrView<T> L, U;
    Elements<T> pivots;
    bool definite;
    int* done;

    KRYLITH_FUNCTION void operator()(Index i) const {
        for (Index e = L.offsets[i]; e < L.offsets[i + 1]; ++e) {
            const Index k = L.columns[e];
            while (peek(done[k]) == 0) {
            }
            fence_on_gpu();
            const Number<T> factor = L.values[e];
            subtract_row(i, e, factor);
            meet_lanes();
            if (is_leader()) L.values[e] = factor / pivots(k);
        }
        const Number<T> pivot =
            definite ? Number<T>(static_cast<Real<T>>(real(pivots(i)))) : pivots(i);
        meet_lanes();
        if (is_leader()) pivots(i) = pivot;
        spread_over_lanes(U.length(i), [&](Index place) {
            Number<T>& value = U.values[U.offsets[i] + place];
            value = value / pivot;
        });
        fence_on_gpu();
        meet_lanes();
        if (is_leader()) post(done[i], 1);
    }

    /// From row i, the row of U that its entry e names, where both have entries. It walks the
    /// shorter and searches the longer, or one dense row would cost its length in every other row.
    KRYLITH_FUNCTION void subtract_row(Index i, Index e, Number<T> factor) const {
        const Index k = L.columns[e], left = L.offsets[i + 1] - e - 1,
                    rest = left + 1 + U.length(i);
        if (U.length(k) <= rest) {
            spread_over_lanes(U.length(k), [&](Index place) {
                const Index f = U.offsets[k] + place, j = U.columns[f];
                const CsrView<T>& side = j < i ? L : U;
                const Index target = j == i ? -1 : side.find(i, j);
                if (j == i) pivots(i) -= factor * U.values[f];
                if (target >= 0) side.values[target] -= factor * U.values[f];
            });
            return;
        }
        spread_over_lanes(rest, [&](Index place) {
            const CsrView<T>& side = place < left ? L : U;
            const Index own = place < left ? e + 1 + place : U.offsets[i] + place - left - 1;
            const Index f = U.find(k, place == left ? i : side.columns[own]);
            if (f >= 0) (place == left ? pivots(i) : side.values[own]) -= factor * U.values[f];
        });
    }
};

template <Scalar T>
class Incomplete final : public Composite<T> {
public:
    Incomplete(const SystemMatrix<T>& A, bool definite, int sweeps, double shift)
        : Composite<T>(text(definite ? "ic0" : "ilu0",
                            sweeps == 0 ? " with exact solves" : text(" with ", sweeps, " sweeps")),
                       A.range(), A.domain()),
          A_(A.block()),
          definite_(definite),
          sweeps_(sweeps),
          shift_(shift),
          plain_(plan(A.csr())),
          work_(this->scratch(A.range(), sweeps > 0 ? 2 : 1)) {
        this->set_hermitian(definite);
    }

    /// With its diagonal, and with D shared out as the usual form of the factorization has it.
    HostCsr<T> factor(int side) const {
        const HostCsr<T> strict = Matrix<T>(make_csr(plain_.triangle(side))).to_host();
        std::vector<T> shares(static_cast<std::size_t>(strict.rows));
        download(plain_.inverse_pivots(), shares.data(), strict.rows);
        for (T& share : shares)
            share = definite_ ? std::sqrt(T(1) / share) : side == 0 ? T(1) : T(1) / share;
        HostCsr<T> whole{strict.rows, strict.cols, {0}};
        const auto add = [&](Index row, Index col, T value) {
            whole.col_indices.push_back(col);
            whole.values.push_back(value * shares[side == 0 ? col : row]);
        };
        for (Index row = 0; row < strict.rows; ++row) {
            if (side == 1) add(row, row, 1);
            for (Index k = strict.row_offsets[row]; k < strict.row_offsets[row + 1]; ++k)
                add(row, strict.col_indices[k], strict.values[k]);
            if (side == 0) add(row, row, 1);
            whole.row_offsets.push_back(std::ssize(whole.values));
        }
        return whole;
    }

private:
    TriangleSolves<T> plan(const Csr<T>& csr) const {
        Triangle lower(*csr.pattern, false, true), upper(*csr.pattern, true, sweeps_ == 0);
        Factors<T> factors = factorize(csr, lower, upper);
        return {std::move(lower), std::move(upper), std::move(factors), sweeps_};
    }

    Factors<T> factorize(const Csr<T>& csr, const Triangle& lower, const Triangle& upper) const {
        const char* call = definite_ ? "ic0" : "ilu0";
        if (definite_) Symmetry<T>::require(call, A_, "; expected both triangles; try ILU(0)");
        // A zero that the elimination would fill is refused too: ILU(0) has no place for it.
        MultiVector<T> pivots = A_.diagonal();
        Factors<T> factors{Entries<T>::restrict_to(csr, lower.pattern()),
                           Entries<T>::restrict_to(csr, upper.pattern()),
                           Entries<T>::invert_diagonal(call, clone(pivots), definite_)};
        scale(static_cast<Real<T>>(1 + shift_), pivots);
        Array<int> done(A_.device(), A_.rows());
        done.clear();
        for_each_warp_in_order(A_.device(), lower.precedence(),
                               EliminateRow<T>{CsrView<T>(factors.L), CsrView<T>(factors.U), pivots,
                                               definite_, done.data()});
        copy(pivots, factors.inverse_pivots);
        const FirstFound bad = Entries<T>::invert(factors.inverse_pivots, definite_);
        if (!bad.found()) return factors;
        T pivot{};
        download(pivots.view().block(bad.position(), 0, 1, 1), &pivot, 1);
        refuse_row(call, "the pivot of", bad.position(), "is ", pivot,
                   "; try a shift of the diagonal, such as ", shift_ == 0 ? 0.1 : 4 * shift_,
                   definite_ ? ", or FSAI" : ", or Jacobi");
    }

    void multiply(const View<const T>& x, const View<T>& y) override { plain_.solve(x, y, work_); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        adjoint_.value().solve(x, y, work_);
    }
    void prepare_own(Op op, Index columns) override {
        if (op == Op::none) return plain_.prepare(columns);
        if (!adjoint_) {
            Factors<T> flipped = plain_.adjoint_factors();
            Triangle lower(*flipped.L.pattern, false, sweeps_ == 0),
                upper(*flipped.U.pattern, true, sweeps_ == 0);
            flipped.L.pattern = lower.pattern();
            flipped.U.pattern = upper.pattern();
            adjoint_.emplace(std::move(lower), std::move(upper), std::move(flipped), sweeps_);
        }
        adjoint_->prepare(columns);
    }
    void refresh_own() override {
        plain_.store(factorize(storage_of(A_).csr(), plain_.lower, plain_.upper));
        if (adjoint_) adjoint_->store(plain_.adjoint_factors());
    }
    std::size_t own_bytes() const override {
        return plain_.bytes() + (adjoint_ ? adjoint_->bytes() : 0);
    }

    Matrix<T> A_;
    bool definite_;
    int sweeps_;
    double shift_;
    TriangleSolves<T> plain_;
    /// Made at the first transposed product.
    std::optional<TriangleSolves<T>> adjoint_;
    Scratch<T>& work_;
};

template <Scalar T>
IncompleteFactors<T> factorize(const char* call, const Matrix<T>& A, bool definite,
                               const FactorOptions& options) {
    const int sweeps = options.sweeps.value_or(A.device().is_cuda() ? default_sweeps_on_gpu : 0);
    if (sweeps < 0 || sweeps > 1000) refuse(call, ": sweeps is ", sweeps, "; expected 0 to 1000");
    if (!(options.shift >= 0) || !std::isfinite(options.shift))
        refuse(call, ": shift is ", options.shift, "; expected a finite number, 0 or more");
    return IncompleteFactors<T>(Handles::shared(set_up<Incomplete<T>, T>(
        require_square(call, A), {.regularize = true, .positive = definite}, definite, sweeps,
        options.shift)));
}

}  // namespace
}  // namespace detail

template <Scalar T>
HostCsr<T> IncompleteFactors<T>::lower() const {
    return detail::impl_as<detail::Incomplete<T>>(detail::unwrapped(*this),
                                                  "ILU(0), or IC(0) of a positive definite matrix")
        .factor(0);
}

template <Scalar T>
HostCsr<T> IncompleteFactors<T>::upper() const {
    return detail::impl_as<detail::Incomplete<T>>(detail::unwrapped(*this),
                                                  "ILU(0), or IC(0) of a positive definite matrix")
        .factor(1);
}

template <class T>
IncompleteFactors<T> ilu0(const Matrix<T>& A, const FactorOptions& options) {
    return detail::factorize("ilu0", A, false, options);
}

template <class T>
IncompleteFactors<T> ic0(const Matrix<T>& A, const FactorOptions& options) {
    return detail::factorize("ic0", A, true, options);
}

#define KRYLITH_INSTANTIATE(T)                                                  \
    template class IncompleteFactors<T>;                                        \
    template IncompleteFactors<T> ilu0(const Matrix<T>&, const FactorOptions&); \
    template IncompleteFactors<T> ic0(const Matrix<T>&, const FactorOptions&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
