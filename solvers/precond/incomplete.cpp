// Meijerink and van der Vorst, "An iterative solution method for linear systems of which the
// coefficient matrix is a symmetric M-matrix", 1977, as A = (I + L) D (I + U). For a Hermitian A,
// U is L^H, and this is IC(0). Jacobi sweeps may stand in for the triangular solves (Anzt, Chow and
// Dongarra, "Iterative sparse triangular solves for preconditioning", 2015); with as many for L as
// for U, the preconditioner of IC stays Hermitian and positive definite.

#include <krylith/algebra.hpp>
#include <krylith/preconditioners.hpp>

#include "device/build.hpp"
#include "device/total.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/precond/smoother.hpp"
#include "solvers/precond/triangle.hpp"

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

template <class T>
struct InvertPivot {
    Elements<const T> pivots;
    Elements<T> inverses;
    bool definite;

    KRYLITH_FUNCTION FirstFound operator()(Index i) const {
        inverses(i) = Number<T>(1) / pivots(i);
        const bool usable =
            is_finite(pivots(i)) && is_finite(inverses(i)) && (!definite || real(pivots(i)) > 0);
        return FirstFound::at(i, !usable);
    }
};

template <Scalar T>
struct Factors {
    Csr<T> L, U;
    MultiVector<T> inverse_pivots;
};

template <Scalar T>
class Incomplete final : public Preconditioner<T> {
public:
    Incomplete(const Matrix<T>& A, const Csr<T>& csr, bool definite, int sweeps, double shift)
        : Preconditioner<T>(definite ? "ic0" : "ilu0", A, definite, sweeps > 0 ? 2 : 1),
          A_(A),
          definite_(definite),
          sweeps_(sweeps),
          shift_(shift),
          lower_(*csr.pattern, false, true),
          upper_(*csr.pattern, true, sweeps == 0),
          factors_(factorize(csr)) {
        if (sweeps == 0) return;
        for (Csr<T>* triangle : {&factors_.L, &factors_.U}) {
            sweepers_.emplace_back(
                Matrix<T>(make_sliced(Csr<T>{triangle->pattern, std::move(triangle->values)})));
        }
    }

    std::size_t stored_bytes() const override {
        std::size_t bytes =
            lower_.bytes() + upper_.bytes() + factors_.L.values.bytes() + factors_.U.values.bytes();
        for (const Relaxer<T>& sweeper : sweepers_) bytes += sweeper.matrix().stored_bytes();
        return bytes + static_cast<std::size_t>(A_.rows()) * sizeof(T);
    }
    void refresh() override {
        const Factors<T> fresh = factorize(storage_of(A_).csr());
        copy(fresh.inverse_pivots, factors_.inverse_pivots);
        for (const int side : {0, 1}) {
            const Values<T>& values = (side == 0 ? fresh.L : fresh.U).values;
            if (sweeps_ > 0) {
                sliced(side).store_values(values.data());
            } else {
                copy_within(A_.device(), (side == 0 ? factors_.L : factors_.U).values.data(),
                            values.data(), values.bytes());
            }
        }
    }

