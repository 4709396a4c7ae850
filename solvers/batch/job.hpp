#pragma once

#include <krylith/interruption.hpp>
#include <krylith/kernels/elements.hpp>

#include "device/atomic.hpp"
#include "solvers/batch/layout.hpp"

namespace krylith::detail {

enum class BatchMethod { cg, bicgstab, gmres };

/// What a config says, as a kernel holds it.
struct BatchRule {
    BatchMethod method;
    double rtol, atol;
    int max_iterations, restart;
    /// Of the preconditioner: 1 is Jacobi, and 0 none.
    int block_size;
    /// As that of `StopRule`.
    double etol;
    /// The limit once the residual rule is met. LU may be no help then, as on a singular system.
    int max_refining_iterations;

    /// The numbers that a system needs beside its values: the inverses of its blocks, its vectors,
    /// and the small problem of GMRES.
    KRYLITH_FUNCTION Index work_count(Index rows) const {
        const Index vectors = method == BatchMethod::cg         ? 5
                              : method == BatchMethod::bicgstab ? 7
                                                                : restart + 3;
        return ((block_size > 1 ? block_size : 1) + vectors) * rows +
               (method == BatchMethod::gmres ? Index{restart + 4} * (restart + 1) : 0);
    }
};

/// On the host, an interruption throws.
KRYLITH_FUNCTION bool is_abandoned([[maybe_unused]] int* stop) {
#ifdef __CUDA_ARCH__
    return peek(*stop) != 0;
#else
    Interruption::poll_active();
    return false;
#endif
}

/// Nothing is left for LU to do.
KRYLITH_FUNCTION bool is_right(const batch::SystemReport& report) {
    return report.status == Status::converged && !report.misses_target;
}

/// One call of `solve`.
template <Scalar T>
struct BatchJob {
    /// Transposed, where the op asks for that.
    BatchView layout;
    bool conjugate;
    BatchRule rule;
    Index systems;
    kernels::Elements<const T> values, b;
    kernels::Elements<T> x;
    /// In host memory that the device can reach.
    batch::SystemReport* reports;
    /// So is this flag, which an `Interruption` sets.
    int* stop;
};

}  // namespace krylith::detail
