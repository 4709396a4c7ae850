// Block preconditioners of [F G; B C], from approximate inverses of F and of the Schur complement
// S = C - B F^-1 G (Elman, Silvester and Wathen, "Finite elements and fast iterative solvers",
// 2014).

#include <map>

#include "formats/sparse/derived.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"

namespace krylith::detail {
namespace {

/// The rows of the field that is split off, and all the others.
struct Sides {
    std::vector<Index> primal, dual;
};

template <Scalar T>
std::vector<T> diagonal_on_host(const SystemMatrix<T>& A) {
    std::vector<T> diagonal(static_cast<std::size_t>(A.rows()));
    download(A.diagonal(), diagonal.data(), A.rows());
    return diagonal;
}

/// A constraint shows in a diagonal that is zero, or whose sign differs from most rows'.
template <Scalar T>
std::vector<bool> looks_like_constraint(const SystemMatrix<T>& A) {
    const std::vector<T> diagonal = diagonal_on_host(A);
    Index balance = 0;
    for (const T entry : diagonal) balance += (std::real(entry) > 0) - (std::real(entry) < 0);
    balance = sum_over(A.range(), balance);
    std::vector<bool> marks;
    marks.reserve(diagonal.size());
    for (const T entry : diagonal)
        marks.push_back(!(std::real(entry) * (balance < 0 ? -1 : 1) > 0));
    return marks;
}

/// The last field that is mostly constraints, or else the last of all.
Index constraint_field(const std::vector<Index>& labels, const std::vector<bool>& is_constraint,
                       const Space& ranks) {
    std::map<Index, Index> votes;
    for (std::size_t row = 0; row < labels.size(); ++row)
        votes[labels[row]] += is_constraint[row] ? 1 : -1;
    const auto last_left = [&] {
        return largest_over(ranks, votes.empty() ? INT64_MIN : votes.rbegin()->first);
    };
    const Index last = last_left();
    for (Index field = last; field != INT64_MIN; field = last_left()) {
        if (sum_over(ranks, votes[field]) > 0) return field;
        votes.erase(field);
    }
    return last;
}

template <Scalar T>
Sides sides_of(const SystemMatrix<T>& A, const std::optional<std::vector<Index>>& labels,
               std::optional<Index> field) {
    if (field && !labels) refuse("split: the key field needs the input fields");
    std::vector<bool> is_dual = looks_like_constraint(A);
    if (labels) {
        if (std::ssize(*labels) != A.rows())
            refuse_input("fields", "split: fields has ", labels->size(),
                         " labels; expected one for each of the ", A.rows(), " rows");
        if (!field) field = constraint_field(*labels, is_dual, A.range());
        for (Index row = 0; row < A.rows(); ++row) is_dual[row] = (*labels)[row] == field;
    }
    Sides sides;
    for (Index row = 0; row < A.rows(); ++row)
        (is_dual[row] ? sides.dual : sides.primal).push_back(row);
    if (holds_everywhere(A.range(), sides.primal.empty()) ||
        holds_everywhere(A.range(), sides.dual.empty())) {
        const char* need = "split needs rows inside and outside the field that it splits off; ";
        if (labels) refuse_input("fields", need, "the input fields has none for one side");
        refuse(need, "the diagonal shows no constraint, so give the input fields");
    }
    return sides;
}

/// 1 unless most of the diagonal is negative.
template <Scalar T>
T sign_of(const SystemMatrix<T>& A) {
    const RowStatistics rows = A.properties().rows;
    return rows.negative > rows.positive ? -1 : 1;
}

template <Scalar T>
class Split final : public Composite<T> {
public:
    /// Without a `coupling` it is block diagonal.
    Split(const Space& space, const Sides& sides, const std::string& name,
          const Operator<T>& primal, const Operator<T>& dual,
          const std::optional<Operator<T>>& coupling, std::function<bool()> keeps_signs)
        : Composite<T>(name, space, space),
          primal_rows_(space.device(), sides.primal),
          dual_rows_(space.device(), sides.dual),
          primal_(this->part("primal", primal)),
          dual_(this->part("dual", dual)),
          coupling_(coupling),
          keeps_signs_(std::move(keeps_signs)),
          u_(this->scratch(primal.range(), 2)),
          p_(this->scratch(dual.range(), 2)) {
        if (coupling) this->part("coupling", *coupling);
    }

private:
    bool plan_fits() const override { return keeps_signs_(); }
    /// The dual side comes first in the product, and last in its adjoint.
    void run(Op op, const View<const T>& r, const View<T>& z) {
        const Index columns = r.cols();
        const View<T> r_u = u_.get(columns), u = u_.get(columns, 1), r_p = p_.get(columns),
                      p = p_.get(columns, 1);
        gather(r, primal_rows_, r_u);
        gather(r, dual_rows_, r_p);
        if (op == Op::none) {
            dual_.apply(r_p, p);
            if (coupling_) coupling_->apply(-1, p, 1, r_u);
            primal_.apply(r_u, u);
        } else {
            primal_.apply(r_u, u, op);
            if (coupling_) coupling_->apply(-1, u, 1, r_p, op);
            dual_.apply(r_p, p, op);
        }
        scatter(u, primal_rows_, z);
        scatter(p, dual_rows_, z);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(Op::adjoint, x, y);
    }

