#pragma once

#include "solvers/fields/builders.hpp"

namespace krylith::detail {

/// A wave equation is a diffusion less a mass, so each row sums to minus that mass.
template <Scalar T>
class Waves {
public:
    /// About the phase by which a wave turns from one unknown to the next; 0 unless most rows are
    /// those of a wave equation. All ranks find the same.
    static double phase_per_step(const SystemMatrix<T>& A);
};

struct DampedOptions {
    double shift = 1;
};

template <Scalar T>
Operator<T> build_damped(const BuildContext<T>& at);

}  // namespace krylith::detail
