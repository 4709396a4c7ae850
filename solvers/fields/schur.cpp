// Stand-ins for a Schur complement (Elman, Silvester and Wathen, "Finite elements and fast
// iterative solvers", 2014). Throughout, D is the diagonal of F.

#include "solvers/fields/schur.hpp"

#include "formats/analysis/constraints.hpp"
#include "formats/sparse/derived.hpp"

namespace krylith::detail {
namespace {

using enum SplitOptions::Schur;

/// The diagonal of B D^-1 G is like the pressure's mass over the stiffness, which the Schur
/// complement of an elliptic F is like too. On smooth pressures it is about so many times less.
constexpr double lumping_factor = 2.5;

template <Scalar T>
SplitOptions::Schur schur_for(const SaddleBlocks<T>& A, bool has_mass) {
    const RowStatistics own = A.C.properties().rows;
    const auto [rows, is_hermitian] = A.F.properties();
    const Index order = A.F.range().global_rows();
    const bool is_stabilised = own.positive + own.negative > 0;
    if (own.empty + own.zero == 0 && sign_of(A.C) == sign_of(A.F) && !A.has_turned_signs)
        return block;
    if (has_mass && is_hermitian) return mass;
    // Where F is like a mass matrix, its diagonal stands in for it.
    if (2 * rows.balanced < order) return diagonal;
    // Constraints on an interface, or a few on the whole, may be all that holds a body.
    if (!is_stabilised &&
        (2 * A.G.properties().rows.empty > order || 1000 * A.C.range().global_rows() < order))
        return augmented;
    // A mass misses the pressures of a stiff inclusion (Rudi, Stadler and Ghattas, "Weighted BFBT
    // preconditioner for Stokes flow problems with highly heterogeneous viscosity", 2017).
    return is_stabilised || (is_hermitian && !Constraints<T>::meet_jumps(A.F)) ? lumped
                                                                               : commutator;
}

/// A row of a product's right factor costs the square of its length. Returns the short rows, which
/// together cost at most `room`, and any others.
template <Scalar T>
std::pair<SystemMatrix<T>, std::optional<SystemMatrix<T>>> by_length(const SystemMatrix<T>& X,
                                                                     Index room) {
    const Space& rows = X.range();
    constexpr Index always_short = 128;
    if (Index{1} << X.properties().rows.log2_longest <= always_short) return {X, std::nullopt};
    const DistributedCsr<T> csr = X.csr();
    const std::vector<Index> offsets = csr.pattern->offsets.to_host();
    const auto length = [&](Index i) {
        return offsets[csr.known_rows.first_own() + i + 1] -
               offsets[csr.known_rows.first_own() + i];
    };
    const auto cost_up_to = [&](Index limit) {
        Index cost = 0;
        for (Index i = 0; i < X.rows() && cost <= room; ++i)
            cost += length(i) <= limit ? length(i) * length(i) : 0;
        return sum_over(rows, cost);
    };
    Index limit = Index{1} << X.properties().rows.log2_longest;
    while (limit > always_short && cost_up_to(limit) > room) limit /= 2;
    std::vector<Index> lists[2];
    for (Index i = 0; i < X.rows(); ++i)
        lists[length(i) > limit ? 1 : 0].push_back(rows.first_row() + i);
    if (holds_everywhere(rows, lists[1].empty())) return {X, std::nullopt};
    return {Derived<T>::with_rows(X, lists[0]), Derived<T>::with_rows(X, lists[1])};
}

template <Scalar T>
class StandIns {
    using Make = Derived<T>;
    using Rows = SystemMatrix<T>;

public:
    explicit StandIns(const SaddleBlocks<T>& A)
        : A_(A),
          scaling_(Make::diagonal(A.F, true)),
          scaled_G_(Make::product(scaling_, A.G)),
          room_(8 * (A.F.entries() + A.B.entries())) {}

    Rows lumped() const {
        return Make::sum(1, A_.C, static_cast<Real<T>>(-lumping_factor),
                         Make::diagonal_of_product(A_.B, scaled_G_));
    }
    /// C - B D^-1 G. Of an unknown that is in very many constraints, only the diagonal is kept. The
    /// rest has rank 1, and costs a Krylov method one iteration.
    Rows sparse() const { return Make::sum(1, A_.C, -1, without_fill(A_.B, scaled_G_)); }
    /// With L that matrix, S^-1 is about -L^-1 (B D^-1 F D^-1 G) L^-1.
    Operator<T> commuted(const Operator<T>& outer) const {
        return T(-1) * (outer * Make::product(A_.B, scaling_) * A_.F * scaled_G_ * outer);
    }
    /// F - G W B, which is regular even where F is not (Golub and Greif, "On solving
    /// block-structured indefinite linear systems", 2003).
    Rows stiffened(const Rows& W) const {
        return Make::sum(1, A_.F, -1, without_fill(Make::product(A_.G, W), A_.B));
    }

private:
    Rows without_fill(const Rows& left, const Rows& right) const {
        const auto [short_rows, long_rows] = by_length(right, room_);
        const Rows product = Make::product(left, short_rows);
        return long_rows ? Make::sum(1, product, 1, Make::diagonal_of_product(left, *long_rows))
                         : product;
    }

    const SaddleBlocks<T>& A_;
    Rows scaling_, scaled_G_;
    Index room_;
};

}  // namespace

template <Scalar T>
SchurStandIn<T> SchurStandIn<T>::of(const SaddleBlocks<T>& A, SplitOptions::Schur asked,
                                    const std::optional<SystemMatrix<T>>& given_mass,
                                    const Inverter& inverse_of) {
    const SplitOptions::Schur kind =
        asked == automatic ? schur_for(A, given_mass.has_value()) : asked;
    if (kind == block) return {kind, A.F, A.G, inverse_of(A.C, false), A.C};
    const StandIns<T> stand_ins(A);
    const SystemMatrix<T> S =
        kind == lumped || kind == mass ? stand_ins.lumped() : stand_ins.sparse();
    if (kind == mass) {
        if (!given_mass) refuse("split: schur=mass needs the input pressure_mass");
        if (given_mass->rows() != A.C.rows() || given_mass->cols() != A.C.rows()) {
            refuse_input("pressure_mass", "split: pressure_mass is ", given_mass->rows(), " x ",
                         given_mass->cols(), "; expected ", A.C.rows(), " x ", A.C.rows());
        }
        return {kind, A.F, A.G, inverse_of(Derived<T>::sum(1, A.C, sign_of(S), *given_mass), false),
                S};
    }
    const Operator<T> inverse = inverse_of(S, kind == augmented);
    if (kind != augmented)
        return {kind, A.F, A.G, kind == commutator ? stand_ins.commuted(inverse) : inverse, S};
    // The weights add to the inverse of the Schur complement, of which S gives the rough part.
    const SystemMatrix<T> W = Derived<T>::diagonal(S, true);
    return {kind, stand_ins.stiffened(W), T(2) * A.G, W + T(0.5) * inverse, S};
}

#define KRYLITH_INSTANTIATE(T) template struct SchurStandIn<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
