#pragma once

#include "formats/sparse/pattern.hpp"
#include "solvers/batch/job.hpp"

namespace krylith::detail {

/// Larger systems are left to the iteration.
inline constexpr int most_factored_rows = 2048;

/// LU of dense copies of some systems of a batch, with refinement until their residuals and errors
/// will do.
template <Scalar T>
class BatchFactors {
public:
    explicit BatchFactors(const Device& device)
        : numbers_(device), pivots_(device), addresses_(device), systems_(device) {}

    /// Each system's x and report change only if LU does better than what they hold. With
    /// `is_first`, they hold the caller's guess and nothing.
    void run(const BatchJob<T>& job, std::span<const Index> systems, bool is_first);

private:
    /// Those of as many systems as are factored together.
    Values<T> numbers_;
    kernels::Array<int> pivots_;
    kernels::Array<T*> addresses_;
    kernels::Array<Index> systems_;
};

}  // namespace krylith::detail
