#pragma once

#include "formats/sparse/pattern.hpp"
#include "solvers/batch/job.hpp"

namespace krylith::detail {

/// The one launch that iterates on all systems, with the work space that shared memory cannot hold.
template <Scalar T>
class BatchIteration {
public:
    BatchIteration(const Device& device, const BatchView& layout, const BatchRule& rule);

    void run(const BatchJob<T>& job);
    std::string describe() const;

private:
    int threads_ = 1;
    bool shares_vectors_ = false, shares_values_ = false;
    Index shared_count_ = 0, own_count_, blocks_ = 1;
    /// `own_count_` for each block, or on the host for each task.
    Values<T> work_;
    /// The next system that no block has taken.
    kernels::Array<unsigned> ticket_;
};

}  // namespace krylith::detail
