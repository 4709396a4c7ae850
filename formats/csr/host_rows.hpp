#pragma once

#include "formats/operands.hpp"
#include "formats/sparse/pattern.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// The host's own loops over compressed rows, with the instructions that its CPU has.
template <Scalar T>
class HostRows {
public:
    /// For 32-bit indices, and without a dot.
    static void multiply(const Pattern& pattern, const kernels::Number<T>* values,
                         Operands<T> operands);
    static void take_residual(const Pattern& pattern, const kernels::Number<T>* values,
                              const Residual<T>& residual);
};

}  // namespace krylith::detail
