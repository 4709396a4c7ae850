#include "solvers/precond/coverage.hpp"

#include "formats/system_matrix.hpp"
#include "vectors/terms.hpp"

namespace krylith::detail {
namespace {

/// A distributed matrix on one rank is its block.
template <Scalar T>
std::shared_ptr<const void> identity_of(const Operator<T>& A) {
    const auto matrix = SystemMatrix<T>::of(A);
    return Handles::shared<T>(matrix ? matrix->block() : A);
}

}  // namespace

template <Scalar T>
ValueChanges value_changes_of(const Operator<T>& A) {
    std::vector<Term<T>> terms;
    list_terms<T>({A}, terms);
    ValueChanges changes;
    for (const Term<T>& term : terms) {
        if (const auto matrix = SystemMatrix<T>::of(term.op))
            changes.counters.push_back(&matrix->stamps().values);
    }
    return changes;
}

template <Scalar T>
void note_set_up(const Operator<T>& M, const Operator<T>& A) {
    Inversion& noted = Handles::inversion(M.impl());
    noted.changes = value_changes_of(A);
    noted.changes_at_set_up = noted.changes.total();
}

template <Scalar T>
void note_coverage(const Operator<T>& M, const Operator<T>& A, Coverage coverage) {
    Inversion& noted = Handles::inversion(M.impl());
    noted.coverage = coverage;
    noted.inverted = identity_of(A);
    note_set_up(M, A);
    noted.has_null_space = Tree::any(M, &Inversion::has_null_space);
    noted.misses_modes = Tree::any(M, &Inversion::misses_modes);
    noted.has_old_aggregates = Tree::any(M, &Inversion::has_old_aggregates);
}

template <Scalar T>
Coverage coverage_of(const Operator<T>& M, const Operator<T>& A, bool has_same_modes) {
    const Inversion& noted = Handles::inversion(M.impl());
    const bool is_current =
        holds_everywhere(A.range(), noted.changes.total() == noted.changes_at_set_up);
    if (!holds_everywhere(A.range(), noted.inverted == identity_of(A) && !noted.misses_modes &&
                                         (is_current || has_same_modes)))
        return Coverage::unknown;
    if (holds_anywhere(A.range(),
                       noted.has_null_space || (noted.has_old_aggregates && !has_same_modes)))
        return Coverage::regular_modes;
    return is_current ? noted.coverage : std::min(noted.coverage, Coverage::smooth_modes);
}

#define KRYLITH_INSTANTIATE(T)                                                     \
    template ValueChanges value_changes_of(const Operator<T>&);                    \
    template void note_set_up(const Operator<T>&, const Operator<T>&);             \
    template void note_coverage(const Operator<T>&, const Operator<T>&, Coverage); \
    template Coverage coverage_of(const Operator<T>&, const Operator<T>&, bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
