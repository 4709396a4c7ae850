#pragma once

#include <krylith/inputs.hpp>

#include "formats/distributed/redistribution.hpp"

namespace krylith::detail {

/// The input of that name as vectors over the space, in its scalar type and on its device.
template <Scalar To>
MultiVector<To> converted_vectors(const std::string& name, const Input& given, const Space& space);

/// Vectors of which only the directions count, so that each is scaled to fit single precision.
/// Empty if that input was not given.
template <Scalar T>
std::optional<MultiVector<T>> directions_input(const Inputs& inputs, const std::string& name,
                                               const Space& space);

/// The inputs that have a row for each of the `whole`, cut down to some of this rank's `rows`. The
/// null space of the whole says nothing about a part, and is left out.
Inputs inputs_for_rows(const Inputs& inputs, const Space& whole, const std::vector<Index>& rows);

/// The inputs with their rows in the new places. Refuses a matrix or an operator among them.
Inputs redistributed_inputs(const Inputs& inputs, const Redistribution& redistribution);

}  // namespace krylith::detail
