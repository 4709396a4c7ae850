#pragma once

#include <krylith/inputs.hpp>

#include "formats/distributed/redistribution.hpp"

namespace krylith::detail {

/// That input as vectors over the space, on its device; empty if it was not given.
template <Scalar To>
std::optional<MultiVector<To>> vectors_input(const Inputs& inputs, const std::string& name,
                                             const Space& space);

/// The same where only the directions count, so that each is scaled to fit single precision.
template <Scalar T>
std::optional<MultiVector<T>> directions_input(const Inputs& inputs, const std::string& name,
                                               const Space& space);

/// Before a refresh that builds new parts: the old ones would have refreshed these operators, and
/// the new ones take them as they are.
template <Scalar T>
void refresh_sources(const Operator<T>& A, const Inputs& inputs) {
    A.refresh();
    for (const auto& [name, input] : inputs.all()) {
        if (const auto* op = std::get_if<AnyOperator>(&input)) Tree::refresh(*op);
    }
}

/// The inputs that have a row for each of the `whole`, or for each of its nodes, cut down to some
/// of this rank's `rows`. The null space of the whole says nothing about a part, and is left out.
Inputs inputs_for_rows(const Inputs& inputs, const Space& whole, const std::vector<Index>& rows);

/// The inputs with their rows in the new places. Refuses a matrix or an operator among them.
Inputs redistributed_inputs(const Inputs& inputs, const Redistribution& redistribution);

}  // namespace krylith::detail