    /// With its diagonal, and with D shared out as the usual form of the factorization has it.
    HostCsr<T> factor(int side) const {
        const Csr<T>& own = side == 0 ? factors_.L : factors_.U;
        const HostCsr<T> strict =
            Matrix<T>(make_csr(sweeps_ > 0 ? sliced(side).csr()
                                           : Csr<T>{own.pattern, own.values.clone()}))
                .to_host();
        std::vector<T> shares(static_cast<std::size_t>(strict.rows));
        download(factors_.inverse_pivots, shares.data(), strict.rows);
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
    MatrixImpl<T>& sliced(int side) const {
        return static_cast<MatrixImpl<T>&>(sweepers_[side].matrix().impl());
    }

    Factors<T> factorize(const Csr<T>& csr) const {
        const char* call = definite_ ? "ic0" : "ilu0";
        if (definite_) Entries<T>::require_hermitian(call, csr);
        // A zero that the elimination would fill is refused too: ILU(0) has no place for it.
        MultiVector<T> pivots = A_.diagonal();
        Factors<T> factors{Entries<T>::restrict_to(csr, lower_.pattern()),
                           Entries<T>::restrict_to(csr, upper_.pattern()),
                           Entries<T>::invert_diagonal(call, clone(pivots), definite_)};
        scale(static_cast<Real<T>>(1 + shift_), pivots);
        Array<int> done(A_.device(), A_.rows());
        done.clear();
        for_each_warp_in_order(A_.device(), lower_.precedence(),
                               EliminateRow<T>{CsrView<T>(factors.L), CsrView<T>(factors.U), pivots,
                                               definite_, done.data()});
        const FirstFound bad = total(A_.device(), A_.rows(),
                                     InvertPivot<T>{pivots, factors.inverse_pivots, definite_});
        if (!bad.found()) return factors;
        T pivot{};
        download(pivots.view().block(bad.position(), 0, 1, 1), &pivot, 1);
        refuse_row(call, "the pivot of", bad.position(), "is ", pivot,
                   "; try a shift of the diagonal, such as ", shift_ == 0 ? 0.1 : 4 * shift_,
                   definite_ ? ", or FSAI" : ", or Jacobi");
    }

    void precondition(const View<const T>& x, const View<T>& y) override {
        const Number<T>* inverse_pivots = numbers(factors_.inverse_pivots.data());
        const View<T> middle = this->work(0);
        if (sweeps_ > 0) {
            sweep(sweepers_[0], x, inverse_pivots, middle, this->work(1));
            sweep(sweepers_[1], middle, nullptr, y, this->work(1));
        } else {
            lower_.substitute<T>(factors_.L.values.data(), nullptr, x, middle);
            upper_.substitute<T>(factors_.U.values.data(), inverse_pivots, middle, y);
        }
    }
    /// y = b - triangle y, again and again from y = b; the last is scaled.
    void sweep(Relaxer<T>& triangle, const View<const T>& b, const Number<T>* scaling,
               const View<T>& y, const View<T>& other) const {
        View<const T> current = b;
        for (int left = sweeps_; left > 0; --left) {
            const View<T>& next = left % 2 == 1 ? y : other;
            triangle({.d = left == 1 ? scaling : nullptr}, b, current, next);
            current = next;
        }
    }
    void prepare_parts(Index columns) override {
        for (Relaxer<T>& sweeper : sweepers_) sweeper.prepare(columns);
    }

    Matrix<T> A_;
    bool definite_;
    int sweeps_;
    double shift_;
    Triangle lower_, upper_;
    /// With sweeps, the triangles' values are in `sweepers_` alone.
    Factors<T> factors_;
    std::vector<Relaxer<T>> sweepers_;
};

template <Scalar T>
IncompleteFactors<T> factorize(const char* call, const Matrix<T>& A, bool definite,
                               const FactorOptions& options) {
    const int sweeps = options.sweeps.value_or(A.device().is_cuda() ? default_sweeps_on_gpu : 0);
    if (sweeps < 0 || sweeps > 1000) refuse(call, ": sweeps is ", sweeps, "; expected 0 to 1000");
    if (!(options.shift >= 0) || !std::isfinite(options.shift))
        refuse(call, ": shift is ", options.shift, "; expected a finite number, 0 or more");
    return IncompleteFactors<T>(std::make_shared<Incomplete<T>>(
        A, storage_of(require_square(call, A)).csr(), definite, sweeps, options.shift));
}

}  // namespace
}  // namespace detail

template <Scalar T>
HostCsr<T> IncompleteFactors<T>::lower() const {
    return detail::impl_as<detail::Incomplete<T>>(*this, "ILU(0) or IC(0)").factor(0);
}

template <Scalar T>
HostCsr<T> IncompleteFactors<T>::upper() const {
    return detail::impl_as<detail::Incomplete<T>>(*this, "ILU(0) or IC(0)").factor(1);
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
