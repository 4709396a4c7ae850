// What a method may call from the host, in the place of passes of its own.

#include <krylith/method.hpp>

#include "device/backend.hpp"

namespace krylith::kernels {
namespace {

template <Scalar T>
struct ApplyDiagonal {
    Diagonal<T> diagonal;
    Elements<const T> r;
    Elements<T> z;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const { z(i, j) = diagonal(i, r(i, j)); }
};

struct CountIteration {
    Column* column;
    double norm;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const {
        if (column->iterating()) column->count_iteration(norm / column->scale());
    }
};

struct EndCycle {
    Column* column;
    Status cause;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const { column->end_cycle(cause); }
};

/// A graph would repeat what the host has said once.
template <Scalar T>
Column* column_for_host(const System<T>& system, Index j) {
    detail::Backend::of(system.device())
        .forbid_in_graph("hand a column's state to or from the host");
    if (j < 0 || j >= system.count)
        detail::refuse("a method named column ", j, "; expected 0 to ", system.count - 1);
    return system.columns + j;
}

}  // namespace

template <Scalar T>
bool System<T>::is_iterating(Index j) const {
    const Column* own = column_for_host(*this, j);
    note_question(j);
    Column column;
    detail::download(device(), {&column, own, sizeof column});
    return column.iterating();
}

template <Scalar T>
void System<T>::count_iteration(Index j, double norm) const {
    for_each(device(), 1, CountIteration{column_for_host(*this, j), norm});
}

template <Scalar T>
void System<T>::end_cycle(Index j, Status cause) const {
    for_each(device(), 1, EndCycle{column_for_host(*this, j), cause});
}

template <Scalar T>
void System<T>::precondition(const View<const T>& given, const View<T>& z) const {
    if (preconditioner) return preconditioner->apply(given, z);
    detail::require_operand("precondition", "r", given, device(), A.cols(), given.cols());
    detail::require_operand("precondition", "z", z, device(), A.cols(), given.cols());
    for_each(A.domain(), given.cols(), ApplyDiagonal<T>{diagonal, given, z});
}

#define KRYLITH_INSTANTIATE(T)                                                         \
    template void System<T>::precondition(const View<const T>&, const View<T>&) const; \
    template bool System<T>::is_iterating(Index) const;                                \
    template void System<T>::count_iteration(Index, double) const;                     \
    template void System<T>::end_cycle(Index, Status) const;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::kernels
