// Block preconditioners of [F G; B C], from approximate inverses of F and of the Schur complement
// S = C - B F^-1 G (Elman, Silvester and Wathen, "Finite elements and fast iterative solvers",
// 2014).

#include <map>

#include "formats/analysis/constraints.hpp"
#include "formats/sparse/derived.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/auto/traits.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/schur.hpp"
#include "solvers/precond/row_units.hpp"

namespace krylith::detail {
namespace {

/// The rows of the field that is split off, and all the others.
struct Sides {
    std::vector<Index> primal, dual;
};

/// The last field that is mostly constraints, or else the last of all.
Index constraint_field(const std::vector<Index>& labels, const std::vector<bool>& is_constraint,
                       const Space& ranks) {
    std::map<Index, Index> votes;
    Index* vote = nullptr;
    for (std::size_t row = 0; row < labels.size(); ++row) {
        if (row == 0 || labels[row] != labels[row - 1]) vote = &votes[labels[row]];
        *vote += is_constraint[row] ? 1 : -1;
    }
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
    std::vector<bool> is_dual = Constraints<T>::marks(A);
    if (labels) {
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

template <Scalar T>
class Split final : public Composite<T>, public RowUnits<T> {
public:
    /// Without a `coupling` it is block diagonal. `sized_like` has the stand-in for C, and gives
    /// the rows their units.
    Split(const Space& space, const Sides& sides, const std::string& name,
          const Operator<T>& primal, const Operator<T>& dual,
          const std::optional<Operator<T>>& coupling, std::function<bool()> keeps_signs,
          SaddleBlocks<T> sized_like)
        : Composite<T>(name, space, space),
          primal_rows_(space.device(), sides.primal),
          dual_rows_(space.device(), sides.dual),
          primal_(this->part("primal", primal)),
          dual_(this->part("dual", dual)),
          coupling_(coupling),
          keeps_signs_(std::move(keeps_signs)),
          sized_like_(std::move(sized_like)),
          units_(space),
          u_(this->scratch(primal.range(), 2)),
          p_(this->scratch(dual.range(), 2)) {
        if (coupling) this->part("coupling", *coupling);
        take_units();
    }

    std::optional<View<const T>> row_units() const override { return units_.view(); }

private:
    void take_units() {
        scatter(sized_like_.F.diagonal(), primal_rows_, units_);
        scatter(sized_like_.C.diagonal(), dual_rows_, units_);
        RowUnits<T>::from_diagonal(units_);
        MultiVector<T> of_primal(primal_.range()), of_dual(dual_.range());
        gather(units_, primal_rows_, of_primal);
        gather(units_, dual_rows_, of_dual);
        RowUnits<T>::balance(sized_like_.G, sized_like_.B, of_primal, of_dual);
        scatter(of_dual, dual_rows_, units_);
    }
    void refresh_own() override {
        for (const auto& block : {sized_like_.F, sized_like_.G, sized_like_.B, sized_like_.C})
            block.refresh();
        take_units();
    }
    std::size_t own_bytes() const override {
        return static_cast<std::size_t>(units_.rows()) * sizeof(T);
    }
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
    SaddleBlocks<T> sized_like_;
    MultiVector<T> units_;
    Scratch<T>&u_, &p_;
};

bool has_several(const std::vector<Index>& labels, const Space& ranks) {
    const Index highest =
        largest_over(ranks, labels.empty() ? INT64_MIN : std::ranges::max(labels));
    return holds_anywhere(ranks, std::ranges::count(labels, highest) < std::ssize(labels));
}

/// What `auto` stands for in a child.
template <Scalar T>
Config child_for(const SystemMatrix<T>& block, const Config& asked, const Inputs& inputs) {
    if (asked.kind() != "auto") return asked;
    const RowStatistics rows = block.properties().rows;
    if (!rows.has_lower && !rows.has_upper) return "jacobi";
    const Traits traits = traits_of<T>(block, inputs);
    const auto labels = field_labels<T>(block, inputs);
    return labels && traits.nodes.size == 1 && has_several(*labels, block.range())
               ? "split"
               : multigrid_for(traits);
}

/// A refusal counts rows within the block, and so says which that is.
template <Scalar T>
Operator<T> build_child(const char* key, const SystemMatrix<T>& block, const Config& config,
                        const Inputs& inputs) try {
    return build_operator<T>(block, config, inputs);
} catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input || error.cause() == Error::Cause::input) throw;
    refuse_for(error.cause(), "split, in its ", key, " block of ", block.range().global_rows(),
               " rows: ", error.what());
}

}  // namespace

template <Scalar T>
Operator<T> build_split(const BuildContext<T>& at) {
    const auto options = at.template options<SplitOptions>();
    const SystemMatrix<T> A = rows_of(at);
    const Sides sides = sides_of(A, field_labels<T>(A, at.inputs()), options.field);
    Sides global = sides;
    for (auto* side : {&global.primal, &global.dual}) {
        for (Index& row : *side) row += A.range().first_row();
    }
    const SaddleBlocks<T> blocks{Derived<T>::submatrix(A, global.primal, global.primal),
                                 Derived<T>::submatrix(A, global.primal, global.dual),
                                 Derived<T>::submatrix(A, global.dual, global.primal),
                                 Derived<T>::submatrix(A, global.dual, global.dual),
                                 Constraints<T>::have_turned_signs(A)};
    const auto schur = SchurStandIn<T>::of(
        blocks, options.schur, matrix_input(at, "pressure_mass"),
        [&](const SystemMatrix<T>& S, bool is_like_mass) {
            Config dual = at.config().child("dual");
            // The weak modes of a mass matrix oscillate, so coarse levels would not help.
            if (dual.kind() == "auto" && is_like_mass && S.properties().is_hermitian)
                dual = "chebyshev(degree=16, ratio=300)";
            return build_child("dual", S, child_for(S, dual, {}), {});
        });
    const Inputs of_primal = inputs_for_rows(at.inputs(), A.range(), sides.primal);
    const Operator<T> primal =
        build_child("primal", schur.primal,
                    child_for(blocks.F, at.config().child("primal"), of_primal), of_primal);

    const bool is_diagonal = options.form == SplitOptions::Form::diagonal;
    std::function<bool()> keeps_signs = [] { return true; };
    Operator<T> dual = schur.inverse;
    if (is_diagonal || schur.kind == SplitOptions::Schur::mass) {
        const auto signs = [F = blocks.F, S = schur.signed_like] {
            F.refresh();
            S.refresh();
            return std::pair(sign_of(F), sign_of(S));
        };
        const std::pair first = signs();
        keeps_signs = [=] { return signs() == first; };
        // MINRES needs both blocks to have one sign.
        if (is_diagonal && first.first != first.second) dual = T(-1) * dual;
    }
    constexpr const char* sources[] = {"",
                                       "a mass matrix",
                                       "the diagonal of F",
                                       "the least-squares commutator",
                                       "its own block",
                                       "its own block and a lumped mass",
                                       "an augmented Lagrangian"};
    return Operator<T>(std::make_shared<Split<T>>(
        A.range(), sides,
        text("split\nblock ", is_diagonal ? "diagonal" : "triangular",
             ", with a Schur complement from ", sources[static_cast<int>(schur.kind)]),
        primal, dual, is_diagonal ? std::nullopt : std::optional(schur.coupling), keeps_signs,
        SaddleBlocks<T>{blocks.F, blocks.G, blocks.B, schur.signed_like, blocks.has_turned_signs}));
}

Effort effort_of_split(const Sizes& A, const Config& config) {
    // Forming the blocks costs as much as their multigrid does. The commutator has two cycles on
    // the small field.
    const Effort whole = effort_of_amg(A, config);
    return {.set_up = whole.set_up * 2, .step = whole.step, .refresh = whole.refresh * 2};
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_split(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