    RowList primal_rows_, dual_rows_;
    Operator<T> primal_, dual_;
    std::optional<Operator<T>> coupling_;
    std::function<bool()> keeps_signs_;
    Scratch<T>&u_, &p_;
};

/// Where F is like a mass matrix, its diagonal stands in for it. Where it is like a Laplacian, S is
/// like a mass matrix, but only while convection is weak.
template <Scalar T>
SplitOptions::Schur schur_for(const SystemMatrix<T>& F, const SystemMatrix<T>& C, bool has_mass) {
    using enum SplitOptions::Schur;
    const RowStatistics own = C.properties().rows;
    if (own.empty + own.zero == 0 && sign_of(C) == sign_of(F)) return block;
    if (has_mass && F.properties().is_hermitian) return mass;
    return 2 * F.properties().rows.balanced < F.range().global_rows() ? diagonal : commutator;
}

}  // namespace

template <Scalar T>
Operator<T> build_split(const BuildContext<T>& at) {
    using enum SplitOptions::Schur;
    const auto options = at.template options<SplitOptions>();
    const SystemMatrix<T> A = rows_of(at);
    const auto labels = at.input_labels("fields");
    const Sides sides = sides_of(A, labels, options.field);
    Sides global = sides;
    for (auto* side : {&global.primal, &global.dual}) {
        for (Index& row : *side) row += A.range().first_row();
    }
    const SystemMatrix<T> F = Derived<T>::submatrix(A, global.primal, global.primal),
                          G = Derived<T>::submatrix(A, global.primal, global.dual),
                          B = Derived<T>::submatrix(A, global.dual, global.primal),
                          C = Derived<T>::submatrix(A, global.dual, global.dual);
    const std::optional<SystemMatrix<T>> given_mass = matrix_input(at, "pressure_mass");
    const auto schur =
        options.schur == automatic ? schur_for(F, C, given_mass.has_value()) : options.schur;

    const Inputs of_primal = inputs_for_rows(at.inputs(), A.range(), sides.primal);
    const Inputs of_dual;
    const auto inverse_of = [&](const SystemMatrix<T>& S) {
        return build_operator<T>(S, at.config().child("dual"), of_dual);
    };
    const SystemMatrix<T> scaling = Derived<T>::diagonal(F, true);
    const SystemMatrix<T> scaled_G = Derived<T>::product(scaling, G);
    const SystemMatrix<T> approximate =
        schur == block ? C : Derived<T>::sum(1, C, -1, Derived<T>::product(B, scaled_G));
    const T sign = sign_of(approximate), sign_of_f = sign_of(F);
    const auto keeps_signs = [=] {
        F.refresh();
        const bool needs_sign = schur == mass || options.form == SplitOptions::Form::diagonal;
        if (needs_sign) approximate.refresh();
        return !needs_sign || (sign_of(approximate) == sign && sign_of(F) == sign_of_f);
    };

    std::optional<Operator<T>> dual;
    if (schur == mass) {
        if (!given_mass) refuse("split: schur=mass needs the input pressure_mass");
        if (given_mass->rows() != C.rows() || given_mass->cols() != C.rows()) {
            refuse_input("pressure_mass", "split: pressure_mass is ", given_mass->rows(), " x ",
                         given_mass->cols(), "; expected ", C.rows(), " x ", C.rows());
        }
        dual = inverse_of(Derived<T>::sum(1, C, sign, *given_mass));
    } else if (schur == commutator) {
        // With L = -B D^-1 G for the diagonal D of F: S^-1 is about -L^-1 (B D^-1 F D^-1 G) L^-1.
        const Operator<T> outer = inverse_of(approximate);
        dual = T(-1) * (outer * Derived<T>::product(B, scaling) * F * scaled_G * outer);
    } else {
        dual = inverse_of(approximate);
    }
    const bool is_diagonal = options.form == SplitOptions::Form::diagonal;
    // MINRES needs both blocks to have one sign.
    if (is_diagonal && sign != sign_of_f) dual = T(-1) * *dual;
    constexpr const char* sources[] = {"", "a mass matrix", "the diagonal of F",
                                       "the least-squares commutator", "its own block"};
    return Operator<T>(std::make_shared<Split<T>>(
        A.range(), sides,
        text("split\nblock ", is_diagonal ? "diagonal" : "triangular",
             ", with a Schur complement from ", sources[static_cast<int>(schur)]),
        build_operator<T>(F, at.config().child("primal"), of_primal), *dual,
        is_diagonal ? std::nullopt : std::optional<Operator<T>>(G), keeps_signs));
}

Effort effort_of_split(const Sizes& A, const Config& config) {
    // Forming the blocks costs as much as their multigrid does. The commutator has two cycles on
    // the small field.
    const Effort whole = effort_of_amg(A, config);
    return {.set_up = whole.set_up * 2, .step = whole.step * 1.25};
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_split(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
