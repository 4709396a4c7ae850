#pragma once

#include <krylith/formats.hpp>

#include "bench/contender.hpp"
#include "bench/host_matrix.hpp"

namespace krylith::bench {

/// Checks and times all the ways to multiply by one matrix.
template <Scalar T>
class ProductBench {
public:
    ProductBench(BenchOptions options, Device device, Results& results)
        : options_(std::move(options)), device_(std::move(device)), results_(results) {}

    /// `automatic` stands for all the usual formats. A format of the user's is compared first.
    void run_sparse(const HostMatrix<T>& host, Format wanted,
                    const std::optional<Operator<T>>& own = {});
    void run_dense(const HostBlock<T>& host);

private:
    Contender<T> ours(Format format, Role role, const std::function<Matrix<T>()>& make) const;
    Contender<T> users(const Operator<T>& own) const;
    template <class Host>
    void race(const std::string& task, const Host& host, Index entries, Index columns,
              const std::vector<Contender<T>>& contenders);

    BenchOptions options_;
    Device device_;
    Results& results_;
};

}  // namespace krylith::bench
